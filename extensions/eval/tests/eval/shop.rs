//! A small shop that the evaluation tests put their cases to.

use std::time::Duration;

use foundry_eval::{Attempt, Case, Check, Evaluation, Outcome, Price, Prices, Report};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ChatError, ChatErrorKind, ChatRequest, Foundry, FunctionTool, Registry,
    Runner, ToolContext, Usage,
};
use serde_json::{Value, json};

pub(crate) fn agent(
    options: AgentOptions,
    model: impl Fn(&ChatRequest) -> Reply + Send + Sync + 'static,
) -> Agent {
    let builder = Foundry::builder(Registry::default())
        .chat_client(ScriptedClient::new().respond_with(model));
    builder.build().unwrap().create_agent(options).unwrap()
}

pub(crate) fn tool(name: &'static str) -> FunctionTool {
    FunctionTool::new(name, "", move |arguments: Value, _| async move {
        Ok(format!("{name} {arguments}"))
    })
}

/// Does as it is told: `call TOOL JSON; TOOL JSON`, `fail` or `sleep`. Anything else it says back.
pub(crate) fn obey(request: &ChatRequest) -> Reply {
    let last = request.messages.last().unwrap();
    let results: Vec<_> = last
        .tool_results()
        .map(|result| result.content.clone())
        .collect();
    let text = last.text();
    let reply = match text.strip_prefix("call ") {
        _ if !results.is_empty() => Reply::text(results.join(" ")),
        Some(calls) => calls
            .split("; ")
            .fold(Reply::text("One moment."), |reply, call| {
                let (tool, arguments) = call.split_once(' ').unwrap_or((call, "{}"));
                reply.and_tool_call(tool, serde_json::from_str::<Value>(arguments).unwrap())
            }),
        None if text == "fail" => {
            Reply::error(ChatError::new(ChatErrorKind::Config, "no such model"))
        }
        None if text == "sleep" => Reply::text("awake").after(Duration::from_secs(3600)),
        None => Reply::text(text),
    };
    reply.with_usage(Usage::new(100, 10))
}

pub(crate) fn clerk() -> Agent {
    let ask = FunctionTool::new("ask", "", |_: Value, context: ToolContext| async move {
        let count: u32 = context.ask("How many?").await?;
        let colour: String = context.ask("Which colour?").await?;
        Ok(json!({ "count": count, "colour": colour }))
    });
    let crash = FunctionTool::new("crash", "", |arguments: Value, _| async move {
        Ok(arguments["missing"].as_u64().expect("the shelf is empty"))
    });
    let hang = FunctionTool::new("hang", "", |_: Value, _| async {
        std::future::pending::<()>().await;
        Ok(())
    });
    let options = AgentOptions::new("clerk")
        .tool(tool("find"))
        .tool(tool("refund").requires_approval());
    agent(options.tool(ask).tool(crash).tool(hang), obey)
}

/// One call of [`obey`] costs $0.002.
pub(crate) fn prices() -> Prices {
    Prices::empty().model("scripted", Price::per_million(10.0, 100.0))
}

pub(crate) fn evaluation(
    runner: impl Into<Runner>,
    cases: impl IntoIterator<Item = Case>,
) -> Evaluation {
    Evaluation::new(runner, cases).prices(prices())
}

pub(crate) async fn evaluate(cases: impl IntoIterator<Item = Case>) -> Report {
    evaluation(clerk(), cases).run().await.unwrap()
}

pub(crate) async fn attempt(case: Case) -> Attempt {
    evaluate([case]).await.cases()[0].attempts[0].clone()
}

/// A case that the clerk passes if `input` is `yes`.
pub(crate) fn wants_yes(name: impl Into<String>, input: &str) -> Case {
    Case::new(name, input).check(Check::text("yes"))
}

pub(crate) fn outcomes(report: &Report) -> Vec<Option<Outcome>> {
    report.cases().iter().map(|case| case.outcome()).collect()
}

pub(crate) fn cause<'a>(report: &'a Report, case: &str) -> &'a str {
    report.case(case).unwrap().attempts[0]
        .cause
        .as_deref()
        .unwrap()
}

#[track_caller]
pub(crate) fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
}
