// The server as the official AG-UI client sees it. That client checks the order of events, and warns
// about any field that the protocol does not have.

const assert = require("node:assert/strict");
const { afterEach, test } = require("node:test");
const { HttpAgent, buildResumeArray, isInterruptExpired } = require("@ag-ui/client");
const { EventSchemas } = require("@ag-ui/core/schemas");

const warnings = [];
console.warn = (...parts) => warnings.push(parts.join(" "));
afterEach(() => assert.deepEqual(warnings.splice(0), []));

const connect = (path, options) =>
  new HttpAgent({ url: `${process.env.SERVER_URL}${path}/agent`, ...options });

async function run(agent, parameters, onEvent) {
  const events = [];
  const { result } = await agent.runAgent(parameters, {
    onEvent({ event }) {
      events.push(event);
      onEvent?.(event);
    },
  });
  for (const event of events) EventSchemas.parse(event.name === "foundry.nested" ? event.value.event : event);
  return { result, events, last: events.at(-1) };
}

function say(agent, content, parameters, onEvent) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return run(agent, parameters, onEvent);
}

const roles = (agent) => agent.messages.map(({ role }) => role).join(" ");
const answering = (agent, ...answers) => ({
  resume: buildResumeArray(
    agent.pendingInterrupts,
    Object.fromEntries(agent.pendingInterrupts.map(({ id }, index) => [id, answers[index]])),
  ),
});
const yes = { status: "resolved", payload: { approved: true } };

test("a handoff, a tool call and a second turn", async () => {
  const agent = connect("/desk");
  const { result, events, last } = await say(agent, "find");
  assert.equal(result, "That is done.");
  assert.equal(events.find(({ name }) => name === "foundry.handoff").value.to, "billing");
  assert.equal(last.usage[0].totalTokens, 553);
  await say(agent, "thanks");
  assert.equal(roles(agent), "user assistant tool assistant user assistant");
  assert.equal(agent.messages[1].toolCalls[0].id, agent.messages[2].toolCallId);
  assert.equal(agent.messages[2].content, '{"margin":"internal-41%"}');
  assert.equal(agent.messages[5].name, "billing");
});

test("the streamed events build the same conversation as the snapshot", async () => {
  const agent = connect("/desk", { initialMessages: [{ id: "1", role: "user", content: "find" }] });
  const gist = (messages) =>
    messages.map(({ role, content, toolCalls }) => [role, content, toolCalls?.map((c) => c.function)]);
  let streamed;
  await agent.runAgent({}, { onMessagesSnapshotEvent: ({ messages }) => void (streamed = gist(messages)) });
  assert.deepEqual(streamed, gist(agent.messages));
});

for (const path of ["", "/desk", "/graph"]) {
  test(`interrupts and resume at ${path}/agent`, async () => {
    const agent = connect(path);
    await say(agent, "refund two");
    assert.deepEqual(agent.pendingInterrupts.map(({ reason }) => reason), ["tool_call", "tool_call"]);
    const calls = agent.pendingInterrupts.map(({ toolCallId }) => toolCallId);
    const { events, last } = await run(agent, answering(agent, yes, { status: "cancelled" }));
    const result = (id) => events.find((e) => e.type === "TOOL_CALL_RESULT" && e.toolCallId === id);
    assert.deepEqual(calls.map((id) => result(id).metadata.foundry.isError), [false, true]);
    assert.deepEqual(last.outcome, { type: "success" });
    assert.deepEqual(agent.pendingInterrupts, []);
    const stored = path === "/graph" ? "user assistant" : "user assistant tool tool tool assistant";
    assert.equal(roles(agent), stored);
  });
}

test("a new client gets the history and the open interrupt, and can talk past it", async () => {
  const first = connect("/desk");
  await say(first, "refund");
  const second = connect("/desk", { threadId: first.threadId });
  await run(second);
  assert.equal(roles(first), "user assistant");
  assert.deepEqual(second.messages, first.messages);
  assert.deepEqual(second.pendingInterrupts, first.pendingInterrupts);
  const { result } = await say(second, "no", answering(second, { status: "cancelled" }));
  assert.equal(result, "You said no");
});

test("every topology's events pass the client's checks", async () => {
  const answers = { "/graph": "editor", "/sequence": "cy", "/panel": "ada", "/tangle": "triage" };
  for (const [path, speaker] of Object.entries(answers)) {
    assert.equal((await say(connect(path), "go")).result, `This is ${speaker}.`);
  }
});

const gist = (agent) => agent.messages.map(({ content }) => content);

test("loops, items and nested workflows pass the client's checks, and leave only the answer", async () => {
  const agent = connect("/inbox");
  await say(agent, "find,refund,hello");
  assert.deepEqual(agent.pendingInterrupts.map(({ metadata }) => metadata.foundry.item), [1]);
  const { result } = await run(agent, answering(agent, yes));
  assert.equal(result, "This is polisher.");
  assert.deepEqual(gist(agent), ["find,refund,hello", result]);
});

test("each item and each pass has its own interrupt", async () => {
  const items = connect("/items");
  await say(items, "a,b");
  assert.equal(roles(items), "user assistant assistant");
  await run(items, answering(items, { status: "cancelled" }, yes));
  assert.deepEqual(gist(items), ["a,b", "This is editor."]);
  const passes = connect("/passes");
  await say(passes, "go");
  for (const pass of [1, 2, 3]) {
    assert.equal(passes.pendingInterrupts[0].metadata.foundry.pass, pass);
    assert.equal(roles(passes), "user assistant");
    await run(passes, answering(passes, yes));
  }
  assert.deepEqual(gist(passes), ["go", "This is editor."]);
});

test("a delegate's words and reasoning never become the client's messages", async () => {
  const agent = connect("/boss");
  const { events } = await say(agent, "go", {}, () =>
    assert.ok(agent.messages.every(({ role, content }) => role === "tool" || !/Four|Let me/.test(content))),
  );
  const nested = events.filter(({ name }) => name === "foundry.nested").map(({ value }) => value.event.delta);
  assert.deepEqual(nested.filter(Boolean), ["Let me see.", "Four."]);
  assert.equal(roles(agent), "user assistant tool assistant");
});

test("reasoning, and a reply that breaks off", async () => {
  const agent = connect("/thinker");
  await say(agent, "2+2");
  assert.equal(agent.messages.find(({ role }) => role === "reasoning").content, "Let me see.");
  await say(agent, "3+1");
  assert.equal(roles(agent), "user reasoning assistant user reasoning assistant");
  const { last } = await say(agent, "break");
  assert.deepEqual([last.type, last.code], ["RUN_ERROR", "model_unavailable"]);
  assert.ok(agent.messages.some(({ content }) => content === "break"));
});

test("an aborted run stops on the server", async () => {
  const agent = connect("");
  await say(agent, "wait", {}, ({ type }) => type === "TOOL_CALL_END" && agent.abortRun());
  const url = `${process.env.SERVER_URL}/threads/${agent.threadId}`;
  let thread;
  do thread = await (await fetch(url)).json();
  while (thread.running);
  assert.equal(thread.run.status, "cancelled");
  assert.equal((await say(agent, "hi")).result, "You said hi");
});

test("a token goes in the client's headers", async (context) => {
  context.mock.method(console, "error", () => {});
  await assert.rejects(say(connect("/private"), "hi"), { status: 401 });
  const agent = connect("/private", { headers: { authorization: "Bearer alice-token" } });
  assert.equal((await say(agent, "hi")).result, "You said hi");
});

const giving = (payload) => ({ status: "resolved", payload });

test("a question stays open until its answer fits", async () => {
  const agent = connect("/teller");
  await say(agent, "count anything");
  const [{ reason, responseSchema, expiresAt, metadata }] = agent.pendingInterrupts;
  assert.deepEqual([reason, responseSchema.type], ["input_required", "integer"]);
  assert.equal(new Date(expiresAt) - new Date(metadata.foundry.madeAt), 3_600_000);
  const { last } = await run(agent, answering(agent, giving(-1), giving(false)));
  assert.equal(last.message, 'The answer to "Tell me." is refused: the value must be at least 0.');
  const { result } = await run(agent, answering(agent, giving(0), giving(false)));
  assert.equal(result, "0 | false");
  assert.equal(roles(agent), "user assistant tool tool assistant");
});

test("edited arguments replace the client's copy of the call", async () => {
  const agent = connect("/teller");
  await say(agent, "pay");
  const [{ responseSchema, metadata }] = agent.pendingInterrupts;
  assert.ok(responseSchema.properties.editedArgs);
  const editedArgs = { ...metadata.foundry.arguments, cents: 2000 };
  await run(agent, answering(agent, giving({ approved: true, editedArgs })));
  assert.equal(roles(agent), "user assistant tool assistant");
  assert.deepEqual(JSON.parse(agent.messages[1].toolCalls[0].function.arguments), editedArgs);
});

test("the client knows an expired request, and goes on by cancelling it", async () => {
  const agent = connect("/hasty");
  await say(agent, "pay");
  await new Promise((resolve) => setTimeout(resolve, new Date(agent.pendingInterrupts[0].expiresAt) - Date.now() + 20));
  assert.ok(isInterruptExpired(agent.pendingInterrupts[0]));
  const { result } = await run(agent, answering(agent, { status: "cancelled" }));
  assert.match(result, /expired/);
});

test("a document is sent once, and kept by name", async () => {
  const agent = connect("/teller");
  const source = { type: "data", value: btoa("%PDF-1.7"), mimeType: "application/pdf" };
  const { result } = await say(agent, [{ type: "document", source, metadata: { filename: "a.pdf" } }]);
  assert.equal(result, 'Files: ["a.pdf"]');
  assert.equal(agent.messages[0].content[0].source.type, "file");
  await say(agent, "statement");
  assert.equal(agent.messages[4].metadata.foundry.files[0].filename, "internal-may.txt");
});
