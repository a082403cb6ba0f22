//! Generates the built-in tools from their declarations.

fn main() {
    foundry_build::generate();
}
