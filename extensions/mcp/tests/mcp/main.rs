//! The client against servers that misbehave, the server against clients, and both against peers.

mod client_http;
mod client_stdio;
mod client_tls;
mod files;
mod labels;
mod live;
mod server;
mod support;
mod wayward;
