"""Writes the package that the benchmark scans: at scale 1, 100,000 lines in 400 files."""

from pathlib import Path

LINES = 250
AREAS = 20
FILES_IN_AREA = 20

HEADER = """\
//! Keeps the records of one part of the shop.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::sync::Arc;

"""

ORDINARY = """\
/// A record, with the totals that reports need.
#[derive(Clone, Debug, Default)]
pub struct Record@ {
    pub name: String,
    totals: BTreeMap<String, u64>,
}

impl Record@ {
    /// Adds the lines that parse, and tells how many did.
    pub fn absorb(&mut self, text: &str) -> Result<usize, String> {
        let mut count = 0;
        for line in text.lines().filter(|line| !line.is_empty()) {
            // A line without a separator is a heading.
            let Some((key, value)) = line.split_once('=') else {
                continue;
            };
            match value.trim().parse::<u64>() {
                Ok(amount) => {
                    *self.totals.entry(key.to_owned()).or_default() += amount;
                    count += 1;
                }
                Err(error) => return Err(format!("bad amount in {key}: {error}")),
            }
        }
        Ok(count)
    }
}

"""

TESTS = """\
#[cfg(test)]
mod tests {
    #[test]
    fn starts_empty() {
        assert!(super::Record0::default().name.is_empty());
    }
}
"""

TOOL = """\
    /// Looks up the entries of one account.
    #[agent_function(name = "lookup_{area}_{index}", {label})]
    pub async fn lookup_{index}(
        &self,
        /// The account to look in.
        account: &str,
        /// The most entries to return.
        #[param(default = 10)]
        limit: u32,
    ) -> Result<Vec<String>, ToolError> {{
        Ok(vec![format!("{{account}}: {{limit}}")])
    }}

"""
LABELS = ["untrusted, harmless", "harmless", "harmless", "requires_approval", "requires_approval = if_untrusted"]


def declarations(area):
    """Five tools and an agent. Each five agents form a handoff, a graph, a chat and a sequence."""
    team, seat = divmod(area, 5)
    tools = "".join(TOOL.format(area=area, index=index, label=label) for index, label in enumerate(LABELS))
    others = [f"crate::area{team * 5 + other}::agent::Agent{team * 5 + other}" for other in range(5)]
    marks = [
        f'agent_group_chat_member("chat-{team}", order = {seat})',
        f'agent_sequence_member("line-{team}", order = {seat})',
    ]
    if seat == 0:
        marks += [f'agent_graph_entry("graph-{team}")']
        marks += [f'agent_handoffs_to({other}, when = "It is their turn")' for other in others[1:]]
        marks += [f'agent_graph_edge("graph-{team}", {other})' for other in others[1:4]]
    elif seat < 4:
        marks += [f'agent_graph_edge("graph-{team}", {others[4]})']
    else:
        marks += ['agent_termination_condition(KeywordTerminationCondition::new("DONE"))']
    return (
        "use foundry_runtime::prelude::*;\n\n#[derive(Default)]\npub struct Tools;\n\n"
        f"impl Tools {{\n{tools}}}\n\n/// Looks after one area.\n"
        '#[foundry_agent(instructions = "Use your tools.", function_types = [Tools])]\n'
        + "".join(f"#[{mark}]\n" for mark in marks)
        + f"pub struct Agent{area};\n\n"
    )


def source(start=""):
    text = HEADER + start
    room = lambda: LINES - text.count("\n") - TESTS.count("\n")
    record = 0
    while room() >= ORDINARY.count("\n") or record == 0:
        text += ORDINARY.replace("@", str(record))
        record += 1
    return text + "".join(f"pub const LIMIT_{n}: usize = {n} * 1024;\n" for n in range(room())) + TESTS


def write(root: Path, scale: int):
    areas = AREAS * scale
    registry = 'mod generated {\n    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));\n}\n'
    files = {
        "Cargo.toml": '[package]\nname = "shop"\n\n[dependencies]\nfoundry-runtime = "0.1"\n',
        "src/lib.rs": source("".join(f"pub mod area{area};\n" for area in range(areas)) + registry),
    }
    for area in range(areas):
        # The first area is one file short, to make room for the root.
        parts = [f"part{index}" for index in range(FILES_IN_AREA - 2 - (area == 0))]
        files[f"src/area{area}/mod.rs"] = source("".join(f"pub mod {name};\n" for name in ["agent", *parts]))
        files[f"src/area{area}/agent.rs"] = source(declarations(area))
        files.update({f"src/area{area}/{name}.rs": source() for name in parts})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    del files["Cargo.toml"]
    return len(files), sum(text.count("\n") for text in files.values())
