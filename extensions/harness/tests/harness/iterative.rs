use std::time::Duration;

use foundry_harness::hybrid::request_size;
use foundry_harness::iterative::{Iteration, IterativeLoop, LoopStop, ToolResultMode};
use foundry_harness::{FileAccessOptions, Workspace};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    ApprovalRequest, Error, ErrorKind, FunctionTool, ToolContext, ToolError, Usage,
};
use serde_json::{Value, json};

use crate::support::{NAME, Ran, agent, call};

async fn count(workspace: &Workspace) -> Result<u32, Error> {
    let text = workspace.read("count").await?;
    Ok(text.map_or(0, |text| text.parse().unwrap()))
}

/// A loop whose tool `step` counts in the workspace. Past its script, the model calls it for ever.
fn counting(client: &ScriptedClient) -> IterativeLoop {
    let step = FunctionTool::new("step", "Counts.", async |_: Value, context: ToolContext| {
        let workspace = context.get::<Workspace>().unwrap();
        let next = format!("{:03}", count(workspace).await? + 1);
        workspace.write("count", &next).await?;
        Ok::<_, ToolError>(next)
    });
    let prompt = async |iteration: Iteration| {
        let last = iteration.last_tool_results.last();
        let last = last.map_or("000", |result| &result.content);
        Ok(format!(
            "At {:03}, after {last}.",
            count(&iteration.workspace).await?
        ))
    };
    let client = client
        .clone()
        .respond_with(|_| call("step").with_usage(Usage::new(2, 1)));
    IterativeLoop::new(agent(client), Workspace::in_memory(), prompt).tool(step)
}

async fn reached_3(iteration: Iteration) -> Result<bool, Error> {
    Ok(count(&iteration.workspace).await? >= 3)
}

#[tokio::test]
async fn request_size_stays_flat_over_30_iterations() {
    let client = ScriptedClient::new();
    let result = counting(&client)
        .instructions("Count.")
        .max_iterations(30)
        .run()
        .await
        .unwrap();
    assert!(matches!(result.stop_reason, LoopStop::IterationLimit));
    assert_eq!(
        (result.iterations.len(), result.usage()),
        (30, Usage::new(120, 60))
    );
    let requests = client.requests();
    let sizes: Vec<_> = requests.iter().map(request_size).collect();
    assert_eq!(sizes, sizes[..2].repeat(30));
    assert_eq!(requests[58].last_user_text(), "At 058, after 058.");
    assert_eq!(requests[58].instructions, "Be brief.\n\nCount.");
}

#[tokio::test]
async fn results_return_not_at_all_once_or_for_five_rounds() {
    for (mode, calls) in [
        (ToolResultMode::Never, 1),
        (ToolResultMode::Once, 2),
        (ToolResultMode::MultiRound, 6),
    ] {
        let result = counting(&ScriptedClient::new())
            .tool_results(mode)
            .run()
            .await
            .unwrap();
        let record = &result.iterations[24];
        assert_eq!(
            (record.number, record.model_calls, record.tool_results.len()),
            (25, calls, calls)
        );
        assert_eq!(result.iterations.len(), 25);
    }
}

#[tokio::test]
async fn completion_after_a_tool_call_saves_the_next_model_call() {
    let (between, eager) = (ScriptedClient::new(), ScriptedClient::new());
    for looping in [
        counting(&between),
        counting(&eager).check_after_tool_calls(),
    ] {
        let result = looping.until(reached_3).run().await.unwrap();
        assert!(matches!(result.stop_reason, LoopStop::Completed));
        assert!(result.iterations.iter().all(|record| !record.is_partial));
    }
    assert_eq!((between.requests().len(), eager.requests().len()), (4, 3));
}

#[tokio::test]
async fn an_answer_without_tools_ends_the_loop() {
    let client = ScriptedClient::new().script(NAME, [call("step"), "More.".into(), "Done.".into()]);
    let result = counting(&client).run().await.unwrap();
    assert!(matches!(result.stop_reason, LoopStop::Answered));
    assert_eq!((result.iterations.len(), result.text()), (2, "Done."));
}

#[tokio::test]
async fn no_tool_runs_past_the_cap() {
    let (ran, two) = (
        Ran::default(),
        call("look").and_tool_call("look", json!({})),
    );
    let client = ScriptedClient::new().script(NAME, vec![two; 4]);
    let result = counting(&client)
        .tool(ran.tool("look"))
        .max_tool_calls(7)
        .run()
        .await
        .unwrap();
    assert!(matches!(result.stop_reason, LoopStop::ToolCallLimit));
    assert_eq!((ran.all().len(), client.requests().len()), (7, 4));
}

#[tokio::test(start_paused = true)]
async fn an_interruption_leaves_a_partial_record() {
    let late = Reply::text("Late.").after(Duration::from_secs(60));
    let client =
        ScriptedClient::new().script(NAME, [call("step"), call("step"), call("step"), late]);
    let looping = counting(&client).configure_runs(|run| run.timeout(Duration::from_secs(1)));
    let result = looping.run().await.unwrap();
    assert!(
        matches!(&result.stop_reason, LoopStop::Interrupted(e) if *e.kind() == ErrorKind::Deadline)
    );
    let records = result
        .iterations
        .iter()
        .map(|r| (r.is_partial, r.tool_results.len()));
    assert_eq!(records.collect::<Vec<_>>(), [(false, 2), (true, 1)]);
}

#[tokio::test]
async fn a_guarded_call_asks_the_approver_or_ends_the_loop() {
    let write = Reply::tool_call(
        "file_access_write",
        json!({ "file_name": "count", "content": "3" }),
    );
    let looping = || {
        let client = ScriptedClient::new().script(NAME, [write.clone(), "Done.".into()]);
        counting(&client)
            .file_access(FileAccessOptions::new())
            .until(reached_3)
    };
    let unattended = looping().run().await.unwrap();
    assert!(
        matches!(&unattended.stop_reason, LoopStop::Paused(run) if run.pending_approvals().len() == 1)
    );
    let attended = looping().on_approval(async |request: ApprovalRequest| Ok(request.approve()));
    assert!(matches!(
        attended.run().await.unwrap().stop_reason,
        LoopStop::Completed
    ));
}

#[tokio::test]
async fn invalid_options_are_named() {
    let looping = || counting(&ScriptedClient::new());
    for (looping, setting) in [
        (looping().max_iterations(0), "max_iterations"),
        (looping().max_tool_calls(0), "max_tool_calls"),
        (looping().check_after_tool_calls(), "until"),
        (looping().tool(Ran::default().tool("step")), "tool"),
    ] {
        assert_eq!(
            looping.run().await.unwrap_err().problems()[0].setting,
            setting
        );
    }
}
