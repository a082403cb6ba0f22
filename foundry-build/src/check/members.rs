//! Group chats and sequences.

use super::{Checker, collisions};
use crate::digest::HashSet;
use crate::model::{Membership, Type, Workflow, WorkflowKind};
use crate::rules::Code;
use crate::suggest;

impl Checker<'_> {
    pub(super) fn members(&mut self) {
        let model = self.model;
        for ty in &model.types {
            let markers = "`#[foundry_agent]` or `#[foundry_step]`";
            self.memberships(
                ty,
                &ty.marks.chats,
                ty.agent.is_some(),
                ("group chat", "`#[foundry_agent]`"),
            );
            self.memberships(ty, &ty.marks.sequences, ty.can_run(), ("sequence", markers));
        }
        let mut chats: Vec<_> = model
            .workflows
            .iter()
            .filter(|w| w.kind == WorkflowKind::GroupChat)
            .collect();
        chats.sort_by_key(|chat| &chat.name.place);
        // Two lone members whose chats are spelt almost alike are one mistake.
        let mut explained = HashSet::default();
        for chat in chats.iter().rev().filter(|chat| chat.members.len() < 2) {
            let name = chat.name.text.as_str();
            if explained.contains(name) {
                continue;
            }
            let names = chats.iter().map(|chat| chat.name.text.as_str());
            let near = suggest::nearest(name, self.searches.among(names));
            explained.extend(near);
            let help = match near.and_then(|near| chats.iter().find(|chat| chat.name.text == near))
            {
                Some(other) => format!(
                    "did you mean `{}`, as at {}?",
                    other.name.text, other.name.place
                ),
                None => format!("put `#[agent_group_chat_member({name:?})]` on a second agent"),
            };
            self.error(
                Code::LoneChatMember,
                &chat.name.place,
                format!("group chat `{name}` has only one member"),
                help,
            );
        }
        for sequence in model
            .workflows
            .iter()
            .filter(|w| w.kind == WorkflowKind::Sequence)
        {
            self.orders(sequence);
        }
    }

    fn memberships(
        &mut self,
        ty: &Type,
        memberships: &[Membership],
        fits: bool,
        (noun, markers): (&str, &str),
    ) {
        let name = &ty.ident.text;
        for Membership { workflow, .. } in memberships.iter().filter(|_| !fits) {
            let message = format!("`{name}` cannot take part in {noun} `{}`", workflow.text);
            self.error(
                Code::CannotTakePart,
                &workflow.place,
                message,
                format!("members need {markers}"),
            );
        }
        let workflows = memberships
            .iter()
            .map(|membership| (&membership.workflow.text, &membership.workflow));
        self.repeats(workflows, |workflow| {
            format!("the membership of `{name}` in {noun} `{workflow}`")
        });
    }

    fn orders(&mut self, sequence: &Workflow) {
        let name = &sequence.name.text;
        let members = sequence
            .members
            .iter()
            .map(|id| &self.model.types[*id])
            .filter_map(|ty| {
                let membership = ty
                    .marks
                    .sequences
                    .iter()
                    .find(|membership| membership.workflow.text == *name)?;
                let (order, place) = membership.order.as_ref()?;
                Some((*order, place, ty))
            });
        let mut members: Vec<_> = members.collect();
        members.sort_by_key(|(order, place, _)| (*order, *place));
        let shared = collisions(members.iter().map(|member| (member.0, member)));
        for ((_, first_place, first), (order, place, again)) in &shared {
            let message = format!(
                "`{}` has order {order} in sequence `{name}`, as does `{}` at {first_place}",
                again.ident.text, first.ident.text,
            );
            self.error(
                Code::DuplicateOrder,
                place,
                message,
                "give each member an order of its own",
            );
        }
        for [(last, last_place, before), (order, place, after)] in members.array_windows() {
            if shared.is_empty() && order.abs_diff(*last) > 1 {
                let message = format!(
                    "sequence `{name}` jumps to order {order} from order {last}, which `{}` has at {last_place}",
                    before.ident.text,
                );
                let help = format!("write `order = {}`, or add the missing member", last + 1);
                self.lint(
                    Code::OrderGap,
                    &[&before.allowed[..], &after.allowed].concat(),
                    place,
                    message,
                    help,
                );
            }
        }
    }
}
