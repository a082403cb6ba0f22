//! The tokens of nested runs: counted once, and against every budget around them.

use foundry_runtime::middleware::{Timeout, TokenBudget};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::Join;
use foundry_runtime::*;
use serde_json::{Value, json};

use crate::support::*;

fn costly(reply: impl Into<Reply>) -> Reply {
    reply.into().with_usage(Usage::new(100, 0))
}

fn delegate(agent: &str) -> Reply {
    Reply::tool_call(agent, json!({ "input": "do it" }))
}

/// `middle`, which calls `clerk`, which calls `last`. Each of their four replies costs 100.
fn two_levels(last: FunctionTool) -> (ScriptedClient, Agent) {
    let client = ScriptedClient::new()
        .script("middle", [costly(delegate("clerk")), costly("ok")])
        .script("clerk", [costly(call("last")), costly("ok")]);
    let clerk = create(&client, AgentOptions::new("clerk").tool(last));
    let middle = create(&client, AgentOptions::new("middle").delegate(clerk));
    (client, middle)
}

/// A workflow whose one step runs `agent`, and then fails with each of `errors` in turn.
fn above(agent: Agent, errors: Vec<ToolError>) -> Workflow {
    let errors = std::sync::Arc::new(std::sync::Mutex::new(errors));
    let step = Step::new("top", move |inputs: Inputs| {
        let (agent, errors) = (agent.clone(), errors.clone());
        async move {
            inputs.context().run(agent, "do it").await?;
            errors.lock().unwrap().pop().map_or(Ok(()), Err)
        }
    });
    Workflow::sequence("outer", [step]).unwrap()
}

fn tokens(ended: &Result<RunResult, Error>) -> u64 {
    let partial = |error| Error::partial_result(error).unwrap();
    let result = ended.as_ref().unwrap_or_else(partial);
    result.usage().total_tokens()
}

fn fresh_handles() -> impl Fn() -> Session {
    let sessions = Sessions::in_memory();
    move || sessions.open("ada", "main").unwrap()
}

async fn stored_tokens(session: Session) -> u64 {
    tokens(&session.result().await.map(Option::unwrap))
}

#[tokio::test(start_paused = true)]
async fn retries_and_resumes_count_a_nested_run_once() {
    let (client, middle) = two_levels(tool("last", 0, Ok("")));
    let busy = ToolError::new("busy").transient();
    let errors = vec![busy.clone(), ToolError::new("down"), busy];
    let (outer, session) = (above(middle, errors), fresh_handles());
    let failed = outer.run("go").session(&session()).await;
    assert!(failed.is_err());
    assert_eq!(tokens(&failed), 400);
    session().prune().await.unwrap();
    let result = outer.resume(&session()).await.unwrap();
    assert_eq!(result.usage().total_tokens(), 400);
    assert_eq!(result.stage("top").unwrap().usage.total_tokens(), 400);
    assert_eq!(stored_tokens(session()).await, 400);
    assert_eq!(client.requests().len(), 4);
}

#[tokio::test]
async fn a_pause_counts_what_was_used_so_far() {
    let (_, middle) = two_levels(tool("last", 0, Ok("")).requires_approval());
    let (outer, session) = (above(middle, Vec::new()), fresh_handles());
    let paused = outer.run("go").session(&session()).await;
    assert_eq!(tokens(&paused), 200);
    assert_eq!(stored_tokens(session()).await, 200);
    assert_eq!(tokens(&outer.resume(&session()).await), 200);
    let answers = [paused.unwrap().pending_approvals()[0].approve()];
    let finished = outer.resume(&session()).answers(answers).await;
    assert_eq!(tokens(&finished), 400);
    assert_eq!(stored_tokens(session()).await, 400);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_times_out_or_is_dropped_counts_its_nested_runs_once() {
    let (_, middle) = two_levels(tool("last", 10, Ok("")));
    let (outer, session) = (above(middle, Vec::new()), fresh_handles());
    let late = outer.run("go").session(&session()).timeout(secs(5)).await;
    assert_eq!(*late.as_ref().unwrap_err().kind(), ErrorKind::Deadline);
    assert_eq!(tokens(&late), 200);
    assert_eq!(stored_tokens(session()).await, 200);
    let dropped = tokio::time::timeout(secs(5), outer.resume(&session())).await;
    assert!(dropped.is_err());
    assert_eq!(tokens(&outer.resume(&session()).await), 400);
    assert_eq!(stored_tokens(session()).await, 400);
}

#[tokio::test(start_paused = true)]
async fn a_tool_call_that_times_out_counts_its_nested_runs() {
    let (client, middle) = two_levels(tool("last", 10, Ok("")));
    let client = client.script("top", [delegate("middle"), "gave up".into()]);
    let options = AgentOptions::new("top").middleware(Timeout::new().tool_call(secs(5)));
    let (top, session) = (create(&client, options.delegate(middle)), fresh_handles());
    assert_eq!(tokens(&top.run("go").session(&session()).await), 200);
    assert_eq!(stored_tokens(session()).await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_branch_that_loses_a_race_keeps_its_tokens() {
    let (_, middle) = two_levels(tool("last", 10, Ok("")));
    let steps = [step("a", 0), step("quick", 5), step("j", 0)];
    let edges = [
        ("a", "quick"),
        ("a", "outer"),
        ("quick", "j"),
        ("outer", "j"),
    ];
    let graph = wire(steps, edges.map(|(from, to)| Edge::new(from, to)));
    let graph = graph
        .node(above(middle, Vec::new()))
        .join("j", Join::WaitAny);
    let (graph, session) = (graph.build().unwrap(), fresh_handles());
    let result = graph.run("go").session(&session()).await.unwrap();
    let loser = result.stage("outer").unwrap();
    assert_eq!(loser.status, StageStatus::Cancelled);
    assert_eq!(loser.usage.total_tokens(), 200);
    assert_eq!(stored_tokens(session()).await, 200);
}

/// `boss` hands eight tasks at once to `worker`, whose every reply costs 100 and calls a tool.
fn eight_workers(
    boss: impl FnOnce(AgentOptions, Agent) -> AgentOptions,
) -> (ScriptedClient, Agent) {
    let task = |reply: Reply, _| reply.and_tool_call("worker", json!({ "input": "do it" }));
    let client = ScriptedClient::new()
        .script("boss", [(1..8).fold(delegate("worker"), task), "ok".into()])
        .respond_with(|_| costly(call("work")).after(secs(1)));
    let worker = AgentOptions::new("worker").tool(tool("work", 0, Ok("")));
    let worker = create(&client, worker);
    let boss = create(&client, boss(AgentOptions::new("boss"), worker));
    (client, boss)
}

/// Calls that had started when the budget ran out are finished, and that is at most seven more.
fn assert_kept_to_1000(client: &ScriptedClient, ended: Result<RunResult, Error>) -> u64 {
    let kind = ended.as_ref().unwrap_err().kind();
    assert!(matches!(kind, ErrorKind::Budget { limit: 1000, .. }));
    let calls = client.requests_from("worker").len();
    assert!((10..=17).contains(&calls), "{calls}");
    tokens(&ended)
}

#[tokio::test(start_paused = true)]
async fn parallel_delegates_share_the_budget_of_the_run() {
    let (client, boss) = eight_workers(AgentOptions::delegate);
    let session = fresh_handles();
    let ended = boss.run("go").session(&session()).token_budget(1000).await;
    assert!(assert_kept_to_1000(&client, ended) >= 1000);
    let calls = client.requests().len();
    let resumed = boss.resume(&session()).token_budget(1000).await;
    assert_kept_to_1000(&client, resumed);
    assert_eq!(client.requests().len(), calls);
}

#[tokio::test(start_paused = true)]
async fn parallel_delegates_share_the_budget_of_the_turn() {
    let (client, boss) = eight_workers(AgentOptions::delegate);
    let boss = boss.with_middleware(TokenBudget::per_turn(1000));
    assert!(assert_kept_to_1000(&client, boss.run("go").await) >= 1000);
}

#[tokio::test(start_paused = true)]
async fn runs_beside_a_turn_share_its_budget() {
    let (client, boss) = eight_workers(|options, worker| {
        let beside = move |_: Value, context: ToolContext| {
            let run = worker.run("do it").beside(context.turn());
            async move { Ok(tokio::spawn(run.into_future()).await?.is_ok()) }
        };
        options.tool(FunctionTool::new("worker", "", beside))
    });
    assert_kept_to_1000(&client, boss.run("go").token_budget(1000).await);
}

#[tokio::test(start_paused = true)]
async fn the_items_of_a_list_share_the_budget_with_their_workflows() {
    let client = ScriptedClient::new().respond_with(|_| costly("ok").after(secs(1)));
    let inner = Workflow::sequence("inner", [agent(&client, "worker")]).unwrap();
    let each = Edge::new("a", "inner").each_in_text(|_| vec![0; 100]);
    let graph = wire([Node::from(step("a", 0)), inner.into()], [each.optional()]);
    let graph = graph.build().unwrap().max_concurrency(8);
    assert_kept_to_1000(&client, graph.run("go").token_budget(1000).await);
}
