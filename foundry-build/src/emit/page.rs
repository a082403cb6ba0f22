//! `AgentTopologyGraph.md`: what a reviewer needs to see of a package's wiring.

use super::budget::{Budget, CHAT_TURNS, ROUNDS, TRANSFERS};
use super::markdown::{code, list, plain, prose};
use super::phrases::{
    MAX_LISTED, approval, bound, condition, describe_tools, settings, signature, takes,
};
use super::{Output, mermaid, trust};
use crate::flow::Exposure;
use crate::model::{FunctionKind, Model, TypeId, Web, Workflow, WorkflowKind};
use crate::report::Diagnostic;
use std::collections::BTreeMap;

const MEMBER_COLUMNS: [&str; 3] = ["Member", "Kind", "Tools"];

/// The page up to its findings. It holds no positions, so most edits leave it as it is.
pub(crate) fn wiring(output: &Output<'_>) -> String {
    let mut page = Page {
        text: String::new(),
        depth: 1,
    };
    page.heading(&format!("Agent topology of {}", code(output.package)));
    page.depth += 1;
    let declaring: Vec<_> = output
        .analyses
        .iter()
        .filter(|analysis| !analysis.variants[0].seen.is_empty())
        .collect();
    if declaring.is_empty() {
        page.paragraph("The package declares no agents and no functions.");
    }
    if declaring
        .iter()
        .any(|analysis| !analysis.variants[0].model.workflows.is_empty())
    {
        page.paragraph(&format!(
            "Agents are rounded, steps square, reducers hexagonal and nested workflows framed. A dotted edge is \
             optional or leads to a delegate, and a thick one repeats. The most model \
             calls are for the default limits: {ROUNDS} rounds in a turn, {TRANSFERS} transfers, {CHAT_TURNS} \
             turns in a chat. Retries and calls made by middleware are not counted."
        ));
    }
    for analysis in &declaring {
        let is_one_of_several = declaring.len() > 1;
        if is_one_of_several {
            page.heading(&format!(
                "Target {} ({})",
                code(&analysis.target.name),
                analysis.target.kind.name()
            ));
        }
        page.depth += usize::from(is_one_of_several);
        page.model(&analysis.variants[0].model);
        page.depth -= usize::from(is_one_of_several);
    }
    page.text
}

pub(crate) fn with_findings(wiring: String, diagnostics: &[Diagnostic]) -> String {
    let mut page = Page {
        text: wiring,
        depth: 2,
    };
    let rows = diagnostics.iter().map(|finding| {
        let place = code(&format!(
            "{}:{}:{}",
            finding.file, finding.line, finding.column
        ));
        [
            finding.code.to_owned(),
            finding.severity.to_string(),
            place,
            prose(&finding.message),
            prose(&finding.help),
        ]
    });
    page.table(
        "Findings",
        ["Code", "Level", "Place", "Finding", "Help"],
        rows,
    );
    if diagnostics.is_empty() {
        page.heading("Findings");
        page.paragraph("None.");
    }
    page.text.pop();
    page.text
}

struct Page {
    text: String,
    depth: usize,
}

impl Page {
    fn paragraph(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push_str("\n\n");
    }

    fn heading(&mut self, title: &str) {
        self.paragraph(&format!("{} {title}", "#".repeat(self.depth)));
    }

    /// Writes nothing for a table without rows.
    fn table<const N: usize>(
        &mut self,
        title: &str,
        columns: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> = rows.map(|row| format!("| {} |", row.join(" | "))).collect();
        if rows.is_empty() {
            return;
        }
        if !title.is_empty() {
            self.heading(title);
        }
        self.paragraph(&format!(
            "| {} |\n|{}\n{}",
            columns.join(" | "),
            "---|".repeat(N),
            rows.join("\n")
        ));
    }

    fn model(&mut self, model: &Model) {
        let mut tools: Vec<String> = vec![String::new(); model.types.len()];
        for (id, _, agent) in model.agents() {
            tools[id] = describe_tools(model, agent);
        }
        let members = |ids: &[TypeId]| {
            let rows = ids.iter().map(|id| {
                let ty = &model.types[*id];
                [
                    code(&ty.name.text),
                    ty.role().to_owned(),
                    tools[*id].clone(),
                ]
            });
            rows.collect::<Vec<_>>().into_iter()
        };
        let exposure = Exposure::of(model);
        let exposure = exposure.as_ref();
        if let Some(exposure) = exposure {
            self.trust(model, exposure);
        }
        for web in &model.webs {
            self.web(model, web, &|id| {
                exposure.is_some_and(|exposure| exposure.reaches_in_handoffs(id))
            });
            self.table("", MEMBER_COLUMNS, members(&web.members));
        }
        let (mut budget, drawn_in) = (Budget::new(model), large_handoffs(model));
        for (index, workflow) in model.workflows.iter().enumerate() {
            let is_exposed = |id| exposure.is_some_and(|exposure| exposure.reaches_in(index, id));
            let elsewhere = workflow.members.first().and_then(|entry| drawn_in[*entry]);
            let elsewhere = elsewhere.filter(|drawing| match drawing {
                Drawing::Handoff(larger) if std::ptr::eq(*larger, workflow) => false,
                _ => is_large_handoff(workflow),
            });
            self.workflow(model, workflow, &mut budget, elsewhere, &is_exposed);
            if elsewhere.is_none() {
                self.table("", MEMBER_COLUMNS, members(&workflow.members));
            }
        }
        let agents = model.agents().map(|(id, ty, agent)| {
            [
                code(&ty.name.text),
                plain(&ty.description),
                tools[id].clone(),
                settings(ty, agent),
            ]
        });
        self.table(
            "Agents",
            ["Agent", "Description", "Tools", "Settings"],
            agents,
        );

        let steps = model.types.iter().filter_map(|ty| {
            let output = ty.output.as_deref().map_or_else(|| "text".to_owned(), code);
            Some([code(&ty.name.text), takes(model, ty.step.as_ref()?), output])
        });
        self.table("Steps", ["Step", "Takes", "Output"], steps);

        let functions = model.functions_of(FunctionKind::Agent).map(|function| {
            let groups = function.groups.iter().map(|group| code(&group.text));
            [
                signature(function),
                plain(&function.description),
                list(groups),
                approval(function),
            ]
        });
        self.table(
            "Functions",
            ["Function", "Description", "Groups", "Approval"],
            functions,
        );

        let mut plugins: BTreeMap<_, Vec<_>> = BTreeMap::new();
        model
            .functions_of(FunctionKind::Kernel)
            .for_each(|f| plugins.entry(&f.plugin).or_default().push(f));
        let plugins = plugins.into_iter().map(|(plugin, functions)| {
            let instance = if functions.iter().any(|function| function.takes_self) {
                "provided, or its default"
            } else {
                "none"
            };
            [
                code(plugin),
                list(functions.into_iter().map(signature)),
                instance.to_owned(),
            ]
        });
        self.table(
            "Kernel plugins",
            ["Plugin", "Functions", "Instance"],
            plugins,
        );
    }

    fn trust(&mut self, model: &Model, exposure: &Exposure<'_>) {
        self.heading("Untrusted text");
        self.paragraph(
            "This holds for one run in a fresh session. At run time, the gate holds every call of an exposed agent \
             that is not harmless. In the diagrams, what untrusted text can reach has a red border.",
        );
        self.table(
            "",
            ["Declaration", "Kind", "Labels"],
            trust::labelled(model),
        );
        self.table(
            "",
            ["Exposed agent", "Shortest path"],
            trust::exposed(model, exposure),
        );
        self.table(
            "",
            ["Function", "Guard", "Shortest path"],
            trust::guarded(model, exposure),
        );
        self.table(
            "",
            ["Agent", "Left to the gate, since the build cannot see it"],
            trust::unseen(model, exposure),
        );
    }

    fn web(&mut self, model: &Model, web: &Web, is_exposed: &dyn Fn(TypeId) -> bool) {
        self.heading(&format!("Handoffs around {}", web_name(model, web)));
        self.paragraph(&format!(
            "```mermaid\n{}```",
            mermaid::web(model, web, is_exposed)
        ));
        let stops = web.stops(model).map(|(ty, stop)| {
            let workflow = stop.workflow.as_ref().map(|name| code(&name.text));
            let workflow = workflow.unwrap_or_else(|| "each that it is in".to_owned());
            [condition(stop), code(&ty.name.text), workflow]
        });
        self.table("", ["Stop condition", "Declared by", "Workflow"], stops);
    }

    fn workflow(
        &mut self,
        model: &Model,
        workflow: &Workflow,
        budget: &mut Budget<'_>,
        elsewhere: Option<Drawing<'_>>,
        is_exposed: &dyn Fn(TypeId) -> bool,
    ) {
        let (title, end) = match workflow.kind {
            WorkflowKind::Handoff => ("Handoff from", "a reply without a handoff".to_owned()),
            WorkflowKind::GroupChat => ("Group chat", format!("the last of {CHAT_TURNS} turns")),
            WorkflowKind::Sequence => ("Sequence", "the last member's output".to_owned()),
            WorkflowKind::Graph => ("Graph", "the output of every leaf that runs".to_owned()),
        };
        self.heading(&format!("{title} {}", code(&workflow.name.text)));
        self.paragraph(&match elsewhere {
            Some(Drawing::Web(web)) => format!(
                "Its agents are drawn under the handoffs around {}.",
                web_name(model, web)
            ),
            Some(Drawing::Handoff(larger)) => format!(
                "Its agents are drawn under the handoff from {}.",
                code(&larger.name.text)
            ),
            None => format!(
                "```mermaid\n{}```",
                mermaid::diagram(model, workflow, is_exposed)
            ),
        });
        let stops = workflow.stops(model).map(|(ty, stop)| {
            format!(
                "; or on {}, declared by {}",
                condition(stop),
                code(&ty.name.text)
            )
        });
        let stops = match workflow.web {
            Some(_) => "; or on a condition, listed there, of an agent that it reaches".to_owned(),
            None => stops.collect(),
        };
        self.paragraph(&format!(
            "- Method: `create_{}_workflow()`\n- Stops on {end}{}\n- Most model calls in one run: {}",
            workflow.stem,
            stops,
            bound(budget.of(workflow)),
        ));
    }
}

/// Where the agents of a large handoff are drawn.
#[derive(Clone, Copy)]
enum Drawing<'m> {
    Web(&'m Web),
    Handoff(&'m Workflow),
}

fn web_name(model: &Model, web: &Web) -> String {
    code(&model.types[web.members[0]].name.text)
}

fn is_large_handoff(workflow: &Workflow) -> bool {
    workflow.web.is_some()
        || workflow.kind == WorkflowKind::Handoff && workflow.members.len() > MAX_LISTED
}

/// For each type, the one diagram that shows it: its web, or else the largest large handoff that it
/// is in. Each agent with a handoff starts a workflow, so a diagram for each would make the page
/// grow with the square of their number.
fn large_handoffs(model: &Model) -> Vec<Option<Drawing<'_>>> {
    let mut large: Vec<_> = model
        .workflows
        .iter()
        .filter(|w| is_large_handoff(w))
        .collect();
    large.sort_by_key(|workflow| std::cmp::Reverse(workflow.members.len()));
    let mut drawn_in = vec![None; model.types.len()];
    for web in &model.webs {
        for id in &web.members {
            drawn_in[*id] = Some(Drawing::Web(web));
        }
    }
    for workflow in large {
        if drawn_in[workflow.members[0]].is_none() {
            for id in &workflow.members {
                drawn_in[*id].get_or_insert(Drawing::Handoff(workflow));
            }
        }
    }
    drawn_in
}
