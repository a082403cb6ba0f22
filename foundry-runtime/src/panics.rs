use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt as _, TryFutureExt as _};

/// Runs a future that calls users' code, and returns the message if it panics.
// Not an `async fn`, which would hold the future twice.
pub(crate) fn catch<T>(future: impl Future<Output = T>) -> impl Future<Output = Result<T, String>> {
    AssertUnwindSafe(future).catch_unwind().map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        text.or(payload.downcast_ref::<&str>().copied())
            .unwrap_or("no message")
            .to_owned()
    })
}
