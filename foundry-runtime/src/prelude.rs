//! The attributes, and the types that most programs name.

pub use crate::{
    Agent, AgentOptions, ApprovalAnswer, Event, EventKind, Foundry, Inputs,
    KeywordTerminationCondition, Message, RegexTerminationCondition, RunResult, Runner, Session,
    Sessions, StopReason, TerminationCondition, ToolCallTerminationCondition, ToolContext,
    ToolError, Workflow, agent_function, agent_function_group, agent_graph_edge, agent_graph_entry,
    agent_graph_node, agent_graph_reducer, agent_group_chat_member, agent_handoffs_to,
    agent_sequence_member, agent_termination_condition, foundry_agent, foundry_allow, foundry_step,
    kernel_function, workflow_run_termination_condition,
};
