//! The server over real loopback connections, with a scripted model behind it.

mod access;
mod approvals;
mod client;
mod conversations;
mod disclosure;
mod flows;
mod limits;
mod live;
mod nesting;
mod processes;
mod runners;
mod shapes;
mod workflows;
