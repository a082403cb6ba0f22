//! The server over real loopback connections, with a scripted model behind it.

mod access;
mod approvals;
mod client;
mod conversations;
mod corrections;
mod declared;
mod disclosure;
mod files;
mod flows;
mod limits;
mod live;
mod markdown;
mod moods;
mod nesting;
mod processes;
mod questions;
mod refusals;
mod runners;
mod shapes;
mod teller;
mod titles;
mod trust;
mod turns;
mod uploads;
mod workflows;
