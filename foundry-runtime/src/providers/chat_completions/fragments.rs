//! Joins the fragments of streamed tool calls.
//!
//! No single field says which call a fragment belongs to: servers leave out `index` and `id`, repeat
//! them for different calls, and change them within one.

use serde_json::Value;

use super::chunk::Fragment;
use crate::chat::ChatError;
use crate::message::ToolCall;
use crate::providers::calls::{arguments_text, is_json_object, without_echoes};
use crate::providers::codec::merge;
use crate::providers::tally::{MAX_PARTS, too_many_parts};

pub(super) struct Draft {
    pub(super) call: ToolCall,
    /// Where Gemini puts its thought signature.
    pub(super) extra_content: Value,
    index: Option<u64>,
    /// Where the latest fragment starts in the arguments.
    latest: usize,
    /// Each fragment so far has started with the whole of the one before.
    is_cumulative: bool,
    progress: Progress,
}

#[derive(Default)]
pub(super) struct Drafts(Vec<Draft>);

impl Drafts {
    /// Adds a fragment, or with `is_whole` a call that nothing continues.
    pub(super) fn add(&mut self, fragment: Fragment<'_>, is_whole: bool) -> Result<(), ChatError> {
        let function = fragment.function.unwrap_or_default();
        let arguments = arguments_text(function.arguments.into_value());
        let (id, name) = (fragment.id.text(), function.name.text());
        let index = fragment.index.as_u64();
        let continued = if is_whole {
            None
        } else {
            self.continued(index, id, name, &arguments)
        };
        let position = match continued {
            Some(position) => position,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return Ok(()),
            None if self.0.len() == MAX_PARTS => return Err(too_many_parts()),
            None => {
                let call = ToolCall::new("", "", "");
                self.0.push(Draft {
                    call,
                    extra_content: Value::Null,
                    index,
                    latest: 0,
                    is_cumulative: true,
                    progress: Progress::default(),
                });
                self.0.len() - 1
            }
        };
        let Draft {
            call,
            extra_content,
            latest,
            is_cumulative,
            progress,
            ..
        } = &mut self.0[position];
        if call.id.is_empty() {
            call.id.push_str(id);
        }
        if call.name.is_empty() {
            call.name.push_str(name);
        }
        if !arguments.is_empty() {
            *is_cumulative &= arguments.starts_with(&call.arguments[*latest..]);
            *latest = call.arguments.len();
            call.arguments.push_str(&arguments);
            progress.advance(&call.arguments, *latest);
        }
        if let Some(extra) = fragment.extra_content.nested().as_object() {
            merge(extra_content, extra);
        }
        Ok(())
    }

    /// Adds a whole call, in place of any fragments of it.
    pub(super) fn replace_unfinished(&mut self, call: ToolCall) {
        self.0.retain(|draft| {
            draft.is_finished()
                && !(draft.call.name == call.name && draft.call.arguments == call.arguments)
        });
        let mut progress = Progress::default();
        progress.advance(&call.arguments, 0);
        self.0.push(Draft {
            call,
            progress,
            extra_content: Value::Null,
            index: None,
            latest: 0,
            is_cumulative: false,
        });
    }

    /// The calls, once it is known which fragments never became one of their own.
    pub(super) fn finish(self, was_cut: bool) -> Vec<Draft> {
        let mut calls: Vec<Draft> = Vec::new();
        for mut draft in self.0 {
            let arguments = &mut draft.call.arguments;
            // Some servers send all the arguments so far in each fragment.
            if draft.is_cumulative
                && draft.latest > 0
                && !was_cut
                && !is_json_object(arguments)
                && is_json_object(&arguments[draft.latest..])
            {
                arguments.drain(..draft.latest);
            }
            let before = calls
                .iter_mut()
                .rfind(|before| draft.index.is_none() || before.index == draft.index);
            match before.filter(|before| draft.restates(before)) {
                Some(before) if before.call.arguments.trim() == "{}" => {
                    before.call.arguments = draft.call.arguments
                }
                Some(_) => {}
                None => calls.push(draft),
            }
        }
        calls
    }

    /// The position of the call that a fragment continues.
    fn continued(&self, index: Option<u64>, id: &str, name: &str, more: &str) -> Option<usize> {
        let at_index = |draft: &Draft| index.is_some() && draft.index == index;
        let has_id = |draft: &Draft| !id.is_empty() && draft.call.id == id;
        let find = |matches: &dyn Fn(&Draft) -> bool| self.0.iter().rposition(matches);
        let last = self.0.len().checked_sub(1)?;
        if name.is_empty() {
            let known = find(&|draft| has_id(draft) && at_index(draft))
                .or_else(|| find(&has_id))
                .or_else(|| find(&at_index));
            let draft = &self.0[known.unwrap_or(last)];
            // Either the arguments of a call whose name is yet to come, or a tail at a new index.
            let starts_call = (known.is_none() && !id.is_empty() && index != self.0[last].index)
                || (more.trim_start().starts_with('{') && draft.is_finished());
            return (!starts_call).then_some(known.unwrap_or(last));
        }
        let position = match index {
            Some(_) => find(&at_index)?,
            None => find(&has_id).unwrap_or(last),
        };
        let call = &self.0[position].call;
        let is_other_id = !id.is_empty() && !call.id.is_empty() && call.id != id;
        // Some servers repeat the name in every fragment.
        let is_repeat = call.name == name
            && !is_other_id
            && (more.is_empty() || !self.0[position].is_finished());
        (call.name.is_empty() || is_repeat).then_some(position)
    }
}

impl Draft {
    fn is_finished(&self) -> bool {
        matches!(self.progress, Progress::Object)
    }

    /// Whether this is no call, but the arguments of `before`: after a first `{}`, or once more.
    fn restates(&self, before: &Self) -> bool {
        let (call, earlier) = (&self.call, &before.call);
        let is_placeholder = earlier.arguments.trim() == "{}";
        if call.name.is_empty() {
            let both = || [&*earlier.arguments, &call.arguments].concat();
            return is_placeholder || without_echoes(&both()).is_some();
        }
        // With its name, a whole object is a second call. The pieces of one are not.
        let is_same = call.name == earlier.name && !call.id.is_empty() && call.id == earlier.id;
        is_same && is_placeholder && self.latest > 0
    }
}

/// Whether the arguments so far are one JSON object. It is kept up to date as they grow, because
/// parsing them anew for each fragment takes quadratic time.
enum Progress {
    Open {
        depth: usize,
        in_string: bool,
        is_escaped: bool,
    },
    Object,
    /// Nothing that follows can make them one.
    Other,
}

impl Default for Progress {
    fn default() -> Self {
        Self::Open {
            depth: 0,
            in_string: false,
            is_escaped: false,
        }
    }
}

impl Progress {
    /// Reads what `arguments` has gained from `start` on. It parses them at most once.
    fn advance(&mut self, arguments: &str, start: usize) {
        for (at, byte) in (start..).zip(arguments[start..].bytes()) {
            match self {
                Self::Object if b" \t\r\n".contains(&byte) => {}
                Self::Object | Self::Other => return *self = Self::Other,
                Self::Open {
                    depth,
                    in_string,
                    is_escaped,
                } => match byte {
                    _ if std::mem::take(is_escaped) => {}
                    b'\\' => *is_escaped = *in_string,
                    b'"' => *in_string = !*in_string,
                    _ if *in_string => {}
                    b'{' => *depth += 1,
                    b'}' if *depth > 1 => *depth -= 1,
                    b'}' if is_json_object(&arguments[..=at]) => *self = Self::Object,
                    b'}' => *self = Self::Other,
                    _ => {}
                },
            }
        }
    }
}
