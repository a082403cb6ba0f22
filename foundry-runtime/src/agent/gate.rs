//! The gate: a call by an agent that has read untrusted text waits for the host, unless its tool is
//! harmless.

use crate::middleware::{BatchCall, Decision};

pub(super) fn guards(call: &BatchCall) -> bool {
    call.exposed_by.is_some()
        && call.arguments.is_ok()
        && call.spec().is_some_and(|spec| !spec.is_harmless())
}

/// Takes back what middleware allowed without regard to the exposure.
pub(super) fn enforce(call: &mut BatchCall) {
    if !guards(call) || !matches!(call.decision, Decision::NotNeeded | Decision::Approved) {
        return;
    }
    call.decision = match call.answer() {
        None => Decision::Ask,
        Some(answer) if answer.is_approved() => Decision::Approved,
        Some(answer) => Decision::Denied(answer.reason().unwrap_or_default().into()),
    };
}
