use std::collections::BTreeMap;
use std::sync::Arc;

use crate::machine::{Join, NodeKind, NodeShape, Routing, Shape, TopologyKind};
use crate::session::TaskOutput;
use crate::tool::ToolContext;
use crate::workflow::{Inputs, RunInput};

/// What a step would be given: the run's `input`, and `outputs` by their sources' published names.
///
/// ```
/// # use foundry_runtime::{ToolContext, testing::step_inputs};
/// let inputs = step_inputs("Write a haiku.", [("writer", "Old pond")], ToolContext::new());
/// assert_eq!(inputs.get("writer"), Some("Old pond"));
/// ```
pub fn step_inputs<'a>(
    input: &str,
    outputs: impl IntoIterator<Item = (&'a str, &'a str)>,
    context: ToolContext,
) -> Inputs {
    let outputs: BTreeMap<_, _> = outputs.into_iter().collect();
    let node = |name: &&str| NodeShape {
        name: (*name).to_owned(),
        kind: NodeKind::Step,
        join: Join::default(),
        routing: Routing::default(),
        edges: Vec::new(),
    };
    let shape = Shape {
        kind: TopologyKind::Graph,
        name: String::new(),
        nodes: outputs.keys().map(node).collect(),
        limit: 0,
        max_concurrency: 1,
        share_tool_results: false,
    };
    let output = |text: &str| TaskOutput::new(text.into(), false);
    Inputs {
        input: Arc::new(RunInput::new(vec![input.into()])),
        shape: Arc::new(shape),
        outputs: outputs.into_values().map(output).enumerate().collect(),
        reads: Vec::new(),
        item: None,
        context,
    }
}
