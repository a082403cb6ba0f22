//! Telling a call that was denied or cut off from one that failed.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::disclosure::{Disclosure, ToolDetail};

// What the runtime tells the model of such a call. Its result has no other sign of it.
const DENIED: &str = "The call was not approved";
const UNANSWERED: &str = "The call did not finish: the user sent a new message";
const INTERRUPTED: &str = "The call was interrupted. It may or may not have taken effect.";
const FOR_A_MESSAGE: &str = ": the user sent a new message instead.";
const EXPIRED: &str = "Nobody answered before the request expired.";

/// Why a call has no result of its tool's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Denial {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) denied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// It may or may not have taken effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
}

impl Denial {
    fn because(reason: Option<&str>) -> Self {
        Self {
            denied: true,
            reason: reason.map(str::to_owned),
            interrupted: false,
        }
    }

    pub(super) fn by_a_message() -> Self {
        Self::because(Some("A new message was sent instead."))
    }
}

/// The digests of the reasons that a thread's user has given. Any other reason is a rule's, and
/// counts as the tool's result.
#[derive(Clone, Debug, Default)]
pub(super) struct Reasons(Arc<HashSet<u64>>);

impl Reasons {
    /// FNV-1a, which unlike the standard hasher stays the same from one release to the next.
    pub(super) fn digest(reason: &str) -> u64 {
        let add = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        reason.trim().bytes().fold(0xcbf2_9ce4_8422_2325, add)
    }

    pub(super) fn add(&mut self, digests: &[u64]) {
        if !digests.is_empty() {
            Arc::make_mut(&mut self.0).extend(digests);
        }
    }

    /// Reads a tool's result.
    pub(super) fn denial(&self, content: &str, is_error: bool, disclosure: &Disclosure) -> Denial {
        let result = is_error.then(|| serde_json::from_str::<Value>(content).ok());
        let result = result.flatten().unwrap_or_default();
        let message = result["error"]["message"].as_str().unwrap_or_default();
        match message.strip_prefix(DENIED) {
            Some(FOR_A_MESSAGE) => Denial::by_a_message(),
            Some(rest) => {
                let reason = rest.strip_prefix('.').unwrap_or(rest).trim();
                let may_show = reason == EXPIRED
                    || self.0.contains(&Self::digest(reason))
                    || disclosure.shows(ToolDetail::Results);
                Denial::because(Some(reason).filter(|reason| may_show && !reason.is_empty()))
            }
            None if message.starts_with(UNANSWERED) => Denial::by_a_message(),
            None => Denial {
                interrupted: message == INTERRUPTED,
                ..Denial::default()
            },
        }
    }
}
