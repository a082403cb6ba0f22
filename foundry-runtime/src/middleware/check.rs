use std::future::poll_fn;
use std::task::Poll;

use super::Middleware;
use crate::error::Error;
use crate::future::BoxFuture;
use crate::message::Redaction;

/// What a middleware says of an input or an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// It goes ahead.
    Pass,
    /// It is refused, for this reason. The error has the middleware's [name](Middleware::name).
    Refuse(String),
}

impl Check {
    /// The future has no size, so its box allocates nothing.
    pub(super) fn pass<'a>() -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(poll_fn(|_| Poll::Ready(Ok(Self::Pass))))
    }

    /// Who refused, and why.
    pub(crate) fn refusal(
        self,
        by: &dyn Middleware,
        redaction: Option<&Redaction>,
    ) -> Option<(String, String)> {
        let Self::Refuse(mut reason) = self else {
            return None;
        };
        if let Some(redaction) = redaction {
            redaction.text(&mut reason);
        }
        Some((by.name().unwrap_or("middleware").to_owned(), reason))
    }
}
