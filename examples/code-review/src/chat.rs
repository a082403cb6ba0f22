//! The same review as a group chat, which the reviewer's verdict ends.

use foundry_runtime::prelude::*;

use crate::draft::Draft;

/// Checks the code and says what must change.
#[foundry_agent(
    name = "reviewer",
    instructions = "Run `check_code` and list its findings. Approve only when it has none, by \
                    ending with APPROVED on a line of its own.",
    functions = [Draft::check]
)]
#[agent_group_chat_member("code-review", order = 1)]
#[agent_termination_condition(KeywordTerminationCondition::verdict("APPROVED").for_agent("reviewer"))]
pub(crate) struct Reviewer;

/// Fixes what the reviewer finds.
#[foundry_agent(
    name = "author",
    instructions = "Fix each finding with `replace_code`, then say briefly what you changed.",
    functions = [Draft::read, Draft::replace]
)]
#[agent_group_chat_member("code-review", order = 2)]
pub(crate) struct Author;
