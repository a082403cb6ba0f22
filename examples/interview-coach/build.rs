//! Checks the agents and their handoffs, and generates the registry.

fn main() {
    foundry_build::generate();
}
