"""Prints LangGraph's CPU microseconds for each no-op step of a graph: a node, a loop's pass or a list's item.

Usage: langgraph_nodes.py chain|fan-out|checkpointed|loop|list STEPS
"""

import operator
import sys
import time
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

ROUNDS = 5
NODES_PER_ROUND = 1000


class State(TypedDict):
    steps: Annotated[int, operator.add]


def step(state: State) -> State:
    return {"steps": 1}


def build_loop(passes: int):
    graph = StateGraph(State).add_node("again", step).add_edge(START, "again")
    graph.add_conditional_edges("again", lambda state: "again" if state["steps"] < passes else END)
    return graph.compile()


def build_list(steps: int):
    graph = StateGraph(State).add_node("source", step).add_node("item", step).add_node("gather", step)
    graph.add_conditional_edges("source", lambda _: [Send("item", {"steps": item}) for item in range(2, steps)])
    return graph.add_edge(START, "source").add_edge("item", "gather").add_edge("gather", END).compile()


def build(shape: str, nodes: int):
    if shape == "loop":
        return build_loop(nodes)
    if shape == "list":
        return build_list(nodes)
    graph = StateGraph(State)
    names = [f"n{index}" for index in range(nodes)]
    for name in names:
        graph.add_node(name, step)
    if shape == "fan-out":
        source, *branches, join = names
        for branch in branches:
            graph.add_edge(source, branch)
        graph.add_edge(branches, join)
    else:
        for earlier, later in zip(names, names[1:]):
            graph.add_edge(earlier, later)
    graph.add_edge(START, names[0])
    graph.add_edge(names[-1], END)
    return graph.compile(checkpointer=InMemorySaver() if shape == "checkpointed" else None)


def main() -> None:
    shape, nodes = sys.argv[1], int(sys.argv[2])
    graph = build(shape, nodes)
    runs = max(1, NODES_PER_ROUND // nodes)
    costs = []
    for round_number in range(ROUNDS):
        started = time.process_time()
        for run in range(runs):
            config = {"recursion_limit": nodes + 1, "configurable": {"thread_id": f"{round_number}-{run}"}}
            assert graph.invoke({"steps": 0}, config)["steps"] == nodes
        costs.append((time.process_time() - started) / runs / nodes)
    print(min(costs) * 1e6)


if __name__ == "__main__":
    main()
