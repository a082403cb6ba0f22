use std::fmt;
use std::future::ready;

use foundry_runtime::{BoxFuture, Error, Message, Turn};

use crate::size::{collapse, messages_size, units};

/// A request that is too large, as a [`ContextReducer`] is given it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Reduction<'a> {
    /// The turn, through which a model can be [called](Turn::call_model).
    pub turn: &'a Turn,
    /// The messages.
    pub messages: &'a [Message],
    /// For each message, whether it must stay exactly as it is.
    pub protected: &'a [bool],
    /// The [`messages_size`] that takes the request below the trigger.
    pub target_bytes: usize,
    /// Which attempt this is, from 1.
    pub attempt: usize,
}

/// Proposes smaller messages for one request. Any `Fn(Reduction<'_>) -> Vec<Message>` is one.
///
/// A proposal is used if it is smaller, keeps the protected messages in order with the newest last,
/// and keeps each remaining tool call once, in order, with its result. It may add text.
pub trait ContextReducer: Send + Sync + 'static {
    /// The proposal. An error, or tool content that was not in the request, fails the model call.
    fn reduce<'a>(&'a self, reduction: Reduction<'a>)
    -> BoxFuture<'a, Result<Vec<Message>, Error>>;

    /// Names the reducer in the [report](crate::describe_effective_defaults).
    fn describe(&self) -> String {
        "a custom reducer".to_owned()
    }
}

impl<F: Fn(Reduction<'_>) -> Vec<Message> + Send + Sync + 'static> ContextReducer for F {
    fn reduce<'a>(
        &'a self,
        reduction: Reduction<'a>,
    ) -> BoxFuture<'a, Result<Vec<Message>, Error>> {
        Box::pin(ready(Ok(self(reduction))))
    }
}

impl fmt::Debug for dyn ContextReducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

/// A reducer that needs no model. Oldest first, it turns tool exchanges into short text, and then
/// drops messages, until the request is small enough.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrimOldest;

impl ContextReducer for TrimOldest {
    fn reduce<'a>(
        &'a self,
        reduction: Reduction<'a>,
    ) -> BoxFuture<'a, Result<Vec<Message>, Error>> {
        let (mut size, target) = (messages_size(reduction.messages), reduction.target_bytes);
        let (mut kept, mut index) = (Vec::new(), 0);
        for unit in units(reduction.messages) {
            let is_protected = reduction.protected.get(index) == Some(&true);
            index += unit.len();
            let collapsed = (size > target && !is_protected && unit.len() > 1)
                .then(|| vec![collapse(unit)])
                .filter(|short| messages_size(short) < messages_size(unit));
            if let Some(short) = &collapsed {
                size -= messages_size(unit) - messages_size(short);
            }
            kept.push((is_protected, collapsed, unit));
        }
        let mut proposal = Vec::new();
        for (is_protected, collapsed, unit) in &kept {
            let messages = collapsed.as_deref().unwrap_or(unit);
            match *is_protected || size <= target {
                true => proposal.extend_from_slice(messages),
                false => size -= messages_size(messages),
            }
        }
        Box::pin(ready(Ok(proposal)))
    }

    fn describe(&self) -> String {
        "trimming the oldest messages".to_owned()
    }
}
