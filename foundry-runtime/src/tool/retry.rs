use std::time::Duration;

use super::{ToolContext, ToolError};

const DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

/// Runs a tool or step, again while its error is transient, always under one idempotency key.
pub(crate) async fn with_retries<T, F: Future<Output = Result<T, ToolError>>>(
    context: &ToolContext,
    attempt: impl Fn(ToolContext) -> F,
) -> Result<T, ToolError> {
    let mut delays = DELAYS.into_iter();
    loop {
        let delay = match (attempt(context.again()).await, delays.next()) {
            (Err(error), Some(delay)) if error.is_transient() => delay,
            (result, _) => return result,
        };
        tokio::time::sleep(delay).await;
    }
}
