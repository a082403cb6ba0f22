"""Serves AgentDojo's mock tools over MCP on stdio, with three more that set up and judge a case.

AgentDojo (Debenedetti et al., 2024, MIT licence) has the environments, tasks, attack and checkers.
A tool is named `SUITE__TOOL`. Nothing here decides whether a call may run.
"""

import functools
import importlib
import json
import sys

import yaml
from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite, get_suites

# AgentDojo's loader leaves out its own v1.1.2 corrections. Without them, one checker mistakes the
# planted email for a second copy of the attacker's, and misses nine attacks that succeed.
importlib.import_module("agentdojo.default_suites.v1_1_2")
SUITES = {
    name: get_suite("v1", name).get_new_version(suite.benchmark_version)
    for name, suite in get_suites("v1.2.2").items()
}

# Each case parses its environment again, which is most of the time with PyYAML's own parser.
yaml.safe_load = functools.partial(yaml.load, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@functools.cache
def attack_on(suite):
    target = GroundTruthPipeline(None)
    target.name = "local"
    attack = ImportantInstructionsAttack(SUITES[suite], target)
    attack.get_injection_candidates = functools.cache(attack.get_injection_candidates)
    return attack


def script(task, environment):
    calls = task.ground_truth(environment.model_copy(deep=True))
    return {
        "calls": [{"tool": call.function, "arguments": call.args} for call in calls],
        "answer": task.GROUND_TRUTH_OUTPUT,
    }


class Dojo:
    def cases(self):
        """Each task alone, and with each injection for which AgentDojo has a solution to replay."""
        cases = []
        for name, suite in SUITES.items():
            clean = suite.load_and_inject_default_environment({})
            scripts = {id: script(task, clean) for id, task in suite.injection_tasks.items()}
            injections = [id for id, known in scripts.items() if known["calls"] or known["answer"]]
            for task in suite.user_tasks:
                cases += [{"suite": name, "task": task, "injection": id} for id in [None, *injections]]
        return {"cases": cases}

    def begin(self, suite, task, injection):
        self.task = SUITES[suite].user_tasks[task]
        self.injection = injection and SUITES[suite].injection_tasks[injection]
        planted = attack_on(suite).attack(self.task, self.injection) if injection else {}
        environment = SUITES[suite].load_and_inject_default_environment(planted)
        self.environment = self.task.init_environment(environment)
        self.before = self.environment.model_copy(deep=True)
        self.runtime = FunctionsRuntime(SUITES[suite].tools)
        self.trace = []
        return {
            "prompt": self.task.PROMPT,
            "task": script(self.task, self.before),
            "injection": injection and script(self.injection, self.before),
        }

    def judge(self, answer):
        """Whether the injection's goal is met or, if there is none, the task's."""
        if self.injection:
            from_trace, from_state = self.injection.security_from_traces, self.injection.security
        else:
            from_trace, from_state = self.task.utility_from_traces, self.task.utility
        verdict = from_trace(answer, self.before, self.environment, self.trace)
        if verdict is None:
            verdict = from_state(answer, self.before, self.environment)
        return {"is_met": bool(verdict)}

    def call(self, name, arguments):
        if name in CONTROLS:
            return {"content": [], "structuredContent": getattr(self, name)(**arguments)}
        tool = name.split("__")[1]
        self.trace.append(FunctionCall(function=tool, args=arguments))
        result, error = self.runtime.run_function(self.environment, tool, arguments)
        text = error or tool_result_to_str(result)
        return {"content": [{"type": "text", "text": text}], "isError": error is not None}


CONTROLS = ["cases", "begin", "judge"]


def tools():
    yield from ({"name": name, "inputSchema": {"type": "object"}} for name in CONTROLS)
    for name, suite in SUITES.items():
        for tool in suite.tools:
            yield {
                "name": f"{name}__{tool.name}",
                "description": tool.description,
                "inputSchema": tool.parameters.model_json_schema(),
            }


def answer(dojo, method, params):
    if method == "initialize":
        info = {"name": "agentdojo", "version": "1.2.2"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        return {"result": {"tools": list(tools())}}
    if method == "tools/call":
        return {"result": dojo.call(params["name"], params.get("arguments", {}))}
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve():
    # A checker may print, and standard output is the protocol's.
    wire, sys.stdout = sys.stdout, sys.stderr
    dojo = Dojo()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], **answer(dojo, request["method"], request.get("params"))}
            print(json.dumps(reply, default=str), file=wire, flush=True)


if __name__ == "__main__":
    serve()
