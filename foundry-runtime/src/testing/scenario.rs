use std::fmt;

use serde::Serialize;

use super::Exchange;
use crate::error::Error;
use crate::run::{Input, Run, Runner};
use crate::session::{ApprovalAnswer, ApprovalRequest, Question, Session};

type Setting = Box<dyn Fn(Run) -> Run + Send + Sync>;

/// A conversation with an agent or workflow, one turn at a time, in one session.
///
/// Each turn gives an [`Exchange`] to assert on. It works the same with a real model.
///
/// ```
/// # use foundry_runtime::testing::{Scenario, ScriptedClient};
/// # use foundry_runtime::{AgentOptions, Foundry, Registry};
/// # #[tokio::main] async fn main() -> Result<(), foundry_runtime::Error> {
/// let client = ScriptedClient::new().script("clerk", ["Which order?", "It is on its way."]);
/// # let foundry = Foundry::builder(Registry::default()).chat_client(client.clone()).build()?;
/// # let clerk = foundry.create_agent(AgentOptions::new("clerk"))?;
/// let scenario = Scenario::new(clerk);
/// scenario.say("Where is my parcel?").await.assert_text("Which order?");
/// scenario.say("Order 7.").await.assert_text_contains("on its way");
/// client.assert_finished();
/// # Ok(()) }
/// ```
pub struct Scenario {
    runner: Runner,
    session: Session,
    settings: Vec<Setting>,
}

impl Scenario {
    /// Starts a conversation in a new session.
    pub fn new(runner: impl Into<Runner>) -> Self {
        Self {
            runner: runner.into(),
            session: Session::new(),
            settings: Vec::new(),
        }
    }

    /// Goes on in `session`, such as a stored one.
    #[must_use]
    pub fn in_session(mut self, session: &Session) -> Self {
        self.session = session.clone();
        self
    }

    /// Gives every turn a [value](Run::value), such as the caller's identity.
    #[must_use]
    pub fn value<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.each_run(move |run| run.value(value.clone()))
    }

    /// Counts what happens in nested runs among each turn's events, calls and path.
    #[must_use]
    pub fn nested_events(self) -> Self {
        self.each_run(Run::nested_events)
    }

    /// Applies `setting` to every turn's run, to give it a budget or a timeout.
    #[must_use]
    pub fn each_run(mut self, setting: impl Fn(Run) -> Run + Send + Sync + 'static) -> Self {
        self.settings.push(Box::new(setting));
        self
    }

    /// The session that holds the conversation.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Sends the user's next message.
    pub async fn say(&self, input: impl Into<Input>) -> Exchange {
        self.play(self.runner.run(input).session(&self.session))
            .await
    }

    /// Approves every pending request, and resumes.
    ///
    /// # Panics
    /// If none is pending.
    pub async fn approve(&self) -> Exchange {
        self.answer(ApprovalRequest::approve).await
    }

    /// Approves every pending request with these arguments in place of the model's, and resumes.
    ///
    /// # Panics
    /// If none is pending.
    pub async fn approve_with(&self, arguments: impl Serialize) -> Exchange {
        self.answer(|request| request.approve_with(&arguments))
            .await
    }

    /// Denies every pending request, and resumes.
    ///
    /// # Panics
    /// If none is pending.
    pub async fn deny(&self, reason: &str) -> Exchange {
        self.answer(|request| request.deny(reason)).await
    }

    /// Answers each pending request as `decide` says, and resumes.
    ///
    /// # Panics
    /// If none is pending.
    pub async fn answer(&self, decide: impl FnMut(&ApprovalRequest) -> ApprovalAnswer) -> Exchange {
        let pending = self.session.pending_approvals().await;
        self.resume_with("approval request", pending, decide).await
    }

    /// Answers every pending question with `value`, and resumes.
    ///
    /// # Panics
    /// If none is pending.
    pub async fn answer_with(&self, value: impl Serialize) -> Exchange {
        self.answer_questions(|question| question.answer(&value))
            .await
    }

    /// Answers each pending question as `decide` says, and resumes.
    ///
    /// # Panics
    /// If none is pending.
    pub async fn answer_questions(
        &self,
        decide: impl FnMut(&Question) -> ApprovalAnswer,
    ) -> Exchange {
        let pending = self.session.pending_questions().await;
        self.resume_with("question", pending, decide).await
    }

    async fn resume_with<T>(
        &self,
        kind: &str,
        pending: Result<Vec<T>, Error>,
        decide: impl FnMut(&T) -> ApprovalAnswer,
    ) -> Exchange {
        let pending = match pending {
            Ok(pending) => pending,
            Err(error) => return Exchange::new(Vec::new(), Err(error)),
        };
        assert!(!pending.is_empty(), "no {kind} is pending");
        let run = self.runner.resume(&self.session);
        self.play(run.answers(pending.iter().map(decide))).await
    }

    /// Goes on after a turn that failed.
    pub async fn resume(&self) -> Exchange {
        self.play(self.runner.resume(&self.session)).await
    }

    async fn play(&self, run: Run) -> Exchange {
        let run = self.settings.iter().fold(run, |run, setting| setting(run));
        let (mut stream, mut events) = (run.stream(), Vec::new());
        while let Some(event) = stream.next_event().await {
            events.push(event);
        }
        Exchange::new(events, stream.into_result().await)
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scenario")
            .field("runner", &self.runner.name())
            .finish_non_exhaustive()
    }
}
