//! The provider clients, against scripted loopback servers, recorded traffic and a real model.

mod agents;
mod anthropic;
mod azure;
mod call_identity;
mod chat_completions;
mod copilot;
mod corpus;
mod environment;
mod errors;
mod faults;
mod files;
mod framing;
mod histories;
mod live;
mod memory;
mod mutations;
mod network;
mod open_models;
mod quirks;
mod reasoning;
mod responses;
mod schemas;
mod server;
mod support;
