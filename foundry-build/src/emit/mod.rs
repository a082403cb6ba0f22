//! Stage four: from models to text.

mod budget;
pub(crate) mod code;
mod declarations;
mod flows;
pub(crate) mod json;
mod markdown;
pub(crate) mod markers;
mod mermaid;
mod mermaid_text;
pub(crate) mod page;
mod phrases;
mod trust;
mod wrappers;

use crate::analysis::Analysis;

/// The file that consumers include.
pub(crate) const ENTRY: &str = "foundry.rs";
pub(crate) const PAGE: &str = "AgentTopologyGraph.md";

pub(crate) struct Output<'a> {
    pub(crate) package: &'a str,
    /// The path of the runtime crate, without leading colons.
    pub(crate) runtime: &'a str,
    pub(crate) analyses: &'a [Analysis],
    /// The targets that get a registry, with its file. If there is one, its file is [`ENTRY`].
    pub(crate) registries: Vec<(String, &'a Analysis)>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(package: &'a str, runtime: &'a str, analyses: &'a [Analysis]) -> Self {
        let mut chosen: Vec<_> = analyses
            .iter()
            .filter(|analysis| analysis.has_registry)
            .collect();
        // The `include!` can hide in another crate's macro.
        if chosen.is_empty() {
            chosen.extend(analyses);
        }
        let file = |analysis: &Analysis| match chosen.len() {
            1 => ENTRY.to_owned(),
            _ => format!(
                "foundry-{}-{}.rs",
                analysis.target.kind.name(),
                analysis.target.name
            ),
        };
        let registries = chosen
            .iter()
            .map(|analysis| (file(analysis), *analysis))
            .collect();
        Self {
            package,
            runtime,
            analyses,
            registries,
        }
    }

    fn runtime_path(&self) -> String {
        let is_local = self.runtime == "crate" || self.runtime.starts_with("crate::");
        format!("{}{}", if is_local { "" } else { "::" }, self.runtime)
    }
}
