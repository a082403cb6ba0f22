//! The differences between two snapshots.

use std::collections::{BTreeMap, BTreeSet};

use super::snapshot::{AgentContract, Snapshot, ToolContract, Tools};
use super::{Change, schema};

/// The changes so far, each once: agents share tools.
#[derive(Default)]
pub(super) struct Changes(Vec<Change>);

impl Changes {
    pub(super) fn add(&mut self, is_breaking: bool, description: String) {
        let change = Change {
            is_breaking,
            description,
        };
        if !self.0.contains(&change) {
            self.0.push(change);
        }
    }

    /// Reports the names that came, went or changed, and returns the entries that both sides have.
    /// An entry that went is renamed if exactly one that came is the same but for its name.
    fn names<'a, T: PartialEq>(
        &mut self,
        what: impl Fn(&str) -> String,
        old: &'a BTreeMap<String, T>,
        new: &'a BTreeMap<String, T>,
    ) -> Vec<(&'a str, &'a T, &'a T)> {
        let mut added: Vec<_> = new
            .iter()
            .filter(|(name, _)| !old.contains_key(*name))
            .collect();
        let mut kept = Vec::new();
        for (name, was) in old {
            if let Some(is) = new.get(name) {
                kept.push((name.as_str(), was, is));
                continue;
            }
            let alike: Vec<_> = (0..added.len())
                .filter(|&index| added[index].1 == was)
                .collect();
            let fate = match alike[..] {
                [only] => format!("is now named `{}`", added.remove(only).0),
                _ => "is gone".to_owned(),
            };
            self.add(true, format!("{} {fate}", what(name)));
        }
        for (name, _) in added {
            self.add(false, format!("{} is new", what(name)));
        }
        kept
    }

    fn tool(&mut self, place: &str, old: &ToolContract, new: &ToolContract) {
        if old.description != new.description {
            self.add(false, format!("{place} has a new description"));
        }
        if old.requires_approval != new.requires_approval {
            let now = if new.requires_approval {
                "now"
            } else {
                "no longer"
            };
            self.add(false, format!("{place} {now} requires approval"));
        }
        for label in old.labels.symmetric_difference(&new.labels) {
            let now = if new.labels.contains(label) {
                "now"
            } else {
                "no longer"
            };
            self.add(false, format!("{place} is {now} marked `{label}`"));
        }
        schema::compare(self, place, "parameter", &old.parameters, &new.parameters);
    }

    fn tools(&mut self, what: impl Fn(&str) -> String, old: &Tools, new: &Tools) {
        for (name, old, new) in self.names(&what, old, new) {
            self.tool(&what(name), old, new);
        }
    }

    fn agent(&mut self, name: &str, old: &AgentContract, new: &AgentContract) {
        if old.description != new.description {
            self.add(false, format!("the agent `{name}` has a new description"));
        }
        let handoff = |target: &str| format!("the handoff from `{name}` to `{target}`");
        for (target, was, is) in self.names(handoff, &old.handoffs, &new.handoffs) {
            if was != is {
                self.add(false, format!("{} has a new description", handoff(target)));
            }
        }
        for gone in old.external.difference(&new.external) {
            self.add(true, format!("the agent `{name}` no longer has `{gone}`"));
        }
        for added in new.external.difference(&old.external) {
            self.add(false, format!("the agent `{name}` now has `{added}`"));
        }
        for gone in old.delegates.difference(&new.delegates) {
            self.add(
                true,
                format!("the agent `{name}` no longer has the delegate `{gone}`"),
            );
        }
        for added in new.delegates.difference(&old.delegates) {
            self.add(
                false,
                format!("the agent `{name}` now has the delegate `{added}`"),
            );
        }
        let output = format!("the output of `{name}`");
        match (&old.output, &new.output) {
            (Some(was), Some(is)) => schema::compare(self, &output, "field", was, is),
            (None, Some(_)) => self.add(true, format!("{output} must now follow a schema")),
            (Some(_), None) => self.add(true, format!("{output} no longer follows a schema")),
            (None, None) => {}
        }
    }
}

pub(super) fn changes(old: &Snapshot, new: &Snapshot) -> Vec<Change> {
    let mut changes = Changes::default();
    let tool = |name: &str| format!("the tool `{name}`");
    // A name that several functions have, on either side, is only compared agent by agent.
    let agents = old.agents.values().chain(new.agents.values());
    let ambiguous: BTreeSet<_> = agents.flat_map(|agent| agent.own_tools.keys()).collect();
    let [old_tools, new_tools] = [old, new].map(|snapshot| {
        let mut tools = snapshot.tools.clone();
        tools.retain(|name, _| !ambiguous.contains(name));
        tools
    });
    changes.tools(tool, &old_tools, &new_tools);

    let agent = |name: &str| format!("the agent `{name}`");
    for (name, was, is) in changes.names(agent, &old.agents, &new.agents) {
        changes.agent(name, was, is);
        let (had, has) = (old.tools_of(was), new.tools_of(is));
        // A tool that came or went altogether is reported once, above.
        let lasts = |name| old_tools.contains_key(name) == new_tools.contains_key(name);
        for (offered, before) in &had {
            match has.get(offered) {
                Some(now) if ambiguous.contains(offered) => {
                    changes.tool(&format!("{} of `{name}`", tool(offered)), before, now);
                }
                None if lasts(offered) => {
                    changes.add(
                        true,
                        format!("{} no longer has {}", agent(name), tool(offered)),
                    );
                }
                _ => {}
            }
        }
        for offered in has
            .keys()
            .filter(|key| !had.contains_key(*key) && lasts(*key))
        {
            changes.add(false, format!("{} now has {}", agent(name), tool(offered)));
        }
    }

    let function = |name: &str| format!("the kernel function `{name}`");
    changes.tools(function, &old.kernel_functions, &new.kernel_functions);
    let workflow = |name: &str| format!("the workflow `{name}`");
    for (name, was, is) in changes.names(workflow, &old.workflows, &new.workflows) {
        if was != is {
            changes.add(
                false,
                format!("{} has the members {is:?}, and had {was:?}", workflow(name)),
            );
        }
    }

    for gone in old.flows.difference(&new.flows) {
        changes.add(false, format!("it no longer holds that {gone}"));
    }
    for added in new.flows.difference(&old.flows) {
        changes.add(false, format!("it is new that {added}"));
    }

    if changes.0.is_empty() && old != new {
        changes.add(
            false,
            "a schema is written differently, and accepts the same".to_owned(),
        );
    }
    changes.0.sort_by_key(|change| !change.is_breaking);
    changes.0
}
