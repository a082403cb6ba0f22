//! How long to wait before a failed call is made again.

use std::time::Duration;

/// The wait before retry number `retries + 1`: about `first`, doubled each time up to `longest`, or
/// what the server `requested`. There is none if the server asks for more than `longest`.
pub(crate) fn delay(
    first: Duration,
    longest: Duration,
    retries: u32,
    requested: Option<Duration>,
) -> Option<Duration> {
    if requested > Some(longest) {
        return None;
    }
    let ceiling = first.saturating_mul(2_u32.saturating_pow(retries));
    let half = ceiling.min(longest) / 2;
    // The jitter also goes on top of a requested wait: every caller was told the same moment.
    let jitter = half.mul_f64(fastrand::f64());
    Some(requested.unwrap_or(half).saturating_add(jitter))
}
