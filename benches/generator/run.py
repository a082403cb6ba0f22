"""Measures the generator against `syn::parse_file` on every file. Fails if a target is missed.

Each measurement is a whole unoptimised process, as under Cargo, and is its CPU time (user and
system). The kinds of run alternate, and each figure is a median. Needs Linux.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.dont_write_bytecode = True
import shapes
import tree

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
TARGET = REPOSITORY / "target" / "bench-generator"
ROUNDS = int(os.environ.get("ROUNDS", 9))


def measure(package, *arguments):
    """CPU milliseconds and peak megabytes of one run."""
    environment = {"CARGO_MANIFEST_DIR": package, "OUT_DIR": package / "out"}
    command = [TARGET / "debug" / "bench-generator", *arguments]
    process = subprocess.Popen(command, cwd=package, env=environment, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and "cargo::error" not in output and "cargo::warning" not in output, output
    return (usage.ru_utime + usage.ru_stime) * 1000, int(output.split()[-2]) / 1000


def cold(package):
    shutil.rmtree(package / "out", ignore_errors=True)
    return measure(package)


def after_edit(package, name):
    """Adds an item near the top, which moves every declaration in the file."""
    path = package / "src" / name
    head, rest = path.read_text().split("\n\n", 1)
    path.write_text(f"{head}\n\nconst EDIT_{time.time_ns()}: u8 = 0;\n{rest}")
    return measure(package)


def check_registry(package, scale):
    (target,) = json.loads((package / "out" / "topology.json").read_text())["targets"]
    found = [len(target[kind]) for kind in ("functions", "agents", "workflows")]
    assert found == [100 * scale, 20 * scale, 16 * scale], found
    assert "no registry" not in (package / "out" / "foundry.rs").read_text()


def growth(scratch):
    """For each shape that invites quadratic work, a cold run at three sizes."""
    checks = []
    for name, source in shapes.SHAPES.items():
        packages = {agents: shapes.write(scratch, source, agents) for agents in shapes.SIZES}
        rounds = [[cold(package)[0] for package in packages.values()] for _ in range(min(ROUNDS, 3))]
        times = [statistics.median(column) for column in zip(*rounds)]
        for (agents, package), cpu in zip(packages.items(), times):
            (target,) = json.loads((package / "out" / "topology.json").read_text())["targets"]
            assert len(target["agents"]) == agents
            size = sum(path.stat().st_size for path in (package / "out").iterdir()) / 1e6
            print(f"{name:<27} {agents:>5} agents {cpu:8.1f} ms {size:6.1f} MB written")
        for agents, small, big in zip(shapes.SIZES[1:], times, times[1:]):
            checks.append((f"{name}, to {agents:,} agents: {big / small:.1f} times the time (at most 15)", big <= 15 * small))
    return checks


def main():
    shutil.copy(REPOSITORY / "Cargo.lock", HERE)
    subprocess.run(["cargo", "build", "--quiet", "--target-dir", TARGET], cwd=HERE, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        packages = {scale: Path(scratch) / str(scale) for scale in (1, 10)}
        for scale, package in packages.items():
            print("x{}: {:,} files, {:,} lines".format(scale, *tree.write(package, scale)))
        # The cache reads a file again while it is younger than two seconds.
        time.sleep(2.1)
        runs = {}
        for _ in range(ROUNDS):
            runs.setdefault(("baseline", 1), []).append(measure(packages[1], "baseline"))
            for scale, package in packages.items():
                runs.setdefault(("cold", scale), []).append(cold(package))
                runs.setdefault(("plain file edited", scale), []).append(after_edit(package, "area7/part3.rs"))
                runs.setdefault(("declaring file edited", scale), []).append(after_edit(package, "area5/agent.rs"))
        for scale, package in packages.items():
            check_registry(package, scale)
        checks = growth(Path(scratch))

    medians = {key: [statistics.median(column) for column in zip(*rows)] for key, rows in runs.items()}
    for (name, scale), (cpu, memory) in medians.items():
        print(f"{name:<22} x{scale:<3} {cpu:8.1f} ms {memory:6.1f} MB")
    for name, least in [("cold", 3), ("plain file edited", 50), ("declaring file edited", 50)]:
        (cpu, memory), (big_cpu, big_memory) = medians[name, 1], medians[name, 10]
        speed = medians["baseline", 1][0] / cpu
        checks += [
            (f"{name}: {speed:.1f} times faster than the baseline (at least {least})", speed >= least),
            (f"{name}, x10: {big_cpu / cpu:.1f} times the time (at most 12)", big_cpu <= 12 * cpu),
            (f"{name}, x10: {big_memory / memory:.1f} times the memory (at most 12, and under 300 MB)",
             big_memory <= 12 * memory and big_memory < 300),
        ]
    for text, holds in checks:
        print("met   " if holds else "MISSED", text)
    sys.exit(not all(holds for _, holds in checks))


main()
