//! Which of a server's tools an agent gets, and what a model is told about them.

use std::collections::HashSet;

use foundry_runtime::ToolSpec;
use rmcp::model::Tool;
use serde_json::json;

use super::names;
use crate::Error;

#[derive(Debug, Default)]
pub(super) struct Selection {
    pub(super) only: Option<Vec<String>>,
    pub(super) except: Vec<String>,
    pub(super) guarded: Vec<String>,
    /// If set, every other tool requires approval.
    pub(super) unguarded: Option<Vec<String>>,
    pub(super) untrusted: Labelled,
    pub(super) harmless: Labelled,
    pub(super) prefix: String,
}

/// The tools that have a label. A server's annotations give none: they are its own claims.
#[derive(Debug, Default)]
pub(super) struct Labelled {
    pub(super) all: bool,
    pub(super) named: Vec<String>,
}

impl Labelled {
    fn has(&self, tool: &Tool) -> bool {
        self.all || has(&self.named, tool)
    }
}

impl Selection {
    pub(super) fn choose<'a>(
        &self,
        listed: &'a [Tool],
    ) -> Result<Vec<(&'a Tool, ToolSpec)>, Error> {
        // A list that changes between two pages can repeat a tool.
        let mut seen = HashSet::new();
        let mut tools: Vec<_> = listed.iter().filter(|t| seen.insert(&t.name)).collect();

        let known: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        let optional = self.only.iter().chain(&self.unguarded).flatten();
        Error::check_names(optional.chain(&self.except).chain(&self.guarded), &known)?;
        Error::check_names(
            self.untrusted.named.iter().chain(&self.harmless.named),
            &known,
        )?;

        tools.retain(|tool| {
            self.only.as_ref().is_none_or(|only| has(only, tool)) && !has(&self.except, tool)
        });
        let wanted = tools.iter().map(|t| format!("{}{}", self.prefix, t.name));
        let names = names::acceptable(&wanted.collect::<Vec<_>>())?;
        let named = tools.into_iter().zip(names);
        Ok(named.map(|(t, name)| (t, self.spec(t, name))).collect())
    }

    fn spec(&self, tool: &Tool, name: String) -> ToolSpec {
        let mut parameters = (*tool.input_schema).clone();
        parameters.retain(|keyword, _| keyword != "$schema");
        // MCP lets a tool without parameters leave these out, and providers do not.
        parameters.entry("type").or_insert(json!("object"));
        parameters.entry("properties").or_insert(json!({}));

        let description = tool.description.as_deref().or(tool.title.as_deref());
        let mut spec = ToolSpec::new(name, description.unwrap_or_default(), parameters.into());
        spec.requires_approval =
            has(&self.guarded, tool) || self.unguarded.as_ref().is_some_and(|u| !has(u, tool));
        if self.untrusted.has(tool) {
            spec = spec.untrusted();
        }
        if self.harmless.has(tool) {
            spec = spec.harmless();
        }
        spec
    }
}

fn has(names: &[String], tool: &Tool) -> bool {
    names.iter().any(|name| *name == tool.name)
}
