//! The runtime through its public API, on a scripted model.

mod agent_loop;
mod arguments;
mod builders;
mod conversations;
mod events;
mod graph;
mod graph_property;
mod middleware;
mod registries;
mod resilience;
mod support;
mod termination;
