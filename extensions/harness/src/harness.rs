use foundry_runtime::{Agent, Error, Input, Run, Runner, Session};

use crate::approval::RULES;
use crate::background::Supervisor;
use crate::files::memory::FileMemory;
use crate::mode::Modes;
use crate::todo::{self, TodoList};
use crate::{ApprovalRule, BackgroundTask, ConfigProblem, Fault, TodoItem, Workspace};

/// A wrapped agent, and the host's view of what its features keep in a session.
///
/// It runs as an [`Agent`] does, and converts into one for
/// [`Foundry::replace_agent`](foundry_runtime::Foundry::replace_agent) or a workflow. Every method
/// that reads a session fails if that cannot be read or written.
///
/// State is kept for each agent name, so two harnesses in one workflow have separate todos, memory
/// and rules.
///
/// The model is told of its todos, memory files and background tasks in notices. Each stays where
/// it was first sent, and another follows only after a change or a compaction. So each request
/// extends the one before, which keeps a provider's prompt cache, until the history is compacted or
/// the mode changes. A notice at a turn's start is not in the session's history. One within a turn
/// is, with the agent as its author.
#[derive(Clone, Debug)]
pub struct Harness {
    agent: Agent,
    modes: Option<Modes>,
    memory: Option<FileMemory>,
}

fn enabled<'a, T>(
    feature: &'a Option<T>,
    setting: &'static str,
    switch: &'static str,
) -> Result<&'a T, Error> {
    let fault = Fault::Disabled(switch);
    let disabled = || Error::middleware("the harness", ConfigProblem { setting, fault });
    feature.as_ref().ok_or_else(disabled)
}

impl Harness {
    pub(crate) fn new(agent: Agent, modes: Option<Modes>, memory: Option<FileMemory>) -> Self {
        Self {
            agent,
            modes,
            memory,
        }
    }

    /// The wrapped agent.
    pub fn agent(&self) -> Agent {
        self.agent.clone()
    }

    /// As [`Agent::run`].
    pub fn run(&self, input: impl Into<Input>) -> Run {
        self.agent.run(input)
    }

    /// As [`Agent::resume`].
    pub fn resume(&self, session: &Session) -> Run {
        self.agent.resume(session)
    }

    /// The todo list.
    pub async fn todos(&self, session: &Session) -> Result<Vec<TodoItem>, Error> {
        let list: Option<TodoList> = session.state(self.agent.name(), todo::STATE).await?;
        Ok(list.unwrap_or_default().items)
    }

    /// The mode that the session is in.
    ///
    /// # Errors
    /// If modes are off.
    pub async fn mode(&self, session: &Session) -> Result<&str, Error> {
        let modes = enabled(&self.modes, "mode", "enable_agent_mode_provider")?;
        modes.in_session(session, self.agent.name()).await
    }

    /// Changes the mode, between runs or while one is paused. The next run is told so, once.
    ///
    /// # Errors
    /// If modes are off, or none has this name.
    pub async fn set_mode(&self, session: &Session, mode: &str) -> Result<(), Error> {
        let modes = enabled(&self.modes, "set_mode", "enable_agent_mode_provider")?;
        modes.set_by_host(session, self.agent.name(), mode).await
    }

    /// The session's memory files. Deleting a session leaves them, so delete them here first.
    ///
    /// # Errors
    /// If file memory is off.
    pub async fn memory(&self, session: &Session) -> Result<Workspace, Error> {
        let memory = enabled(&self.memory, "memory", "enable_file_memory")?;
        memory.of_session(session, self.agent.name()).await
    }

    /// The standing rules, oldest first.
    pub async fn approval_rules(&self, session: &Session) -> Result<Vec<ApprovalRule>, Error> {
        Ok(session
            .state(self.agent.name(), RULES)
            .await?
            .unwrap_or_default())
    }

    /// Keeps only the standing rules that `keep` accepts.
    pub async fn retain_approval_rules(
        &self,
        session: &Session,
        keep: impl FnMut(&ApprovalRule) -> bool,
    ) -> Result<(), Error> {
        let mut rules = self.approval_rules(session).await?;
        rules.retain(keep);
        session.set_state(self.agent.name(), RULES, rules).await
    }

    /// The background tasks, as they stand now.
    pub async fn background_tasks(&self, session: &Session) -> Result<Vec<BackgroundTask>, Error> {
        Supervisor::tasks(session, self.agent.name()).await
    }
}

impl From<Harness> for Agent {
    fn from(harness: Harness) -> Self {
        harness.agent
    }
}

impl From<Harness> for Runner {
    fn from(harness: Harness) -> Self {
        harness.agent.into()
    }
}

impl From<&Harness> for Runner {
    fn from(harness: &Harness) -> Self {
        harness.agent().into()
    }
}
