//! One run for each topology, with parallel tools and an approval. `version-1.db` holds them too.

use foundry_runtime::topology::{Join, TopologyKind};
use foundry_runtime::{AgentOptions, Edge, Node, Reducer, Runner, Workflow};

use super::witness::Witness;

pub(super) fn runner(kind: TopologyKind, witness: &Witness) -> Runner {
    let create = |options| witness.agent(options);
    let plain = |name| create(AgentOptions::new(name));
    let looking = |name| AgentOptions::new(name).tool(witness.tool("look"));
    let clerk = create(looking("clerk").tool(witness.tool("refund").requires_approval()));
    let first = create(looking("first"));
    let workflow = match kind {
        TopologyKind::Agent => return create(looking("top").tool(clerk.as_tool())).into(),
        TopologyKind::Handoff => Workflow::handoff(&first)
            .edge(&first, &clerk)
            .edge(&clerk, &plain("last"))
            .build(),
        TopologyKind::GroupChat => {
            Workflow::group_chat("chat", [first, clerk]).map(|chat| chat.max_iterations(3))
        }
        TopologyKind::Sequence => {
            let members: [Node; 3] = [first.into(), clerk.into(), witness.step().into()];
            Workflow::sequence("line", members)
        }
        _ => {
            let mut graph = Workflow::graph("graph", plain("start"))
                .node(first)
                .node(clerk)
                .node(witness.step())
                .node(Reducer::new("merge", |outputs| outputs.join("|")))
                .node(plain("fast"))
                .node(plain("never"))
                .node(plain("last"))
                .join("last", Join::WaitAny);
            for (from, branches, to) in [
                ("start", &["first", "clerk", "step"][..], "merge"),
                ("merge", &["fast", "never"], "last"),
            ] {
                for &branch in branches {
                    graph = graph
                        .edge(Edge::new(from, branch))
                        .edge(Edge::new(branch, to));
                }
            }
            graph.build()
        }
    };
    workflow.unwrap().into()
}
