//! A [`Wiring`] as declarations. They are scanned, and never compiled.

use crate::wiring::{ROUTINGS, Wiring, Words};

impl Wiring<'_> {
    pub(crate) fn source(&self) -> String {
        let mut source = String::from("use foundry_runtime::{flow::*, prelude::*};\n");
        for (index, (name, words)) in self.members.iter().enumerate() {
            let mut marks = vec![self.role(name, words)];
            marks.extend(self.place(index, words));
            let edges = self.edges.iter().filter(|(from, ..)| from == name);
            marks.extend(edges.map(|(_, to, words)| self.edge_mark(to, words)));
            marks.extend(
                words
                    .has("stops")
                    .then(|| "workflow_run_termination_condition(stop())".to_owned()),
            );
            source += &format!(
                "#[{}]\nstruct {name};\nimpl {name} {{ fn run(&self, {}) {{}} \
                 fn reduce(_: &[String]) -> String {{}} fn test(_: &str) -> bool {{}} \
                 fn list(_: &str) -> Vec<u8> {{}} }}\n",
                marks.join("]\n#["),
                self.parameters(name, words),
            );
        }
        if self.members.iter().any(|(_, words)| words.has("nested")) {
            for order in 0..2 {
                let marks = format!(
                    "#[foundry_agent] #[agent_sequence_member(\"inner\", order = {order})]"
                );
                source += &format!("{marks} struct Inner{order};\n");
            }
        }
        source
    }

    fn role(&self, name: &str, words: &Words<'_>) -> String {
        let mut arguments = format!("name = {:?}", words.value("name").unwrap_or(name));
        for word in words.all() {
            arguments += &match word {
                "typed" => ", output = u8".to_owned(),
                "quarantine" => ", quarantine, output = bool".to_owned(),
                "untrusted" | "untrusted_input" => format!(", {word}"),
                _ => continue,
            };
        }
        if words.has("step") {
            format!("foundry_step({arguments})")
        } else if let Some(inner) = words
            .value("nested")
            .or(words.has("nested").then_some("inner"))
        {
            format!("foundry_workflow({inner:?}, {arguments})")
        } else if words.has("reducer") {
            format!("agent_graph_reducer({:?})", self.name)
        } else {
            let tools = [("acts", "act,"), ("fetches", "fetch,")].into_iter();
            let tools: String = tools
                .filter_map(|(word, tool)| words.has(word).then_some(tool))
                .collect();
            let delegates = words.value("delegates").unwrap_or_default();
            format!("foundry_agent({arguments}, functions = [{tools}], delegates = [{delegates}])")
        }
    }

    /// Each read has a line of its own, by which a test can tell whose finding it has.
    fn parameters(&self, step: &str, words: &Words<'_>) -> String {
        let reads = words.list("reads").map(|node| {
            let is_list = self
                .edges
                .iter()
                .any(|(_, to, words)| *to == node && words.has("each"));
            let (open, close) = if is_list { ("Vec<", ">") } else { ("", "") };
            format!("\n_: {open}OutputOf<{node}>{close}, // {step} reads {node}\n")
        });
        reads
            .chain(words.has("inputs").then(|| "_: &Inputs".to_owned()))
            .collect()
    }

    fn place(&self, index: usize, words: &Words<'_>) -> Vec<String> {
        let (name, mut settings) = (self.name, String::new());
        for (word, _) in ROUTINGS.iter().filter(|(word, _)| words.has(word)) {
            settings += &format!(", routing = {word}");
        }
        if words.has("wait_any") {
            settings += ", join = wait_any";
        }
        if let Some(sees) = words.value("sees") {
            settings += &format!(", sees = [{sees}]");
        }
        let entry = (index == 0).then(|| format!("agent_graph_entry({name:?})"));
        match self.kind {
            "graph" => entry
                .into_iter()
                .chain([format!("agent_graph_node({name:?}{settings})")])
                .collect(),
            "sequence" => vec![format!(
                "agent_sequence_member({name:?}, order = {index}{settings})"
            )],
            "chat" => vec![format!(
                "agent_group_chat_member({name:?}, order = {index})"
            )],
            _ => Vec::new(),
        }
    }

    fn edge_mark(&self, to: &str, words: &Words<'_>) -> String {
        if self.kind == "handoff" {
            return format!("agent_handoffs_to({to})");
        }
        let arguments = words.all().map(|word| match word {
            "if" => ", condition = test".to_owned(),
            "each" => ", each = list".to_owned(),
            "when" => ", when = \"x\"".to_owned(),
            "optional" => ", required = false".to_owned(),
            word => format!(", {word}"),
        });
        format!(
            "agent_graph_edge({:?}, {to}{})",
            self.name,
            arguments.collect::<String>()
        )
    }
}
