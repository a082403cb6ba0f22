//! Coverage as a Mermaid flowchart.

use foundry_runtime::topology::NodeKind;

use super::Coverage;
use crate::text::printable;

const UNREACHED: &str = "stroke:#d1242f,stroke-width:2px,stroke-dasharray:5 4";

impl Coverage {
    /// The topology as a Mermaid flowchart, with what no case reached dashed in red.
    pub fn to_mermaid(&self) -> String {
        let mut lines = vec!["flowchart TB".to_owned()];
        // Each with whether it was reached. Mermaid styles links by their place in the text.
        let mut links = Vec::new();
        let class = |id| if self.has(id) { "" } else { ":::unreached" };
        for (index, diagram) in self.diagrams.iter().enumerate() {
            lines.push(format!("  subgraph w{index}[{}]", label(&diagram.title())));
            for member in &diagram.members {
                let (id, name) = (member.id, label(&member.name));
                lines.push(match member.kind {
                    NodeKind::Agent => format!("    n{id}({name}){}", class(id)),
                    _ => format!("    n{id}[{name}]{}", class(id)),
                });
                for (tool, name) in &member.tools {
                    lines.push(format!(
                        "    n{id}t{tool}([{}]){}",
                        label(name),
                        class(*tool)
                    ));
                    links.push((format!("n{id} --- n{id}t{tool}"), self.has(*tool)));
                }
                for link in &member.edges {
                    let text = link.label.as_ref().map(|text| format!("|{}|", label(text)));
                    let (text, target) =
                        (text.unwrap_or_default(), diagram.members[link.target].id);
                    links.push((format!("n{id} -->{text} n{target}"), self.has(link.id)));
                }
                for &nested in &member.nested {
                    let entry = self.diagrams[nested].members[0].id;
                    links.push((format!("n{id} -.->|runs| n{entry}"), self.has(entry)));
                }
            }
            lines.push("  end".to_owned());
        }
        lines.extend(links.iter().map(|(link, _)| format!("  {link}")));
        lines.push(format!("  classDef unreached {UNREACHED}"));
        let unreached = links
            .iter()
            .enumerate()
            .filter(|(_, (_, is_reached))| !is_reached);
        let unreached: Vec<_> = unreached.map(|(place, _)| place.to_string()).collect();
        if !unreached.is_empty() {
            lines.push(format!("  linkStyle {} {UNREACHED}", unreached.join(",")));
        }
        lines.join("\n") + "\n"
    }
}

/// Writes as an entity whatever Mermaid, its Markdown or its HTML could take for syntax.
fn label(text: &str) -> String {
    let mut label = String::from('"');
    for character in printable(text).chars() {
        let after_word = label.ends_with(char::is_alphabetic);
        // Mermaid takes any line with `direction TB` in it for a statement.
        let joins = after_word && matches!(character, ' ' | '_') && !label.ends_with("direction");
        match character.is_alphanumeric() || joins {
            true => label.push(character),
            false => label.push_str(&format!("#{};", u32::from(character))),
        }
    }
    label + if text.is_empty() { "#32;\"" } else { "\"" }
}
