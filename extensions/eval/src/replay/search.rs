//! How a recorded client searches the web, which decides what its agents' requests hold.

use foundry_runtime::{ToolSpec, WebSearch};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Search {
    Hosted,
    Tool(Box<SearchSpec>),
}

/// A spec, with the marks that its serde form leaves out and that change what a run does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SearchSpec {
    spec: ToolSpec,
    untrusted: bool,
    harmless: bool,
}

impl Search {
    pub(super) fn of(search: &WebSearch) -> Option<Self> {
        match search {
            WebSearch::Hosted => Some(Self::Hosted),
            WebSearch::Tool(tool) => Some(Self::Tool(Box::new(SearchSpec {
                spec: tool.spec().clone(),
                untrusted: tool.spec().is_untrusted(),
                harmless: tool.spec().is_harmless(),
            }))),
            _ => None,
        }
    }
}

impl SearchSpec {
    pub(super) fn spec(&self) -> ToolSpec {
        let spec = self.spec.clone();
        let spec = if self.untrusted {
            spec.untrusted()
        } else {
            spec
        };
        if self.harmless { spec.harmless() } else { spec }
    }
}
