//! Plugins and prompt templates, in the manner of Semantic Kernel, on the Foundry runtime.
//!
//! A type's `#[kernel_function]` methods make it a plugin. A [`KernelFactory`] makes [`Kernel`]s of
//! those, and of [`Plugin`]s that are put together at run time.
//!
//! ```
//! use foundry_kernel::{KernelFactory, Plugin, PromptFunction};
//! use foundry_runtime::{Foundry, Registry, testing::ScriptedClient};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), foundry_kernel::Error> {
//! let client = ScriptedClient::new().script("shorten", ["Rain."]).script("prompt", ["Regn."]);
//! let foundry = Foundry::builder(Registry::default()).chat_client(client).build()?;
//! let shorten = PromptFunction::new("shorten", "Shortens a text.", "Say in one word: {{$text}}")?;
//! let kernel = KernelFactory::new(&foundry).plugin(Plugin::new("writer").prompt(shorten)).create()?;
//!
//! let template = "Put into Norwegian: {{writer.shorten $report}}";
//! let reply = kernel.invoke_prompt(template, json!({ "report": "It rains all day." })).await?;
//! assert_eq!(reply.text(), "Regn.");
//! # Ok(()) }
//! ```

mod arguments;
mod binding;
mod error;
mod factory;
mod invocation;
mod kernel;
mod limits;
mod names;
mod plan;
mod plugin;
mod prompt;
mod prompt_function;
mod published;
mod render;
mod template;

pub use error::{Error, ErrorKind, Position, Syntax};
pub use factory::KernelFactory;
pub use invocation::Invocation;
pub use kernel::Kernel;
pub use plugin::Plugin;
pub use prompt::Prompt;
pub use prompt_function::PromptFunction;
