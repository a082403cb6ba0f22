"""Measures the runtime beside a bare HTTP loop, rig and LangGraph. Linux only.

Usage: run.py [overhead] [tokens] [nodes] [memory] [build]. Every figure is CPU time or bytes, never wall time.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROGRAMS = HERE / "target" / "release"
TOOLS = Path(os.environ.get("TOOLS", Path.home() / ".cache" / "foundry-rs"))
LANGGRAPH = "1.3.6"
ROUNDS = 15
BUILD_ROUNDS = 3


def output(*command, cwd=HERE, **variables) -> str:
    environment = {**os.environ, **variables}
    return subprocess.run(
        [str(word) for word in command], cwd=cwd, env=environment, check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def cpu_seconds(*command, **options) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output(*command, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compile_programs(*packages: str) -> None:
    # One at a time, so that no package gets the features that another asks for.
    for package in packages:
        output("cargo", "build", "--quiet", "--release", "-p", f"bench-{package}", "--target-dir", PROGRAMS.parent)


def verdict(target: str, is_met: bool) -> str:
    return f"[{target}: {'met' if is_met else 'MISSED'}]"


def compare_clients(small: tuple, large: tuple, count: int, target: float | None) -> None:
    """Prints each client's CPU for one of the `count` things that the `large` arguments add to the `small`."""
    compile_programs("server", "bare", "foundry", "rig")
    programs = {"bare loop": "bench-bare", "Foundry": "overhead", "rig": "bench-rig"}
    costs = {name: [] for name in programs}
    with subprocess.Popen([PROGRAMS / "bench-server"], text=True, stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{server.stdout.readline().strip()}/v1"
            variables = dict(OPENAI_BASE_URL=url, OPENAI_MODEL="bench", OPENAI_API_KEY="made-up", NO_PROXY="*")
            for _ in range(ROUNDS):
                for name, program in programs.items():
                    less, more = (cpu_seconds(PROGRAMS / program, *words, **variables) for words in (small, large))
                    costs[name].append((more - less) / count * 1e6)
        finally:
            server.kill()
    for name, samples in costs.items():
        cost = statistics.median(samples)
        ratio = cost / statistics.median(costs["bare loop"])
        note = verdict(f"at most {target}", ratio <= target) if target and name == "Foundry" else ""
        print(f"  {name:10} {cost:7.2f} µs ({min(samples):.2f} to {max(samples):.2f})  {ratio:.2f} × bare {note}")


def overhead() -> None:
    """Client CPU for one agent run with one tool round."""
    compare_clients((1,), (3001,), 3000, target=1.15)


def tokens() -> None:
    """Client CPU for each streamed token."""
    compare_clients((100, 1), (100, 1001), 100_000, target=None)


def langgraph_python() -> Path:
    home = TOOLS / f"langgraph-{LANGGRAPH}"
    if not (home / "installed").exists():
        output(sys.executable, "-m", "venv", home)
        output(home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", f"langgraph=={LANGGRAPH}")
        (home / "installed").touch()
    return home / "bin/python"


def least(commands: list[tuple]) -> list[float]:
    # In turns, so that a busy moment on the machine falls on all of them.
    turns = [[float(output(*command, LANGSMITH_TRACING="false")) for command in commands] for _ in range(ROUNDS)]
    return [min(figures) for figures in zip(*turns)]


def nodes() -> None:
    """CPU for each no-op step of a graph: a node, a loop's pass or a list's item."""
    compile_programs("foundry")
    python = langgraph_python()
    for shape in ["chain", "fan-out", "checkpointed"]:
        commands = [
            (PROGRAMS / "nodes", shape, 100),
            (PROGRAMS / "nodes", shape, 1000),
            (python, "langgraph_nodes.py", shape, 100),
        ]
        ours, large, theirs = least(commands)
        print(
            f"  {shape:12} Foundry {ours:.2f} µs, LangGraph {theirs:.0f} µs: {theirs / ours:.0f} × less",
            verdict("at least 100", theirs / ours >= 100),
            f"at 1,000 nodes {large:.2f} µs",
            verdict("at most 1.5 ×", large <= 1.5 * ours),
        )
    for shape in ["loop", "list"]:
        commands = [(PROGRAMS / "nodes", kind, steps) for kind in (shape, "chain") for steps in (100, 10_000)]
        small, large, small_chain, large_chain, theirs = least([*commands, (python, "langgraph_nodes.py", shape, 100)])
        ratio = max(small / small_chain, large / large_chain)
        print(
            f"  {shape:12} Foundry {small:.2f} µs, LangGraph {theirs:.0f} µs: {theirs / small:.0f} × less",
            verdict("at least 100", theirs / small >= 100),
            f"{ratio:.2f} × a chain's node",
            verdict("at most 2", ratio <= 2),
            f"at 10,000 steps {large:.2f} µs",
            verdict("at most 1.5 ×", large <= 1.5 * small),
        )


def memory() -> None:
    """Memory of 10,000 runs that wait for their model, in three waves."""
    compile_programs("server", "foundry")
    runs = 10_000
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name, server, target in [
        ("the run alone", [], 20),
        ("with its share of HTTP/2 connections, over TLS", ["https", PROGRAMS / "http2-server"], 20),
        ("with its own HTTP/1.1 connection, without TLS", ["http", PROGRAMS / "bench-server"], None),
    ]:
        with tempfile.NamedTemporaryFile() as certificate:
            lines = output(PROGRAMS / "memory", runs, *server, SSL_CERT_FILE=certificate.name, NO_PROXY="*").splitlines()
        heap, resident = zip(*([int(word) / 1000 for word in line.split()] for line in lines))
        heap_each, resident_each = max(heap) / runs, max(resident) / runs
        print(
            f"  {name}: {heap_each:.1f} KB of heap and {resident_each:.1f} KB resident for each",
            verdict(f"at most {target}", max(heap_each, resident_each) <= target) if target else "",
        )
        print(
            f"    after each wave: {', '.join(f'{size:.0f}' for size in heap[1::2])} KB of heap in all",
            verdict("under 1% of the peak", heap[-1] < max(heap) / 100),
            f"and {', '.join(f'{size / 1000:.0f}' for size in resident[1::2])} MB resident",
        )


def cold_build(package: str, workspace: Path) -> tuple[int, float]:
    tree = output("cargo", "tree", "-p", package, "--edges", "normal,build", "--prefix", "none", cwd=workspace)
    crates = {tuple(line.split()[:2]) for line in tree.splitlines()}
    with tempfile.TemporaryDirectory() as target:
        # Cargo's own debug profile and no compiler cache, whatever this workspace or machine sets.
        variables = dict(CARGO_TARGET_DIR=target, CARGO_PROFILE_DEV_DEBUG="true", RUSTC_WRAPPER="")
        return len(crates) - 1, cpu_seconds("cargo", "build", "--quiet", "-p", package, cwd=workspace, **variables)


def build() -> None:
    """Dependencies and cold debug build of the weather example."""
    rounds = [(*cold_build("weather", ROOT), *cold_build("bench-rig", HERE)) for _ in range(BUILD_ROUNDS)]
    crates, seconds, rig_crates, rig_seconds = (statistics.median_low(column) for column in zip(*rounds))
    ratio = seconds / rig_seconds
    print(f"  crates: Foundry {crates}, rig {rig_crates}", verdict("under 105", crates < 105))
    print(f"  CPU: Foundry {seconds:.0f} s, rig {rig_seconds:.0f} s: {ratio:.2f} ×", verdict("at most 0.55", ratio <= 0.55))
    print("    each round:", ", ".join(f"{ours:.0f} and {theirs:.0f} s" for _, ours, _, theirs in rounds))


def main() -> None:
    parts = {part.__name__: part for part in (overhead, tokens, nodes, memory, build)}
    chosen = sys.argv[1:] or parts
    if not set(chosen) <= set(parts):
        sys.exit(__doc__)
    for name in chosen:
        print(parts[name].__doc__, flush=True)
        parts[name]()


if __name__ == "__main__":
    main()
