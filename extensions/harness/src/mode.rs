//! Agent modes.

use std::sync::Arc;

use foundry_runtime::middleware::{
    Decision, Layer, Middleware, ModelCall, NextModelCall, RunSetup, ToolBatch,
};
use foundry_runtime::prelude::agent_function;
use foundry_runtime::{
    BoxFuture, ChatResponse, Error, ErrorKind, Session, ToolContext, ToolError, ToolSpec, Turn,
};
use serde::{Deserialize, Serialize};

use crate::built_in::{Tools, respecified, tools_of, with_approval};
use crate::notices::Topic;
use crate::text::list;

const STATE: &str = "harness.mode";

/// A way of working that an agent can be in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct AgentMode {
    pub(crate) name: String,
    description: String,
    pub(crate) withheld: Vec<String>,
}

impl AgentMode {
    /// A mode. The description tells the model how to work in it.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            withheld: Vec::new(),
        }
    }

    /// The first default mode: clarify, make todos, save the plan and seek approval.
    pub fn plan() -> Self {
        Self::new(
            "plan",
            "Work out what to do, and change nothing yet. Ask about what is unclear, make todos \
             and save the plan to memory if you have those tools, and ask the user to approve it.",
        )
    }

    /// The second default mode: proceed unattended.
    pub fn execute() -> Self {
        Self::new(
            "execute",
            "Carry out the work without waiting for the user. Decide open points yourself, say \
             what you decided, and go on until all is done.",
        )
    }

    /// Tools that are neither offered nor run in this mode.
    ///
    /// A name that no tool has fails the harness's `build`, unless a provider could still add it.
    pub fn withhold(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.withheld.extend(tools.into_iter().map(Into::into));
        self
    }
}

/// The modes of an agent. The default is [`plan`](AgentMode::plan), then
/// [`execute`](AgentMode::execute).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct AgentModes {
    pub(crate) modes: Vec<AgentMode>,
    pub(crate) initial: Option<String>,
    switch_needs_approval: bool,
}

impl Default for AgentModes {
    fn default() -> Self {
        Self::new([AgentMode::plan(), AgentMode::execute()])
    }
}

#[derive(Default, Serialize, Deserialize)]
struct ModeState {
    current: Option<String>,
    /// The mode that the model last knew, once the host has changed it.
    changed_from: Option<String>,
}

impl AgentModes {
    /// These modes. A session starts in the first.
    pub fn new(modes: impl IntoIterator<Item = AgentMode>) -> Self {
        Self {
            modes: modes.into_iter().collect(),
            initial: None,
            switch_needs_approval: false,
        }
    }

    /// The mode that a session starts in.
    pub fn initial(mut self, mode: impl Into<String>) -> Self {
        self.initial = Some(mode.into());
        self
    }

    /// Has `mode_set` wait for approval. Otherwise only its instructions keep the model from
    /// leaving a mode without the user's consent.
    pub fn switch_needs_approval(mut self) -> Self {
        self.switch_needs_approval = true;
        self
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.modes.iter().map(|mode| mode.name.as_str())
    }

    fn find(&self, name: &str) -> Option<&AgentMode> {
        self.modes.iter().find(|mode| mode.name == name)
    }
}

/// Modes that have passed validation, so that there is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Modes(pub(crate) Arc<AgentModes>);

impl Modes {
    pub(crate) fn tools(&self) -> Result<Tools, Error> {
        let tools = tools_of(Arc::new(self.clone()))?.into_iter().map(|tool| {
            let guarded = self.0.switch_needs_approval && tool.spec().name == "mode_set";
            // A host that guards `mode_set` relies on the modes, so the tool is then not harmless.
            match guarded {
                true => with_approval(tool, true),
                false => respecified(tool, ToolSpec::harmless),
            }
        });
        Ok(tools.collect())
    }

    /// A stored mode that a deploy has removed counts as the initial one.
    fn of(&self, state: &ModeState) -> &AgentMode {
        let named = [&state.current, &self.0.initial].into_iter().flatten();
        let known = named.filter_map(|name| self.0.find(name)).next();
        known.unwrap_or_else(|| &self.0.modes[0])
    }

    pub(crate) fn in_turn(&self, turn: &Turn) -> Result<&AgentMode, Error> {
        Ok(self.of(&turn.state(STATE)?))
    }

    pub(crate) async fn in_session(&self, session: &Session, agent: &str) -> Result<&str, Error> {
        let state = session.state(agent, STATE).await?.unwrap_or_default();
        Ok(&self.of(&state).name)
    }

    pub(crate) async fn set_by_host(
        &self,
        session: &Session,
        agent: &str,
        mode: &str,
    ) -> Result<(), Error> {
        if self.0.find(mode).is_none() {
            let (name, known) = (mode.into(), self.0.names().map(Into::into).collect());
            return Err(ErrorKind::UnknownName { name, known }.into());
        }
        let before: ModeState = session.state(agent, STATE).await?.unwrap_or_default();
        let current = self.of(&before).name.clone();
        let after = ModeState {
            current: Some(mode.to_owned()),
            changed_from: Some(before.changed_from.unwrap_or(current)).filter(|from| from != mode),
        };
        session.set_state(agent, STATE, after).await
    }

    /// Returns the mode that you are in.
    #[agent_function(name = "mode_get")]
    pub(crate) fn get(&self, context: &ToolContext) -> Result<String, Error> {
        Ok(self.in_turn(context.turn())?.name.clone())
    }

    /// Switches to another mode. Call it only when the user has asked or agreed.
    #[agent_function(name = "mode_set")]
    pub(crate) fn set(
        &self,
        /// The mode's name.
        mode: &str,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        if self.0.find(mode).is_none() {
            let error = ToolError::invalid_call(format!("There is no mode `{mode}`."));
            return Err(error.with_suggestion(format!("Use one of {}.", list(self.0.names()))));
        }
        let switch = |state: &mut ModeState| state.current = Some(mode.to_owned());
        context.turn().update_state(STATE, switch)?;
        Ok(format!("You are now in the mode `{mode}`."))
    }
}

impl Middleware for Modes {
    fn name(&self) -> Option<&str> {
        Some(STATE)
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let mut text = "## Modes\nYou work in one of these modes. Switch with `mode_set`, and \
                            only with the user's consent."
                .to_owned();
            for mode in &self.0.modes {
                text += &format!("\n- `{}`: {}", mode.name, mode.description);
                if !mode.withheld.is_empty() {
                    text += &format!(" Not available: {}.", list(&mode.withheld));
                }
            }
            setup.add_instructions(&text);
            let take = |state: &mut ModeState| state.changed_from.take();
            if let Some(from) = turn.update_state(STATE, take)? {
                let to = &self.in_turn(turn)?.name;
                Topic::Mode.tell(setup, &format!(" from `{from}` to `{to}`."));
            }
            Ok(())
        })
    }

    /// The mode is applied to each model call, and not once a run, so that `mode_set` takes effect
    /// at once.
    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        Box::pin(async move {
            let (mode, request) = (self.in_turn(turn)?, &mut call.request);
            let is_offered = |name: &str| mode.withheld.iter().all(|withheld| withheld != name);
            request.tools.retain(|tool| is_offered(&tool.name));
            request.web_search &= is_offered(crate::web_search::TOOL);
            request.instructions += &format!("\n\nYou are in the mode `{}`.", mode.name);
            next.run(call).await
        })
    }
}

/// Refuses withheld tools before anyone is asked to approve them.
pub(crate) struct ModeGate(pub(crate) Modes);

impl Middleware for ModeGate {
    fn name(&self) -> Option<&str> {
        Some("harness.mode_gate")
    }

    fn layer(&self) -> Layer {
        Layer::Approval
    }

    fn before_tools<'a>(
        &'a self,
        turn: &'a Turn,
        batch: &'a mut ToolBatch,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let mode = self.0.in_turn(turn)?;
            for call in batch.calls() {
                if mode.withheld.contains(&call.call().name) {
                    let reason = format!("The tool is not available in the mode `{}`.", mode.name);
                    call.decision = Decision::Denied(reason);
                }
            }
            Ok(())
        })
    }
}
