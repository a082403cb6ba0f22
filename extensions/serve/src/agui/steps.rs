//! The steps that are open. The protocol pairs a step's start and end by name, and allows one of a
//! name at a time, while a node can run many times, and for many items at once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foundry_runtime::{StageStatus, Usage};

use super::event::{Author, Event, Metadata, Round, StageEnd, StageStart, milliseconds};
use super::reply::Reply;

/// One run of a member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub(super) node: String,
    pub(super) round: Round,
}

impl Task {
    pub(super) fn step_name(&self) -> String {
        self.round.step_name(&self.node)
    }

    pub(super) fn author(&self) -> Author {
        Author {
            agent: self.node.clone(),
            round: self.round,
        }
    }

    /// The step around this one, if this one is for an item.
    fn list(&self) -> Option<Self> {
        let round = Round {
            item: None,
            ..self.round
        };
        self.round.item.map(|_| Self {
            node: self.node.clone(),
            round,
        })
    }
}

struct Step {
    task: Task,
    reply: Reply,
    /// When it opened, if it stands around items. The runtime ends it only if they are gathered.
    list_since: Option<Instant>,
    /// Its status if the runtime does not end it.
    left_as: StageStatus,
}

#[derive(Default)]
pub(super) struct Steps {
    open: BTreeMap<String, Step>,
    /// Tasks that a loop's next pass replaced before they had told of their cancellation.
    overtaken: Vec<Task>,
}

impl Steps {
    fn get(&mut self, task: &Task) -> Option<&mut Step> {
        (self.open.get_mut(&task.step_name())).filter(|step| step.task == *task)
    }

    pub(super) fn is_open(&mut self, task: &Task) -> bool {
        self.get(task).is_some()
    }

    pub(super) fn reply(&mut self, task: &Task) -> Option<&mut Reply> {
        self.get(task).map(|step| &mut step.reply)
    }

    pub(super) fn start(&mut self, task: Task, events: &mut Vec<Event>) {
        // A resumed run does not make its list again.
        if let Some(list) = task.list().filter(|list| !self.is_open(list)) {
            self.start_list(list, None, events);
        }
        self.open(task, None, None, events);
    }

    pub(super) fn start_list(&mut self, task: Task, items: Option<usize>, events: &mut Vec<Event>) {
        self.open(task, items, Some(Instant::now()), events);
    }

    fn open(
        &mut self,
        task: Task,
        items: Option<usize>,
        list_since: Option<Instant>,
        events: &mut Vec<Event>,
    ) {
        let step_name = task.step_name();
        if let Some(old) = self.open.remove(&step_name) {
            self.overtaken
                .extend(old.list_since.is_none().then(|| old.task.clone()));
            old.leave(events);
        }
        let metadata = (task.round != Round::ONLY || list_since.is_some()).then(|| {
            let (node, round) = (task.node.clone(), task.round);
            Metadata {
                foundry: StageStart { node, round, items },
            }
        });
        let step = Step {
            task,
            reply: Reply::default(),
            list_since,
            left_as: StageStatus::Cancelled,
        };
        self.open.insert(step_name.clone(), step);
        events.push(Event::StepStarted {
            step_name,
            metadata,
        });
    }

    pub(super) fn finish(
        &mut self,
        task: Task,
        status: StageStatus,
        duration: Duration,
        usage: Usage,
        events: &mut Vec<Event>,
    ) {
        let is_open = self.is_open(&task);
        // An inner loop counts from 1 again, so the old task and the new can look alike.
        if let Some(at) = self.overtaken.iter().position(|old| *old == task)
            && (!is_open || status == StageStatus::Cancelled)
        {
            self.overtaken.swap_remove(at);
            return;
        }
        if !is_open {
            // A reducer has no event for its start.
            self.start(task.clone(), events);
        }
        if let Some(list) = task.list().and_then(|list| self.get(&list))
            && matches!(status, StageStatus::Paused | StageStatus::Failed)
        {
            list.left_as = status;
        }
        if let Some(step) = self.open.remove(&task.step_name()) {
            step.end(status, duration, usage, events);
        }
    }

    /// Ends what a run that paused or broke off has left open, items before their list.
    pub(super) fn close(&mut self, events: &mut Vec<Event>) {
        let open = std::mem::take(&mut self.open).into_values();
        let (lists, others): (Vec<_>, _) = open.partition(|step| step.list_since.is_some());
        others
            .into_iter()
            .chain(lists)
            .for_each(|step| step.leave(events));
    }
}

impl Step {
    fn leave(self, events: &mut Vec<Event>) {
        let status = self.left_as;
        self.end(status, Duration::ZERO, Usage::default(), events);
    }

    fn end(
        mut self,
        status: StageStatus,
        duration: Duration,
        usage: Usage,
        events: &mut Vec<Event>,
    ) {
        self.reply.end(self.task.author(), None, events);
        let foundry = StageEnd {
            status,
            duration_ms: milliseconds(self.list_since.map_or(duration, |since| since.elapsed())),
            usage: usage.into(),
        };
        events.push(Event::StepFinished {
            step_name: self.task.step_name(),
            metadata: Metadata { foundry },
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The first pass's task tells of its cancellation only after the next has started.
    #[test]
    fn a_late_end_of_an_earlier_pass_does_not_end_the_next() {
        for next_pass in [1, 2] {
            let task = |pass| Task {
                node: "slow".into(),
                round: Round {
                    pass: Some(pass),
                    item: None,
                },
            };
            let (mut steps, mut events) = (Steps::default(), Vec::new());
            steps.start(task(1), &mut events);
            steps.start(task(next_pass), &mut events);
            for (pass, status) in [
                (1, StageStatus::Cancelled),
                (next_pass, StageStatus::Completed),
            ] {
                assert!(steps.is_open(&task(next_pass)));
                steps.finish(
                    task(pass),
                    status,
                    Duration::ZERO,
                    Usage::default(),
                    &mut events,
                );
            }
            let status = |event| json!(event)["metadata"]["foundry"]["status"].take();
            let statuses: Vec<_> = events.iter().map(status).collect();
            assert_eq!(
                json!(statuses),
                json!([null, "cancelled", null, "completed"])
            );
        }
    }
}
