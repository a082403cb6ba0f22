//! The server over real loopback connections, with a scripted model behind it.

mod access;
mod approvals;
mod client;
mod conversations;
mod disclosure;
mod limits;
mod live;
mod runners;
mod workflows;
