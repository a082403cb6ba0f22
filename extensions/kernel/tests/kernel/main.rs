//! The kernel on closures and a scripted model. Declared plugins are tested in `weather-kernel`.

mod calls;
mod exposure;
mod nesting;
mod prompts;
mod property;
mod support;
mod syntax;
