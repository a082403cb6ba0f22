//! The server over real loopback connections, with a scripted model behind it.

mod access;
mod approvals;
mod client;
mod conversations;
mod disclosure;
mod limits;
mod live;
mod processes;
mod runners;
mod workflows;
