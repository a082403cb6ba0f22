//! The agent loop. Each step is chosen from the recorded state, so a resume needs no code of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::handoff::take_handoff;
use super::{Agent, Definition, check_tool_names, reply, tool_round};
use crate::chat::ChatRequest;
use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::message::{Message, Part, Role};
use crate::middleware::{Ending, Flow, ModelCall, NextModelCall, RunSetup, TurnEnd};
use crate::session::record::{Change, HistoryEdit};
use crate::session::task_state::Phase;
use crate::session::view::is_paired;
use crate::spec::ToolSpec;
use crate::termination::AgentResponse;
use crate::turn::Turn;

const MAX_FAILING_ROUNDS: u32 = 3;

/// What the topology adds to an agent's turn.
pub(crate) struct Place<'a> {
    pub(crate) history: History,
    pub(crate) briefing: Vec<Message>,
    pub(crate) handoffs: &'a [Arc<ToolSpec>],
    pub(crate) share_tool_results: bool,
}

/// What an agent has of the conversation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum History {
    /// It sees it, and what middleware puts in its place is kept for later turns.
    Own,
    /// It sees it, and a replacement lasts for this turn: other items share the agent's history, or
    /// it is the outer run's.
    Borrowed,
    Hidden,
}

pub(crate) async fn take_turn(
    agent: &Agent,
    turn: &Turn,
    place: &Place<'_>,
) -> Result<Ending, Error> {
    let agent = agent.definition();
    let mut run: BoxFuture<'_, _> = Box::pin(async move {
        let extra = match &agent.extra_instructions {
            Some(extra) => Box::pin(extra.write(turn)).await?,
            None => String::new(),
        };
        loop {
            let mut setup = prepare(agent, turn, place).await?;
            setup.add_instructions(&extra);
            if let Some(ending) = (Iteration {
                agent,
                turn,
                place,
                setup,
            })
            .run()
            .await?
            {
                return Ok(TurnEnd(ending));
            }
        }
    });
    for middleware in agent.middleware.active().iter().rev() {
        run = middleware.around_run(turn, run);
    }
    Ok(run.await?.0)
}

async fn prepare(agent: &Definition, turn: &Turn, place: &Place<'_>) -> Result<RunSetup, Error> {
    let (mut history, mut through) = (Vec::new(), 0);
    if place.history != History::Hidden {
        let state = turn.session().known();
        through = state.transcript.len();
        history = state.view(&agent.name, place.share_tool_results, through);
        turn.scope().settings.restore_files(&mut history);
        if let earlier @ [_, ..] = turn.scope().settings.earlier() {
            history.splice(..0, earlier.iter().cloned());
        }
    }
    let mut setup = RunSetup {
        instructions: agent.instructions.clone(),
        notices: Vec::new(),
        web_search: false,
        tools: agent.tools.clone(),
        history,
        replaced: None,
        resumed: turn.with_task(|task| {
            task.rounds > 0 || (task.iteration == 0 && task.last_reply.is_some())
        }),
    };
    for middleware in agent.middleware.active() {
        middleware.before_run(turn, &mut setup).await?;
    }
    let session = turn.outermost_session().unwrap_or(turn.session());
    setup
        .notices
        .extend(session.known().done_notice(&agent.name));
    let own = setup.tools.iter().map(|offered| &offered.spec);
    check_tool_names(&agent.name, own.chain(place.handoffs).map(|spec| &**spec))?;
    if let Some(stored) = setup
        .replaced
        .take()
        .filter(|stored| place.history == History::Own && *stored != setup.history)
    {
        turn.edit_history(HistoryEdit::between(&stored, &setup.history, through));
    }
    Ok(setup)
}

struct Iteration<'a> {
    agent: &'a Definition,
    turn: &'a Turn,
    place: &'a Place<'a>,
    setup: RunSetup,
}

impl Iteration<'_> {
    /// Returns no ending when middleware has started another iteration.
    async fn run(&self) -> Result<Option<Ending>, Error> {
        let turn = self.turn;
        loop {
            let (phase, hands_off) =
                turn.with_task(|task| (task.phase.clone(), task.handoff.is_some()));
            let flow = match phase {
                Phase::CallModel => {
                    self.call_model().await?;
                    continue;
                }
                Phase::RunTools(batch) => {
                    let (tools, handoffs) = (&self.setup.tools, self.place.handoffs);
                    let round = tool_round::run(self.agent, turn, tools, handoffs, batch);
                    if Box::pin(round).await?.is_paused() {
                        return Ok(Some(Ending::Paused));
                    }
                    continue;
                }
                Phase::ToolsDone | Phase::Answered if hands_off => {
                    self.drain().await?;
                    return Ok(Some(Ending::Answered));
                }
                Phase::ToolsDone => match self.consult(false).await? {
                    Flow::Proceed => {
                        self.call_model().await?;
                        continue;
                    }
                    flow => flow,
                },
                Phase::Answered => {
                    if self.drain().await? || self.ask_for_repair().await? {
                        continue;
                    }
                    self.consult(true).await?
                }
            };
            let change = match flow {
                Flow::Proceed => return Ok(Some(Ending::Answered)),
                Flow::Finish(reason) => return Ok(Some(Ending::Stopped(reason))),
                Flow::Continue(messages) | Flow::Restart(messages) if !is_paired(&messages) => {
                    return Err(ErrorKind::UnpairedToolCall.into());
                }
                Flow::Continue(mut messages) => {
                    turn.redact(&mut messages);
                    Change::Continued { messages }
                }
                Flow::Restart(mut messages) => {
                    turn.redact(&mut messages);
                    Change::Restarted { messages }
                }
            };
            turn.commit(change).await?;
            return Ok(None);
        }
    }

    async fn consult(&self, answered: bool) -> Result<Flow, Error> {
        if self.agent.middleware.active().is_empty() {
            return Ok(Flow::Proceed);
        }
        let (text, messages) = self
            .turn
            .with_task(|task| (task.text(), task.messages.clone()));
        let (author, history) = (&self.agent.name, &self.setup.history);
        let response = AgentResponse {
            author,
            text: &text,
            messages: &messages,
            history,
        };
        for middleware in self.agent.middleware.active().iter().rev() {
            let flow = match answered {
                true => middleware.after_run(self.turn, response).await?,
                false => middleware.after_tools(self.turn, response).await?,
            };
            if flow != Flow::Proceed {
                return Ok(flow);
            }
        }
        Ok(Flow::Proceed)
    }

    /// Takes in the injected messages, and says whether there were any.
    async fn drain(&self) -> Result<bool, Error> {
        let waiting = self.turn.has_waiting_messages();
        if waiting {
            self.turn.commit(Change::Drained {}).await?;
            self.turn
                .expose_to(self.turn.with_task(|task| task.exposed_by.clone()));
        }
        Ok(waiting)
    }

    /// Checks a typed answer, and says whether the model has been asked to repair it.
    async fn ask_for_repair(&self) -> Result<bool, Error> {
        let Some(output) = &self.agent.output else {
            return Ok(false);
        };
        let (text, repaired) = self.turn.with_task(|task| (task.text(), task.repaired));
        let Err(cause) = (output.check)(&text) else {
            return Ok(false);
        };
        if repaired {
            return Err(ErrorKind::Output {
                name: self.agent.name.clone(),
                cause,
            }
            .into());
        }
        let request = format!(
            "That reply is not valid: {cause}. Reply again with only JSON of this schema: {}",
            output.schema.schema
        );
        self.turn
            .commit(Change::Repair {
                message: Message::user(request),
            })
            .await?;
        Ok(true)
    }

    fn check_limits(&self) -> Result<(), ErrorKind> {
        let agent = || self.agent.name.clone();
        self.turn.with_task(|task| {
            if task.failing_rounds >= MAX_FAILING_ROUNDS {
                let cause = task.tool_failures.last().map(|last| last.cause.clone());
                let (limit, cause) = (MAX_FAILING_ROUNDS, cause.unwrap_or_default());
                return Err(ErrorKind::FailingRounds {
                    agent: agent(),
                    limit,
                    cause,
                });
            }
            if task.rounds >= self.agent.max_rounds.saturating_add(task.repaired.into()) {
                return Err(ErrorKind::RoundLimit {
                    agent: agent(),
                    limit: self.agent.max_rounds,
                });
            }
            Ok(())
        })
    }

    async fn call_model(&self) -> Result<(), Error> {
        self.check_limits()?;
        self.drain().await?;
        let streamed = AtomicBool::new(false);
        let streamed = self.turn.scope().events.as_ref().map(|_| &streamed);
        let next = NextModelCall {
            turn: self.turn,
            rest: self.agent.middleware.active(),
            streamed,
        };
        let response = next.run(self.model_call()).await?;
        reply::check_says_something(&self.agent.name, &response)?;
        let (mut calls, mut parts) = (0.., response.message.parts);
        parts.retain(|part| match part {
            // The first call past the limit is kept, to carry the error for the rest.
            Part::ToolCall(_) => calls.next() <= Some(tool_round::MAX_CALLS),
            Part::ToolResult(_) => false,
            Part::Text(text) => !text.is_empty(),
            _ => true,
        });
        let mut message = Message::new(Role::Assistant, parts).with_author(&self.agent.name);
        message.exposed_by = self.turn.source();
        // Middleware may have written it, and not the model.
        self.turn.redact(std::slice::from_mut(&mut message));
        reply::check_with_middleware(self.agent, self.turn, &message).await?;
        let handoff = take_handoff(&mut message, self.place.handoffs);
        let finish_reason = response.finish_reason;
        self.turn
            .commit(Change::Replied {
                message,
                finish_reason,
                handoff,
            })
            .await
    }

    fn model_call(&self) -> ModelCall {
        let (agent, setup) = (self.agent, &self.setup);
        let own_messages = self.turn.with_task(|task| task.messages.len());
        let added = setup.notices.len() + self.place.briefing.len() + own_messages;
        let mut messages = Vec::with_capacity(setup.history.len() + added);
        messages.extend_from_slice(&setup.history);
        let turn_input = messages
            .iter()
            .rposition(|m| m.role == Role::User && m.author.is_none());
        if !setup.notices.is_empty() {
            let at = turn_input.unwrap_or(messages.len());
            messages.splice(at..at, setup.notices.iter().cloned());
        }
        messages.extend_from_slice(&self.place.briefing);
        // A model that is sent its own words last takes them for the start of its reply.
        if messages
            .last()
            .is_some_and(|last| last.role == Role::Assistant)
        {
            messages.push(Message::user("Continue."));
        }
        self.turn
            .with_task(|task| messages.extend(task.context().cloned()));
        let own = setup.tools.iter().map(|offered| &offered.spec);
        let request = ChatRequest {
            agent: agent.name.clone(),
            instructions: setup.instructions.clone(),
            messages,
            tools: own.chain(self.place.handoffs).cloned().collect(),
            output: agent
                .output
                .as_ref()
                .map(|output| Arc::clone(&output.schema)),
            temperature: agent.temperature,
            max_output_tokens: agent.max_output_tokens,
            web_search: setup.web_search,
            single_attempt: self.turn.scope().settings.is_external,
            earlier_files: self.turn.session().known().earlier_files(&setup.history),
            ..ChatRequest::default()
        };
        let turn_input = turn_input.map(|index| index + setup.notices.len());
        ModelCall {
            client: Arc::clone(&agent.client),
            request,
            turn_input,
            last_try_for: agent
                .output
                .clone()
                .filter(|_| self.turn.with_task(|task| task.repaired)),
        }
    }
}
