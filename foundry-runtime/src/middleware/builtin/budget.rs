use crate::chat::ChatResponse;
use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::middleware::{Layer, Middleware, ModelCall, NextModelCall, TurnEnd};
use crate::turn::Turn;

const SESSION_KEY: &str = "foundry.token_budget";

/// Ends the run, rather than start a model call, once an agent has used its tokens.
///
/// The call that crosses the budget is finished. For a budget over a whole run, see
/// [`Run::token_budget`](crate::Run::token_budget).
#[derive(Clone, Debug)]
pub struct TokenBudget {
    limit: u64,
    per_session: bool,
}

impl TokenBudget {
    /// A budget for each turn of the agent, with the runs that its tools make.
    pub fn per_turn(tokens: u64) -> Self {
        Self {
            limit: tokens,
            per_session: false,
        }
    }

    /// A budget for all of the agent's own model calls in one session.
    pub fn per_session(tokens: u64) -> Self {
        Self {
            limit: tokens,
            per_session: true,
        }
    }
}

impl Middleware for TokenBudget {
    fn name(&self) -> Option<&str> {
        Some(if self.per_session {
            "session_budget"
        } else {
            "turn_budget"
        })
    }

    fn layer(&self) -> Layer {
        Layer::Budget
    }

    fn around_run<'a>(
        &'a self,
        turn: &'a Turn,
        run: BoxFuture<'a, Result<TurnEnd, Error>>,
    ) -> BoxFuture<'a, Result<TurnEnd, Error>> {
        if !self.per_session {
            turn.share_budget(self.limit);
        }
        run
    }

    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        if !self.per_session {
            return next.run(call);
        }
        Box::pin(async move {
            let (limit, used) = (self.limit, turn.state(SESSION_KEY)?);
            if used >= limit {
                return Err(ErrorKind::Budget { limit, used }.into());
            }
            let response = next.run(call).await?;
            let tokens = response.usage.total_tokens();
            turn.update_state(SESSION_KEY, |used: &mut u64| {
                *used = used.saturating_add(tokens)
            })?;
            Ok(response)
        })
    }
}
