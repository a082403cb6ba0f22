//! Compiles and runs the code in the manual's page on sessions. The program is in `main.rs`.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sessions.md")]
struct Manual;
