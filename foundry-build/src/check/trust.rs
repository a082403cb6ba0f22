//! That no function which could do harm is left open to untrusted text.

use super::Checker;
use crate::finding::BEFORE_PATH;
use crate::flow::{Exposure, Trail};
use crate::model::{Approval, Function, FunctionKind, Model};
use crate::rules::Code;

impl Checker<'_> {
    pub(super) fn trust(&mut self) {
        let model = self.model;
        for ty in model.types.iter().filter(|ty| ty.output.is_none()) {
            if let Some(place) = &ty.labels.quarantine {
                let message = format!("`{}` is a quarantine, but has no `output`", ty.ident.text);
                let help = "add `output = T`, where `T` is `bool` or has `#[derive(Inert)]`";
                self.error(Code::NotInert, place, message, help);
            }
        }
        let is_open = |function: &Function| {
            function.kind == FunctionKind::Agent
                && function.approval == Approval::Never
                && !function.is_harmless
        };
        let has_open = model.functions.iter().any(is_open);
        let Some(exposure) = has_open.then(|| Exposure::of(model)).flatten() else {
            return;
        };
        for (id, function) in model.functions.iter().enumerate() {
            if is_open(function)
                && let Some(trail) = exposure.to_function(id)
            {
                let message = format!(
                    "untrusted text can reach `{}`, which runs without approval{BEFORE_PATH}{}",
                    function.ident.text, trail.text,
                );
                self.error(
                    Code::Unguarded,
                    &function.ident.place,
                    message,
                    help(model, &trail),
                );
            }
        }
    }
}

fn help(model: &Model, trail: &Trail) -> String {
    let mut help = "mark it `requires_approval = if_untrusted`".to_owned();
    help += &match trail.barrier.map(|id| &model.types[id]) {
        Some(ty) if ty.output.is_some() => format!(
            ", or make `{}` a `quarantine` with an `Inert` output",
            ty.ident.text
        ),
        Some(ty) => format!(
            ", or give `{}` an `Inert` output and `quarantine`",
            ty.ident.text
        ),
        None => ", or `harmless` if whoever picks its arguments can do no harm".to_owned(),
    };
    if let Some(caller) = trail.last.map(|id| &model.types[id])
        && caller
            .agent
            .as_ref()
            .is_some_and(|agent| agent.scope.is_none())
    {
        help += &format!(
            "; `{}` lists no tools, so it has them all",
            caller.ident.text
        );
    }
    help
}
