//! The workflow that starts at each agent with a handoff.
//!
//! These overlap, so listing every member of each would take the square of the number of agents.
//! A large one lists only its entry, and refers to the web of handoffs that it lies in.

use super::workflows::workflow;
use crate::digest::HashMap;
use crate::limits::MAX_LISTED_MEMBERS;
use crate::model::{Name, Type, TypeId, Web, Workflow, WorkflowKind};
use petgraph::unionfind::UnionFind;

struct Search {
    targets: Vec<Vec<TypeId>>,
    /// The number of the last search that reached each type.
    reached_in: Vec<usize>,
    number: usize,
}

impl Search {
    /// `starts` and all that they lead to, breadth first, unless that is more than `most`.
    fn reach(&mut self, starts: Vec<TypeId>, most: usize) -> Option<Vec<TypeId>> {
        self.number += 1;
        starts
            .iter()
            .for_each(|id| self.reached_in[*id] = self.number);
        let (mut found, mut visited) = (starts, 0);
        while let Some(&id) = found.get(visited) {
            for &target in &self.targets[id] {
                if std::mem::replace(&mut self.reached_in[target], self.number) != self.number {
                    if found.len() == most {
                        return None;
                    }
                    found.push(target);
                }
            }
            visited += 1;
        }
        Some(found)
    }
}

pub(super) fn workflows(types: &[Type]) -> (Vec<Workflow>, Vec<Web>) {
    let mut search = Search {
        targets: types
            .iter()
            .map(|ty| ty.handoff_targets(types).collect())
            .collect(),
        reached_in: vec![0; types.len()],
        number: 0,
    };
    let (mut workflows, mut large) = (Vec::new(), Vec::new());
    for (id, ty) in types.iter().enumerate() {
        if ty.marks.handoffs.is_empty() {
            continue;
        }
        let members = search
            .reach(vec![id], MAX_LISTED_MEMBERS)
            .unwrap_or_else(|| {
                large.push((workflows.len(), id));
                vec![id]
            });
        let name = Name {
            text: ty.name.text.clone(),
            place: ty.ident.place.clone(),
        };
        workflows.push(workflow(
            WorkflowKind::Handoff,
            name,
            &ty.ident.text,
            members,
        ));
    }

    let entries = large.iter().map(|(_, entry)| *entry).collect();
    let members = search.reach(entries, usize::MAX).unwrap_or_default();
    let mut sets = UnionFind::new(types.len());
    for &id in &members {
        for &target in &search.targets[id] {
            sets.union(id, target);
        }
    }
    let (mut webs, mut web_of_set) = (Vec::new(), HashMap::default());
    for id in members {
        let web = *web_of_set.entry(sets.find_mut(id)).or_insert_with(|| {
            webs.push(Web::default());
            webs.len() - 1
        });
        webs[web].members.push(id);
    }
    for (index, entry) in large {
        workflows[index].web = Some(web_of_set[&sets.find_mut(entry)]);
    }
    (workflows, webs)
}
