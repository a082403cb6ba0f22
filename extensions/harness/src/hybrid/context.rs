//! The messages of one request, and the rules that a smaller version of them must keep.

use std::collections::HashSet;

use foundry_runtime::{File, Message, Part, Role, ToolCall, ToolResult};

use super::AssemblyError;
use crate::size::{has_calls, messages_size, units};

pub(super) struct Context {
    pub(super) messages: Vec<Message>,
    pub(super) protected: Vec<bool>,
    pub(super) size: usize,
}

fn exchanges(messages: &[Message]) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
    let calls = messages.iter().flat_map(Message::tool_calls);
    calls.zip(messages.iter().flat_map(Message::tool_results))
}

/// Whether the results of each message's calls, and no others, are the next message.
pub(super) fn is_paired(messages: &[Message]) -> bool {
    let no_results = |message: &Message| message.tool_results().next().is_none();
    units(messages).all(|unit| match unit {
        [alone] => !has_calls(alone) && no_results(alone),
        [calls, results] => {
            let answered = results.tool_results().map(|result| &result.call_id);
            (calls.role, results.role) == (Role::Assistant, Role::Tool)
                && no_results(calls)
                && !has_calls(results)
                && calls.tool_calls().map(|call| &call.id).eq(answered)
        }
        _ => false,
    })
}

/// Every tool call and result, with its content, because providers repeat call ids.
fn tool_content(messages: &[Message]) -> impl Iterator<Item = (Role, [&str; 3])> {
    let parts = messages.iter().flat_map(|message| &message.parts);
    parts.filter_map(|part| match part {
        Part::ToolCall(c) => Some((Role::Assistant, [&*c.id, &c.name, &c.arguments])),
        Part::ToolResult(r) => Some((Role::Tool, [&*r.call_id, &r.name, &r.content])),
        _ => None,
    })
}

impl Context {
    pub(super) fn new(messages: Vec<Message>, turn_input: Option<usize>, recent: usize) -> Self {
        let newest: usize = units(&messages).rev().take(recent).map(<[_]>::len).sum();
        let is_protected = |(index, message): (usize, &Message)| {
            message.role == Role::System
                || Some(index) == turn_input
                || index >= messages.len() - newest
        };
        Self {
            protected: messages.iter().enumerate().map(is_protected).collect(),
            size: messages_size(&messages),
            messages,
        }
    }

    pub(super) fn protected_messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        let marked = self.messages.iter().zip(&self.protected);
        marked.filter_map(|(message, is_protected)| is_protected.then_some(message))
    }

    pub(super) fn unprotected_files(&self) -> Vec<File> {
        let marked = self.messages.iter().zip(&self.protected);
        let unprotected = marked.filter(|(_, is_protected)| !**is_protected);
        unprotected
            .flat_map(|(message, _)| message.files())
            .cloned()
            .collect()
    }

    /// The context that `proposal` makes, if it is valid.
    pub(super) fn accept(&self, proposal: Vec<Message>) -> Result<Option<Self>, AssemblyError> {
        let known: HashSet<_> = tool_content(&self.messages).collect();
        if tool_content(&proposal).any(|content| !known.contains(&content)) {
            return Err(AssemblyError::InventedToolContent);
        }
        let mut originals = exchanges(&self.messages);
        let size = messages_size(&proposal);
        let is_sound = size < self.size
            && proposal.last() == self.messages.last()
            && is_paired(&proposal)
            && exchanges(&proposal).all(|kept| originals.any(|original| original == kept));
        // From the end, so that of two equal messages the newer is the protected one.
        let mut protected = vec![false; proposal.len()];
        let mut candidates = proposal.iter().zip(&mut protected).rev();
        let keeps_protected = self.protected_messages().rev().all(|required| {
            let found = candidates.find(|(message, _)| *message == required);
            found.map(|(_, mark)| *mark = true).is_some()
        });
        Ok((is_sound && keeps_protected).then_some(Self {
            messages: proposal,
            protected,
            size,
        }))
    }
}
