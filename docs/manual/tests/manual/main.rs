//! Checks the README and the pages in `docs/`, and runs the recipes.

mod built;
mod markdown;
mod pages;
mod snippets;

// Pages quote these token for token, in lines as wide as their own.
#[rustfmt::skip]
mod agents;
#[rustfmt::skip]
mod people;
#[rustfmt::skip]
mod recipes;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
