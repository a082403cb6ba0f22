//! Prints the CPU microseconds for each no-op step of a graph: a node, a loop's pass or a list's item.
//!
//! Usage: `nodes chain|fan-out|checkpointed|loop|list STEPS`

use bench_foundry::Error;
use foundry_runtime::{Edge, Sessions, Step, Workflow};
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 5;
const NODES_PER_ROUND: usize = 20_000;

fn cpu_microseconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

fn build(shape: &str, nodes: usize) -> Result<Workflow, Error> {
    let name = |index| format!("n{index}");
    let step = |index| Step::new(name(index), |_| async { Ok(1) });
    let mut graph = Workflow::graph("bench", step(0));
    if shape == "loop" {
        let again = Edge::new(name(0), name(0)).repeat(u32::try_from(nodes - 1)?);
        return Ok(graph.edge(again).build()?);
    }
    if shape == "list" {
        // The source, and the gathering of the items' outputs, are the other two stages.
        let each = Edge::new(name(0), name(1)).each(move |_: &u32| Vec::from_iter(2..nodes));
        return Ok(graph.node(step(1)).edge(each.max_items(nodes)).build()?);
    }
    for index in 1..nodes {
        graph = graph.node(step(index));
        if shape != "fan-out" {
            graph = graph.edge(Edge::new(name(index - 1), name(index)));
        } else if index < nodes - 1 {
            graph = graph.edge(Edge::new(name(0), name(index)));
            graph = graph.edge(Edge::new(name(index), name(nodes - 1)));
        }
    }
    Ok(graph.build()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [shape, nodes] = &arguments[..] else {
        return Err("give a shape and STEPS".into());
    };
    let nodes = nodes.parse()?;
    let (graph, sessions) = (build(shape, nodes)?, Sessions::in_memory());
    let runs = NODES_PER_ROUND / nodes;
    let mut best = f64::MAX;
    for round in 0..ROUNDS {
        let started = cpu_microseconds();
        for number in 0..runs {
            let mut run = graph.run("go");
            if shape == "checkpointed" {
                run = run.session(&sessions.open("bench", format!("{round}-{number}"))?);
            }
            assert_eq!(run.await?.stages().len(), nodes);
        }
        best = best.min((cpu_microseconds() - started) / (runs * nodes) as f64);
    }
    println!("{best}");
    Ok(())
}
