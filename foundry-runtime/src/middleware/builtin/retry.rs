use std::time::Duration;

use crate::backoff;
use crate::chat::ChatResponse;
use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::middleware::{Layer, Middleware, ModelCall, NextModelCall};
use crate::turn::{EventKind, Turn};

/// Repeats a model call that failed [transiently](crate::ChatError::is_transient), in place of the
/// client's own retries. A call that has streamed text is never repeated.
#[derive(Clone, Debug)]
pub struct Retry {
    attempts: u32,
    first_delay: Duration,
    max_delay: Duration,
}

impl Retry {
    /// Tries each call up to `attempts` times in all, waiting about 0.5 s and then twice as long
    /// each time, up to 60 s.
    pub fn new(attempts: u32) -> Self {
        Self {
            attempts,
            first_delay: Duration::from_millis(500),
            max_delay: Duration::from_secs(60),
        }
    }

    /// Sets the first wait and the longest. A provider that asks for a longer one is not retried.
    #[must_use]
    pub fn backoff(self, first_delay: Duration, max_delay: Duration) -> Self {
        Self {
            first_delay,
            max_delay,
            ..self
        }
    }

    fn delay(&self, error: &Error, failures: u32) -> Option<Duration> {
        let ErrorKind::Chat(error) = error.kind() else {
            return None;
        };
        if !error.is_transient() || failures >= self.attempts {
            return None;
        }
        match error.retry_after {
            Some(asked) => (asked <= self.max_delay).then_some(asked),
            None => backoff::delay(self.first_delay, self.max_delay, failures - 1, None),
        }
    }
}

impl Middleware for Retry {
    fn name(&self) -> Option<&str> {
        Some("retry")
    }

    fn layer(&self) -> Layer {
        Layer::Retry
    }

    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        if std::mem::replace(&mut call.request.single_attempt, true) {
            return next.run(call);
        }
        Box::pin(async move {
            let mut failures = 0;
            loop {
                let error = match next.run(call.clone()).await {
                    Err(error) if !next.has_streamed() => error,
                    ended => return ended,
                };
                failures += 1;
                let wait = self.delay(&error, failures).ok_or(error)?;
                turn.emit(|| EventKind::ModelCallRetried { wait });
                tokio::time::sleep(wait).await;
            }
        })
    }
}
