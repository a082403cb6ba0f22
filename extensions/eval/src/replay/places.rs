//! Which of the replies to one request a caller gets.

use std::collections::{BTreeMap, HashMap, VecDeque};

use foundry_runtime::{ChatRequest, Message, Part};
use serde::{Deserialize, Serialize};

/// Who made a request. It is no part of the match, but tells apart those who made the same one,
/// so that each gets its own reply whichever comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Asker {
    #[serde(skip_serializing_if = "String::is_empty")]
    tag: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) agent: String,
    /// The recorded id of its latest tool call, unless any first reply could have had that id.
    #[serde(skip_serializing_if = "String::is_empty")]
    after: String,
}

/// The ids that live replies' calls have in the file.
#[derive(Default)]
pub(super) struct CallIds(HashMap<String, String>);

impl CallIds {
    /// Replaces a server's random ids, so that the same reply in the same place is recorded the same.
    pub(super) fn replace(&mut self, message: &mut Message, place: usize) {
        // Signed reasoning can refer to the ids, and may yet go back to its provider.
        if message
            .parts
            .iter()
            .any(|part| matches!(part, Part::Provider(_)))
        {
            return;
        }
        let calls = message.parts.iter_mut().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        });
        for (call, number) in calls.zip(1..) {
            let id = match place {
                0 => format!("call_{number}"),
                _ => format!("call_{number}_{}", place + 1),
            };
            self.0
                .insert(std::mem::replace(&mut call.id, id.clone()), id);
        }
    }

    pub(super) fn asker(&self, request: &ChatRequest) -> Asker {
        let latest = request
            .messages
            .iter()
            .rev()
            .find_map(|message| message.tool_calls().next());
        let id = latest.map(|call| self.0.get(&call.id).unwrap_or(&call.id));
        Asker {
            tag: request.tag.clone(),
            agent: request.agent.clone(),
            after: id.filter(|id| *id != "call_1").cloned().unwrap_or_default(),
        }
    }
}

/// Which of one request's replies have been handed out.
pub(super) struct Places {
    /// The recorded ones that have not. No queue is empty.
    unused: BTreeMap<Asker, VecDeque<usize>>,
    next_new: usize,
}

impl Places {
    pub(super) fn new<'a>(recorded: impl ExactSizeIterator<Item = &'a Asker>) -> Self {
        let (mut unused, next_new) = (BTreeMap::<_, VecDeque<_>>::new(), recorded.len());
        for (place, asker) in recorded.enumerate() {
            unused.entry(asker.clone()).or_default().push_back(place);
        }
        Self { unused, next_new }
    }

    /// The asker's own next reply, or else one of its agent's under its tag, or else a new place.
    ///
    /// Before a new place comes anyone's, if it `may_borrow`. One who can record must not: the owner
    /// would record another, and in a replay the two would race for them.
    pub(super) fn take(&mut self, asker: &Asker, may_borrow: bool) -> usize {
        let first = Asker {
            after: String::new(),
            ..asker.clone()
        };
        let next = self.unused.range(first..).map(|(known, _)| known).next();
        let nearest = (self.unused.contains_key(asker).then_some(asker))
            .or(next.filter(|known| known.tag == asker.tag && known.agent == asker.agent))
            .or(self.unused.keys().next().filter(|_| may_borrow));
        let recorded = nearest.cloned().and_then(|nearest| {
            let mut queue = self.unused.remove(&nearest)?;
            let place = queue.pop_front();
            self.unused
                .extend((!queue.is_empty()).then_some((nearest, queue)));
            place
        });
        recorded.unwrap_or_else(|| {
            self.next_new += 1;
            self.next_new - 1
        })
    }
}
