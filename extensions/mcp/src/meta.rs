//! What Foundry adds to a message's `_meta`. Other peers ignore it.

/// On a call: the key that stays the same when the call is repeated.
pub(crate) const IDEMPOTENCY_KEY: &str = "foundry/idempotencyKey";

/// On a failed result: the parts of a `ToolError`, so that it crosses the wire whole.
pub(crate) const ERROR: &str = "foundry/error";
