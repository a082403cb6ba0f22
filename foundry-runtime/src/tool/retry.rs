use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::{ToolContext, ToolError};

const DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

/// Runs a tool or step, again while its error is transient, always under one idempotency key. One
/// that asks a question which has no answer yet is dropped, and its error says what it waits for.
pub(crate) async fn with_retries<T, F: Future<Output = Result<T, ToolError>>>(
    context: &ToolContext,
    attempt: impl Fn(ToolContext) -> F,
) -> Result<T, ToolError> {
    let (mut delays, questions) = (DELAYS.into_iter(), &context.call().questions);
    loop {
        let ended = {
            let mut running = pin!(attempt(context.again()));
            let run = poll_fn(|cx| match running.as_mut().poll(cx) {
                Poll::Ready(ended) => Poll::Ready(Some(ended)),
                Poll::Pending => questions.poll_open(cx).map(|()| None),
            });
            run.await
        };
        let open = questions.take_open();
        let delay = match (ended, delays.next()) {
            (None, _) => return Err(ToolError::suspended(open)),
            (Some(Err(error)), Some(delay)) if error.is_transient() => delay,
            (Some(ended), _) => return ended,
        };
        tokio::time::sleep(delay).await;
    }
}
