//! How long to wait before a request is sent again.

use std::time::{Duration, SystemTime};

use hyper::HeaderMap;

use super::HttpOptions;
use crate::backoff;

/// The wait before retry number `retries + 1`, or `None` when the call should fail instead.
pub(crate) fn delay(
    options: &HttpOptions,
    retries: u32,
    requested: Option<Duration>,
) -> Option<Duration> {
    if retries >= options.max_retries {
        return None;
    }
    backoff::delay(
        options.retry_delay,
        options.max_retry_delay,
        retries,
        requested,
    )
}

/// Whether the server says that sending the request again is of any use.
pub(super) fn advised(headers: &HeaderMap) -> Option<bool> {
    headers.get("x-should-retry")?.to_str().ok()?.parse().ok()
}

/// The wait that a response asks for: in milliseconds, in seconds, or until a date.
pub(super) fn requested(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let duration = |text: &str, per_second: f64| {
        let number = text.parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some(Duration::try_from_secs_f64(number / per_second).unwrap_or(Duration::MAX))
    };
    header("retry-after-ms")
        .and_then(|text| duration(text, 1000.0))
        .or_else(|| {
            let text = header("retry-after")?;
            duration(text, 1.0).or_else(|| {
                let date = httpdate::parse_http_date(text).ok()?;
                Some(date.duration_since(SystemTime::now()).unwrap_or_default())
            })
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(name: &'static str, value: &str) -> Option<Duration> {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        requested(&headers)
    }

    #[test]
    fn reads_every_form_of_retry_after() {
        assert_eq!(asked("retry-after", "7"), Some(Duration::from_secs(7)));
        assert_eq!(
            asked("retry-after", "0.5"),
            Some(Duration::from_millis(500))
        );
        assert_eq!(
            asked("retry-after-ms", "250"),
            Some(Duration::from_millis(250))
        );
        assert_eq!(asked("retry-after", "1e99"), Some(Duration::MAX));
        assert_eq!(
            asked("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
            Some(Duration::ZERO)
        );
        let hour = Duration::from_secs(3600);
        let tomorrow = httpdate::fmt_http_date(SystemTime::now() + 24 * hour);
        assert!(asked("retry-after", &tomorrow) > Some(23 * hour));
        for nonsense in ["-1", "NaN", "soon", ""] {
            assert_eq!(asked("retry-after", nonsense), None, "{nonsense}");
        }
    }

    #[test]
    fn waits_double_with_jitter_up_to_the_cap() {
        fastrand::seed(1);
        let options = HttpOptions {
            max_retries: 100,
            ..HttpOptions::default()
        };
        for (retries, ceiling) in [(0, 500), (1, 1000), (2, 2000), (99, 60_000)] {
            let waits = [(); 50].map(|()| delay(&options, retries, None).unwrap().as_millis());
            assert!(
                waits
                    .iter()
                    .all(|wait| (ceiling / 2..=ceiling).contains(wait)),
                "{waits:?}"
            );
            assert!(waits.iter().any(|wait| *wait != waits[0]));
        }
        assert_eq!(delay(&options, 100, None), None);
    }

    #[test]
    fn never_retries_sooner_than_asked() {
        let options = HttpOptions::default();
        let asked = Some(Duration::from_secs(30));
        assert!(delay(&options, 0, asked) >= asked);
        assert_eq!(delay(&options, 0, Some(Duration::from_secs(61))), None);
    }
}
