use foundry_runtime::{File, Message, Part, Role};

use super::Tokenizer;
use crate::dropped_files;
use crate::size::{SUMMARY, has_calls, part_size, result_size, units};

/// Providers price an image by its pixels, and never by its encoded bytes.
const IMAGE_TOKENS: usize = 1000;
/// A guess for a document, which providers price by its pages.
const DOCUMENT_BYTES_PER_TOKEN: usize = 32;

/// What a [`Group`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupKind {
    /// A message from the application.
    System,
    /// A message from a person, or another agent's words.
    User,
    /// A reply without tool calls.
    AssistantText,
    /// A reply with tool calls, and their results.
    ToolExchange,
    /// What stands for earlier groups.
    Summary,
}

/// Messages that stay or go together.
#[derive(Clone, Debug)]
pub struct Group {
    kind: GroupKind,
    messages: Vec<Message>,
    tokens: usize,
    is_pinned: bool,
    is_excluded: bool,
}

impl Group {
    fn new(messages: Vec<Message>, tokenizer: Option<&Tokenizer>) -> Self {
        let kind = match messages.first() {
            Some(first) if first.author.as_deref() == Some(SUMMARY) => GroupKind::Summary,
            Some(first) if has_calls(first) => GroupKind::ToolExchange,
            Some(first) if first.role == Role::System => GroupKind::System,
            Some(first) if first.role == Role::User => GroupKind::User,
            _ => GroupKind::AssistantText,
        };
        let tokens = |part: &Part| match (part, tokenizer) {
            (Part::Image(_), _) => IMAGE_TOKENS,
            (Part::Text(text), Some(count)) => count(text),
            (Part::ToolCall(call), Some(count)) => count(&call.name) + count(&call.arguments),
            (Part::ToolResult(result), Some(count)) => count(&result.content),
            (Part::ToolResult(result), None) => result_size(result).div_ceil(4),
            (Part::File(_), _) => 0,
            _ => part_size(part).div_ceil(4),
        };
        let file_tokens = |file: &File| match (file.as_text(), tokenizer) {
            (Some(text), Some(count)) => count(text),
            (Some(text), None) => text.len().div_ceil(4),
            _ if file.is_image() => IMAGE_TOKENS,
            _ => (file.size() / DOCUMENT_BYTES_PER_TOKEN).max(IMAGE_TOKENS),
        };
        let parts = messages.iter().flat_map(|m| &m.parts).map(tokens);
        let files = messages.iter().flat_map(Message::files).map(file_tokens);
        Self {
            kind,
            tokens: parts.chain(files).sum(),
            messages,
            is_pinned: kind == GroupKind::System,
            is_excluded: false,
        }
    }

    /// What it holds.
    pub fn kind(&self) -> GroupKind {
        self.kind
    }

    /// Its messages.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Its tokens: by the tokenizer, or else a quarter of its bytes. An image counts as 1,000, and
    /// any other file that is not text as 1 for every 32 bytes, and at least 1,000.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// Whether it is a system message or this turn's input, which nothing removes.
    pub fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    pub(super) fn starts_turn(&self) -> bool {
        self.kind == GroupKind::User && self.messages.iter().all(|m| m.author.is_none())
    }
}

/// How much there is in a [`History`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Tokens, as [`Group::tokens`] counts them.
    pub tokens: usize,
    /// Messages.
    pub messages: usize,
    /// Messages from a person, this turn's included.
    pub turns: usize,
    /// Groups.
    pub groups: usize,
}

impl Counts {
    fn apply(&mut self, group: &Group, operation: fn(usize, usize) -> usize) {
        self.tokens = operation(self.tokens, group.tokens);
        self.messages = operation(self.messages, group.messages.len());
        self.turns = operation(self.turns, group.starts_turn().into());
        self.groups = operation(self.groups, 1);
    }
}

/// What an agent carries into a turn, in groups. No change to it can part a call from its result.
#[derive(Debug)]
pub struct History {
    groups: Vec<Group>,
    counts: Counts,
    is_changed: bool,
    /// The files of the groups that are gone, each with its group's position.
    dropped: Vec<(usize, File)>,
    tokenizer: Option<Tokenizer>,
    pub(super) request_limit: Option<usize>,
}

impl History {
    pub(super) fn new(
        messages: &[Message],
        tokenizer: Option<Tokenizer>,
        request_limit: Option<usize>,
    ) -> Self {
        let group = |unit: &[Message]| Group::new(unit.to_vec(), tokenizer.as_ref());
        let mut groups: Vec<_> = units(messages).map(group).collect();
        if let Some(input) = groups.iter_mut().rfind(|group| group.starts_turn()) {
            input.is_pinned = true;
        }
        let mut counts = Counts::default();
        for group in &groups {
            counts.apply(group, usize::saturating_add);
        }
        Self {
            groups,
            counts,
            is_changed: false,
            dropped: Vec::new(),
            tokenizer,
            request_limit,
        }
    }

    /// How much is left.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The groups that are left, oldest first, each with a position that no change moves.
    pub fn groups(&self) -> impl DoubleEndedIterator<Item = (usize, &Group)> {
        let all = self.groups.iter().enumerate();
        all.filter(|(_, group)| !group.is_excluded)
    }

    /// The positions of the groups that are neither pinned nor among the newest `keep`.
    pub fn older_than(&self, keep: usize) -> Vec<usize> {
        let older = self.groups().take(self.counts.groups.saturating_sub(keep));
        let removable = older.filter(|(_, group)| !group.is_pinned);
        removable.map(|(position, _)| position).collect()
    }

    /// Drops a group, and says whether it did: one that is pinned or gone stays as it is. The model
    /// is told the names of its files.
    pub fn exclude(&mut self, position: usize) -> bool {
        let group = self.groups.get_mut(position);
        let Some(group) = group.filter(|group| !group.is_pinned && !group.is_excluded) else {
            return false;
        };
        (group.is_excluded, self.is_changed) = (true, true);
        self.counts.apply(group, usize::saturating_sub);
        let files = group.messages.iter().flat_map(Message::files);
        self.dropped
            .extend(files.map(|file| (position, file.clone())));
        true
    }

    /// Puts a summary in a group's place, and says whether it did, as [`exclude`](Self::exclude).
    pub fn summarize(&mut self, position: usize, summary: &str) -> bool {
        let text = format!("[Summary of the earlier conversation]\n{summary}");
        let group = self.group_of(Message::user(text).with_author(SUMMARY));
        self.replace(position, group)
    }

    pub(super) fn group(&self, position: usize) -> &Group {
        &self.groups[position]
    }

    pub(super) fn group_of(&self, message: Message) -> Group {
        Group::new(vec![message], self.tokenizer.as_ref())
    }

    pub(super) fn replace(&mut self, position: usize, group: Group) -> bool {
        let was_there = self.exclude(position);
        if was_there {
            self.counts.apply(&group, usize::saturating_add);
            self.groups[position] = group;
        }
        was_there
    }

    pub(super) fn into_changed(mut self) -> Option<Vec<Message>> {
        let last = self.dropped.iter().map(|&(position, _)| position).max();
        let note = dropped_files::note(self.dropped.iter().map(|(_, file)| file));
        if let Some((last, note)) = last.zip(note) {
            let group = self.group_of(note);
            self.groups.insert(last + 1, group);
        }
        let kept = self.groups.into_iter().filter(|group| !group.is_excluded);
        let messages = || kept.flat_map(|group| group.messages).collect();
        self.is_changed.then(messages)
    }
}
