//! Builds a [`Turn`] from the events that its client is sent, and saves what changes in it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;
use std::time::Instant;

use foundry_runtime::{Error, Session, StageStatus};
use serde::Deserialize;

use super::event::{Author, Event, Remark, Remarked, Round, StageEnd, Tokens, milliseconds};
use super::turn::{Call, CallResult, Entry, ShownRun, TimedStage, Turn};
use super::turns::Change;

/// Where a recorder starts from.
#[derive(Default)]
pub(super) struct Start {
    pub(super) turn: Turn,
    pub(super) place: usize,
    pub(super) is_resumed: bool,
    /// The history keeps the hosted runner's own replies and calls.
    pub(super) is_conversation: bool,
    /// How many of those replies the turn has so far.
    pub(super) replies: usize,
    pub(super) detail: u8,
    /// The number of the thread's next change.
    pub(super) changes: usize,
}

pub(super) struct Recorder {
    of: Start,
    began: Instant,
    /// The entries by their ids, and each step's latest stage by its run's id and its name.
    entries: HashMap<String, usize>,
    stages: HashMap<(String, String), usize>,
    /// Each step's latest reply, until a call shows that the runtime has accepted it.
    unconfirmed: HashMap<(String, String), String>,
    /// The ids of the replies that `of.replies` has counted.
    counted: HashSet<String>,
    unsaved_entries: BTreeSet<usize>,
    unsaved_stages: BTreeSet<usize>,
    /// A call's entry has changed, which a crash must not lose.
    pub(super) is_urgent: bool,
}

fn stage_key(path: &[ShownRun], step_name: &str) -> (String, String) {
    let run = path.last().map(|run| run.id.clone());
    (run.unwrap_or_default(), step_name.to_owned())
}

impl Recorder {
    pub(super) fn new(of: Start) -> Self {
        let entries = of.turn.entries.iter();
        let stage = |(&number, stage): (&usize, &TimedStage)| {
            let name = stage.round.step_name(&stage.name);
            (stage_key(&stage.path, &name), number)
        };
        // A resumed turn's calls may have been linked to new ids.
        let calls = entries.clone().filter(|(_, entry)| entry.call.is_some());
        let linked = calls.filter(|(_, entry)| entry.id.starts_with("foundry-"));
        Self {
            began: Instant::now(),
            unsaved_entries: linked.map(|(&number, _)| number).collect(),
            entries: entries.map(|(&n, entry)| (entry.id.clone(), n)).collect(),
            stages: of.turn.stages.iter().map(stage).collect(),
            unconfirmed: HashMap::new(),
            counted: HashSet::new(),
            unsaved_stages: BTreeSet::new(),
            is_urgent: false,
            of,
        }
    }

    fn now_ms(&self) -> f64 {
        self.of.turn.worked_ms + milliseconds(self.began.elapsed())
    }

    fn is_in_history(&self, path: &[ShownRun]) -> bool {
        self.of.is_conversation && path.is_empty()
    }

    pub(super) fn record(&mut self, path: &[ShownRun], event: &Event) {
        match event {
            Event::TextMessageStart {
                message_id,
                name,
                metadata,
                ..
            } => {
                let round = metadata.as_ref().map_or(Round::ONLY, |it| it.foundry);
                let agent = name.clone();
                self.add(message_id, path, Author { agent, round });
                self.count(path, message_id);
                let step = stage_key(path, &round.step_name(name));
                self.unconfirmed.insert(step, message_id.clone());
            }
            Event::TextMessageContent { message_id, delta } => {
                if let Some(entry) = self.entry(message_id) {
                    entry.text.push_str(delta);
                }
            }
            Event::ToolCallStart {
                tool_call_id,
                tool_call_name,
                parent_message_id,
                metadata,
            } => {
                let Author { agent, round } = &metadata.foundry;
                (self.unconfirmed).remove(&stage_key(path, &round.step_name(agent)));
                self.count(path, parent_message_id.as_ref().unwrap_or(tool_call_id));
                if !self.is_in_history(path) {
                    let entry = self.add(tool_call_id, path, metadata.foundry.clone());
                    entry.call = Some(Call {
                        name: tool_call_name.clone(),
                        parent_message_id: parent_message_id.clone(),
                        ..Call::default()
                    });
                    // It may just have been approved, and the run's own state does not show it.
                    self.is_urgent |= self.of.is_resumed && !path.is_empty();
                }
            }
            Event::ToolCallArgs {
                tool_call_id,
                delta,
            } => {
                if let Some(call) = self.call(tool_call_id) {
                    call.arguments.clone_from(delta);
                }
            }
            Event::ToolCallResult {
                tool_call_id,
                content,
                metadata,
                ..
            } => {
                let Some(call) = self.call(tool_call_id) else {
                    return;
                };
                let end = &metadata.foundry;
                call.result = Some(CallResult {
                    content: content.clone(),
                    is_error: end.is_error,
                    denial: end.denial.clone(),
                    corrected_arguments: end.corrected_arguments.clone(),
                });
                self.is_urgent = true;
            }
            Event::StepStarted {
                step_name,
                metadata,
            } => match metadata {
                Some(it) => self.start_stage(path, &it.foundry.node, it.foundry.round),
                None => self.start_stage(path, step_name, Round::ONLY),
            },
            Event::StepFinished {
                step_name,
                metadata,
            } => self.finish_stage(path, step_name, &metadata.foundry),
            Event::Custom { name, value } => match name.as_str() {
                "foundry.remark" => {
                    if let Ok(remarked) = Remarked::deserialize(value) {
                        self.remark(path, remarked);
                    }
                }
                "foundry.edge" | "foundry.handoff" if !path.is_empty() => {
                    if let Some((from, to)) = value["from"].as_str().zip(value["to"].as_str())
                        && let Some(stage) = self.stage(path, from)
                    {
                        stage.next.push(to.to_owned());
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn count(&mut self, path: &[ShownRun], reply: &str) {
        if self.is_in_history(path) && self.counted.insert(reply.to_owned()) {
            self.of.replies += 1;
        }
    }

    /// The entry with this id, which is new unless a nested run has started its call again.
    fn add(&mut self, id: &str, path: &[ShownRun], author: Author) -> &mut Entry {
        let (entries, after) = (&mut self.of.turn.entries, self.of.replies);
        let next = entries.last_key_value().map_or(0, |(last, _)| last + 1);
        let number = *self.entries.entry(id.to_owned()).or_insert(next);
        self.unsaved_entries.insert(number);
        let new = || Entry::new(id, after, path, author);
        entries.entry(number).or_insert_with(new)
    }

    fn entry(&mut self, id: &str) -> Option<&mut Entry> {
        let number = *self.entries.get(id)?;
        self.unsaved_entries.insert(number);
        self.of.turn.entries.get_mut(&number)
    }

    fn call(&mut self, id: &str) -> Option<&mut Call> {
        self.entry(id)?.call.as_mut()
    }

    fn remark(&mut self, path: &[ShownRun], remarked: Remarked) {
        let (after, is_in_history) = (self.of.replies, self.is_in_history(path));
        let entry = self.add(&remarked.message_id, path, remarked.author);
        entry.remark = Some(remarked.remark);
        // The history has the reply itself, and the remark follows it.
        if is_in_history && remarked.remark != Remark::Unfinished {
            entry.after = after;
        }
    }

    fn stage(&mut self, path: &[ShownRun], step_name: &str) -> Option<&mut TimedStage> {
        let number = *self.stages.get(&stage_key(path, step_name))?;
        self.unsaved_stages.insert(number);
        self.of.turn.stages.get_mut(&number)
    }

    fn start_stage(&mut self, path: &[ShownRun], name: &str, round: Round) {
        let step_name = round.step_name(name);
        let goes_on =
            |it: &&mut TimedStage| it.round == round && it.status != StageStatus::Completed;
        if self.stage(path, &step_name).filter(goes_on).is_some() {
            return;
        }
        let stage = TimedStage {
            path: path.to_vec(),
            name: name.to_owned(),
            round,
            status: StageStatus::Pending,
            started_ms: self.now_ms(),
            duration_ms: 0.0,
            usage: Tokens::default(),
            next: Vec::new(),
        };
        let number = self.of.turn.stages.len();
        self.of.turn.stages.insert(number, stage);
        self.stages.insert(stage_key(path, &step_name), number);
        self.unsaved_stages.insert(number);
    }

    fn finish_stage(&mut self, path: &[ShownRun], step_name: &str, end: &StageEnd) {
        // The whole reply that a step fails on may be one that middleware has withheld.
        let last = self.unconfirmed.remove(&stage_key(path, step_name));
        let last = last.filter(|_| end.status == StageStatus::Failed);
        if let Some(entry) = last.and_then(|id| self.entry(&id))
            && entry.remark != Some(Remark::Unfinished)
        {
            entry.text.clear();
        }
        if let Some(stage) = self.stage(path, step_name) {
            (stage.status, stage.usage) = (end.status, end.usage);
            stage.duration_ms += end.duration_ms;
        }
    }

    /// Writes the thread's next change, of this turn or not.
    pub(super) async fn write(&mut self, change: &Change, session: &Session) -> Result<(), Error> {
        change.write(session, self.of.changes).await?;
        self.of.changes += 1;
        Ok(())
    }

    fn change(&self, is_wanted: impl Fn(&Entry) -> bool) -> Change {
        let unsaved = self.unsaved_entries.iter();
        let entries = unsaved.filter_map(|&n| Some((n, self.of.turn.entries.get(&n)?)));
        let entries = entries.filter(|(_, entry)| is_wanted(entry));
        Change {
            turn: Some(self.of.place),
            at: self.of.turn.at,
            detail: self.of.detail,
            entries: entries.map(|(n, entry)| (n, entry.clone())).collect(),
            ..Change::default()
        }
    }

    pub(super) async fn save_calls(&mut self, session: &Session) -> Result<(), Error> {
        self.is_urgent = false;
        let change = self.change(|entry| entry.call.is_some());
        self.write(&change, session).await?;
        for (number, _) in change.entries {
            self.unsaved_entries.remove(&number);
        }
        Ok(())
    }

    /// Saves the rest, once the run has ended or paused. A plain turn has nothing to save.
    pub(super) async fn finish(
        mut self,
        is_answered: bool,
        session: &Session,
    ) -> Result<(), Error> {
        let is_conversation = self.of.is_conversation;
        let is_shown_elsewhere =
            |entry: &Entry| is_answered || (is_conversation && entry.path.is_empty());
        let mut change = self.change(|entry| match entry.remark {
            // What a finished run cut off, it did not need.
            Some(Remark::Unfinished) => !is_answered,
            Some(_) => true,
            None if entry.call.is_some() => true,
            None => !(entry.text.is_empty() || is_shown_elsewhere(entry)),
        });
        for (_, entry) in &mut change.entries {
            if is_shown_elsewhere(entry) && entry.remark.is_some_and(|it| it != Remark::Unfinished)
            {
                entry.text.clear();
                // Of a sequence or graph it follows the answer.
                entry.after = entry.after.max(usize::from(!is_conversation));
            }
        }
        let worked_ms = self.now_ms();
        let stages = take(&mut self.of.turn.stages);
        let has_nested = stages.values().any(|stage| !stage.path.is_empty());
        if is_answered && !self.of.is_resumed && !has_nested && change.entries.is_empty() {
            return Ok(());
        }
        let stages = stages.into_iter();
        change.stages = stages
            .filter(|(n, _)| self.unsaved_stages.contains(n))
            .collect();
        (change.worked_ms, change.is_answered) = (worked_ms, is_answered);
        self.write(&change, session).await
    }
}
