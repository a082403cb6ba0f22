//! The rows of the graph page's tables about untrusted text.

use super::markdown::{code, list, prose};
use super::phrases::approval;
use crate::flow::Exposure;
use crate::model::{Approval, Model};

/// The sources and the quarantines.
pub(super) fn labelled(model: &Model) -> impl Iterator<Item = [String; 3]> {
    let functions = model
        .functions
        .iter()
        .filter(|function| function.is_untrusted);
    let functions = functions.map(|function| {
        [
            code(&function.name.text),
            "function".to_owned(),
            code("untrusted"),
        ]
    });
    let types = model.types.iter().map(|ty| {
        [
            code(&ty.name.text),
            ty.role().to_owned(),
            list(ty.labels.words().map(code)),
        ]
    });
    functions.chain(types.filter(|[.., labels]| !labels.is_empty()))
}

pub(super) fn exposed(model: &Model, exposure: &Exposure<'_>) -> impl Iterator<Item = [String; 2]> {
    model
        .agents()
        .filter_map(|(id, ty, _)| Some([code(&ty.name.text), path(&exposure.to_agent(id)?.text)]))
}

pub(super) fn guarded(model: &Model, exposure: &Exposure<'_>) -> impl Iterator<Item = [String; 3]> {
    model
        .functions
        .iter()
        .enumerate()
        .filter_map(|(id, function)| {
            let guard = match function.approval {
                Approval::Never if function.is_harmless => "harmless".to_owned(),
                Approval::Never => "none".to_owned(),
                _ => format!("approval {}", approval(function)),
            };
            Some([
                code(&function.name.text),
                guard,
                path(&exposure.to_function(id)?.text),
            ])
        })
}

/// Each agent's tools and targets whose labels the build cannot see: those of other crates, and
/// external sets.
pub(super) fn unseen(model: &Model, exposure: &Exposure<'_>) -> impl Iterator<Item = [String; 2]> {
    model.agents().filter_map(|(id, ty, agent)| {
        let scope = || agent.scope.iter();
        let sets = scope().flat_map(|scope| &scope.external);
        let sets = sets.map(|set| format!("the external set {}", code(&set.text)));
        let handoffs = ty.marks.handoffs.iter().map(|handoff| &handoff.target);
        let types = scope()
            .flat_map(|scope| &scope.types)
            .chain(&agent.delegates)
            .chain(handoffs);
        let types = types.filter(|ty| ty.is_foreign()).map(|ty| &ty.written);
        let functions = scope()
            .flat_map(|scope| &scope.functions)
            .filter(|function| function.is_foreign());
        let foreign = types.chain(functions.map(|function| &function.written));
        let foreign = foreign.map(|name| format!("{} of another crate", code(&name.text)));
        let has_all = agent.scope.is_none() && exposure.reaches(id);
        let all = has_all.then(|| "the functions of any other registry".to_owned());
        let unseen = list(sets.chain(foreign).chain(all));
        (!unseen.is_empty()).then(|| [code(&ty.name.text), unseen])
    })
}

fn path(text: &str) -> String {
    // Only a workflow's name, which is quoted, can hold anything that Markdown would act on.
    let text = text.replace(" -> ", " → ");
    if text.contains('"') {
        prose(&text)
    } else {
        text
    }
}
