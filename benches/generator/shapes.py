"""Writes packages whose wiring invites work that grows with the square of the number of agents."""

SIZES = (20, 200, 2000)


def agent(number, *marks):
    return "".join(f"#[{mark}]\n" for mark in ("foundry_agent", *marks)) + f"struct Agent{number};\n"


def to(number):
    return f"agent_handoffs_to(Agent{number})"


def hub(count):
    """Every agent hands back to the hub, so each starts a workflow that holds them all."""
    stop = 'workflow_run_termination_condition(KeywordTerminationCondition::new("DONE"), workflow = "Agent0")'
    spokes = range(1, count)
    return agent(0, "foundry_allow(FDRYMAF004)", *map(to, spokes)) + "".join(agent(n, to(0), stop) for n in spokes)


def funnel(count):
    """Half of the agents form a chain, and each of the others hands off to its head."""
    head = count // 2
    return "".join(agent(n, to(max(head, n + 1))) for n in range(count - 1)) + agent(count - 1)


def misspelt(count):
    """Every handoff names an agent that is one slip away from a real one."""
    return "".join(agent(n, f"agent_handoffs_to(Agnet{(n + 1) % count})") for n in range(count))


def exposed(count):
    """Untrusted text runs down a graph of small loops, in which every agent has a guarded function."""
    source = ""
    for n in range(count):
        marks = [f'agent_graph_edge("g", Agent{n + 1})'] if n + 1 < count else []
        marks += [f'agent_graph_edge("g", Agent{n - 1}, repeat = 1)'] if n % 2 else []
        marks += [f'agent_graph_node("g", sees = [Agent{n - 1}])' if n else 'agent_graph_entry("g")']
        settings = f"foundry_agent(functions = [act{n}], untrusted_input = {str(n == 0).lower()})"
        source += agent(n, *marks).replace("foundry_agent", settings)
        source += f"/// Acts.\n#[agent_function(requires_approval)]\nfn act{n}() {{}}\n"
    return source


SHAPES = {
    "hub that is handed back to": hub,
    "entries into one chain": funnel,
    "misspelt targets": misspelt,
    "exposed chain of loops": exposed,
}


def write(scratch, source, count):
    root = scratch / f"{source.__name__}-{count}"
    (root / "src").mkdir(parents=True)
    (root / "Cargo.toml").write_text('[package]\nname = "shape"\n')
    (root / "src" / "lib.rs").write_text(source(count))
    return root
