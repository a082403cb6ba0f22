//! Runs Foundry agents and workflows against real models.
//!
//! Annotate functions and structs, call `foundry_build::generate()` in `build.rs`, and hand the
//! generated registry to [`Foundry::builder`]. What is only known at run time has the same power:
//! see [`FunctionTool`], [`AgentOptions`] and [`Workflow`].
//!
//! ```
//! use foundry_runtime::testing::ScriptedClient;
//! use foundry_runtime::{AgentOptions, Foundry, Registry};
//!
//! # #[tokio::main] async fn main() -> Result<(), foundry_runtime::Error> {
//! let client = ScriptedClient::new().script("greeter", ["Hello."]);
//! let foundry = Foundry::builder(Registry::default()).chat_client(client).build()?;
//! let greeter = foundry.create_agent(AgentOptions::new("greeter").instructions("Be brief."))?;
//! assert_eq!(greeter.run("Hi").await?.text(), "Hello.");
//! # Ok(()) }
//! ```
//!
//! The runtime has five seams: [`ChatClient`], [`Tool`], [`middleware`], [`topology`] and [`store`].

mod agent;
mod backoff;
mod chat;
mod client;
mod error;
pub mod flow;
mod foundry;
mod future;
mod limits;
mod machine;
mod message;
pub mod middleware;
mod names;
mod output;
mod panics;
pub mod prelude;
mod problem;
#[cfg(feature = "__http")]
pub mod providers;
mod random;
mod run;
mod session;
mod spec;
pub mod store;
mod sync;
mod termination;
pub mod testing;
mod tool;
pub mod topology;
mod trust;
mod turn;
mod type_key;
mod workflow;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use agent::{Agent, AgentOptions, DeclaredAgent};
pub use chat::{
    ChatError, ChatErrorKind, ChatRequest, ChatResponse, FinishReason, OutputSchema, ToolChoice,
    Usage,
};
pub use client::{ChatClient, ClientInfo, Delta, DeltaSink, WebSearch};
pub use error::{Error, ErrorKind};
pub use foundry::{Foundry, FoundryBuilder, PluginInfo, Registry, Toolbox};
pub use foundry_macros::{
    agent_function, agent_function_group, agent_graph_edge, agent_graph_entry, agent_graph_node,
    agent_graph_reducer, agent_group_chat_member, agent_handoffs_to, agent_sequence_member,
    agent_termination_condition, foundry_agent, foundry_allow, foundry_step, foundry_workflow,
    kernel_function, workflow_run_termination_condition,
};
pub use future::BoxFuture;
pub use message::{Citation, File, Image, Message, Part, ProviderData, Role, ToolCall, ToolResult};
pub use problem::{Problem, Warning};
pub use run::{AnswerPiece, AnswerStream, Input, Run, RunStream, Runner};
pub use session::{
    ApprovalAnswer, ApprovalRequest, Branch, CallUsage, Checkpoint, CheckpointKind, Follower,
    Question, Remember, Reservation, RunResult, Session, SessionUpdate, Sessions, Stage, StageEdge,
    StageStatus, StopReason, ToolFailure,
};
pub use spec::ToolSpec;
pub use termination::{
    AgentResponse, KeywordTerminationCondition, RegexTerminationCondition, TerminationCondition,
    ToolCallTerminationCondition,
};
pub use tokio_util::sync::CancellationToken;
pub use tool::{Ask, FunctionTool, Tool, ToolContext, ToolError};
pub use turn::{Event, EventKind, GraphPosition, NestedRun, Turn};
pub use workflow::{Edge, GraphBuilder, HandoffBuilder, Inputs, Node, Reducer, Step, Workflow};
