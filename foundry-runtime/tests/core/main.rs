//! The runtime through its public API, on a scripted model.

mod agent_loop;
mod arguments;
mod builders;
mod conversations;
mod events;
mod graph;
mod graph_property;
mod lists;
mod loop_property;
mod loop_reference;
mod loops;
mod middleware;
mod nested_usage;
mod nesting;
mod registries;
mod resilience;
mod support;
mod termination;
mod typed_data;
mod unusable_replies;
mod usage_parts;
mod warnings;
