//! The attributes, and the types that most programs name.

pub use crate::{
    Agent, AgentOptions, ApprovalAnswer, Event, EventKind, Foundry, Inputs,
    KeywordTerminationCondition, Message, RegexTerminationCondition, RunResult, Runner, Session,
    Sessions, StopReason, TerminationCondition, ToolCallTerminationCondition, ToolContext,
    ToolError, Workflow,
};
