//! Templates as functions.

use foundry_kernel::{ErrorKind, Plugin, PromptFunction};
use foundry_runtime::testing::{Reply, Scenario, ScriptedClient};
use foundry_runtime::{AgentOptions, ChatError, ChatErrorKind, ToolContext, Usage};
use serde_json::json;

use crate::support::{Bench, bank, bench};

fn prompt(name: &str, template: &str) -> PromptFunction {
    PromptFunction::new(name, "", template).unwrap()
}

fn plugin(functions: impl IntoIterator<Item = PromptFunction>) -> Plugin {
    functions.into_iter().fold(Plugin::new("p"), Plugin::prompt)
}

/// Repeats the prompt in brackets, for 3 tokens.
fn parrot() -> ScriptedClient {
    ScriptedClient::new().respond_with(|request| {
        Reply::text(format!("[{}]", request.last_user_text())).with_usage(Usage::new(2, 1))
    })
}

/// `f1` calls `f2` and so on, each `fan_out` times.
fn chain(length: usize, fan_out: usize) -> Plugin {
    plugin((1..=length).map(|n| match n < length {
        true => prompt(
            &format!("f{n}"),
            &format!("{{{{p.f{}}}}}", n + 1).repeat(fan_out),
        ),
        false => prompt(&format!("f{n}"), "end"),
    }))
}

#[tokio::test]
async fn nested_templates_see_variables_defaults_and_values() {
    let inner = prompt("inner", "{{$text}} {{$tone}} {{$city}} {{t.user}}").default("tone", "calm");
    let outer = prompt("outer", "{{p.inner 'a'}}{{p.inner 'b' tone='loud'}}");
    let kernel = Bench::new(&parrot()).with(plugin([inner, outer]));
    let call = kernel.invoke("p", "outer", json!({ "city": "{{Oslo}}", "tone": null }));
    let reply = call.context(ToolContext::new().with_value("ada")).await;
    assert_eq!(
        reply.unwrap(),
        "[[a calm {{Oslo}} ada][b loud {{Oslo}} ada]]"
    );
}

#[tokio::test]
async fn rendering_counts_towards_usage_and_the_budget() {
    let kernel = Bench::new(&parrot()).with(chain(2, 1));
    let result = kernel.invoke_prompt("{{p.f1}}", ()).await.unwrap();
    assert_eq!(
        (result.text(), result.usage()),
        ("[[[end]]]", Usage::new(6, 3))
    );
    assert_eq!(result.usage_by_model()["scripted"], result.usage());
    let run = kernel
        .invoke_prompt("{{p.f1}}", ())
        .into_run()
        .await
        .unwrap();
    assert!(
        run.token_budget(5)
            .await
            .unwrap_err()
            .to_string()
            .contains("budget")
    );
}

#[tokio::test]
async fn depth_and_breadth_are_limited_before_any_model_call() {
    let deepest = Bench::new(&parrot())
        .with(chain(8, 1))
        .invoke("p", "f1", ())
        .await;
    assert_eq!(deepest.unwrap(), "[[[[[[[[end]]]]]]]]");

    let client = parrot();
    for (plugin, message) in [
        (
            chain(9, 1),
            "line 1, column 3 of `f8`: prompt functions are nested more than 8 deep",
        ),
        (
            plugin([prompt("f1", "{{p.f1}}")]),
            "nested more than 8 deep",
        ),
        (chain(8, 10), "calls more than 1000 functions"),
    ] {
        let error = Bench::new(&client)
            .with(plugin)
            .invoke("p", "f1", ())
            .await
            .unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
    assert!(client.requests().is_empty());
}

#[tokio::test]
async fn a_model_that_keeps_calling_a_prompt_function_meets_the_limit() {
    let client = ScriptedClient::new().respond_with(|request| match request.last_tool_result() {
        Some(result) => Reply::text(&result.content),
        None => Reply::tool_call("p-again", json!({})),
    });
    let kernel = Bench::new(&client).with(plugin([prompt("again", "Go").call_functions()]));
    let result = kernel
        .invoke_prompt("Go", ())
        .call_functions()
        .await
        .unwrap();
    assert!(
        result.text().contains("nested too deeply"),
        "{}",
        result.text()
    );
    assert_eq!(client.requests_from("again").len(), 2 * 8);
}

#[test]
fn a_prompt_functions_mistakes_are_found_at_start_up() {
    let error = PromptFunction::new("f", "", "a\n{{$}}").unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("line 2, column 4 of `f`: expected a name")
    );
    let factory = bench().factory.plugin(plugin([prompt("f", "{{t.log}}")]));
    let error = factory.create_with(["p"]).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::UnknownFunction { name, .. } if name == "t.log"));
}

#[tokio::test]
async fn a_nested_mistake_is_found_before_any_function_runs() {
    let bench = bench();
    let kernel = bench.with(plugin([prompt("f", "{{t.repeat 'a'}}")]));
    let error = kernel
        .invoke_prompt("{{t.log}}{{p.f}}", ())
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 1, column 3 of `f`: `t.repeat` needs a value for `times`"
    );
    assert!(bench.logged().is_empty());
}

#[tokio::test]
async fn a_failed_model_call_names_its_function() {
    let outage = Reply::error(ChatError::new(ChatErrorKind::Server, "overloaded"));
    let kernel = Bench::new(&ScriptedClient::new().script("f1", [outage])).with(chain(1, 1));
    let error = kernel.invoke("p", "f1", ()).await.unwrap_err();
    assert_eq!(error.to_string(), "`p.f1` failed: overloaded");
}

#[tokio::test]
async fn a_model_can_set_only_the_parameters_that_it_is_offered() {
    let calls = Reply::tool_call("p-f", json!({}))
        .and_tool_call("p-f", json!({ "topic": "rain", "other": "unoffered" }));
    let client = parrot().script("boss", [calls, "Done.".into()]);
    let function = prompt("f", "{{t.echo $topic}} {{$Topic}} {{$tone}}")
        .parameter("topic", "What about.")
        .default("tone", "calm");
    let kernel = Bench::new(&client).with(plugin([function]));
    let turn = Scenario::new(kernel.agent(AgentOptions::new("boss")).unwrap())
        .say("Go")
        .await;
    turn.assert_call_failed("p-f", "The parameter `topic` is missing.");
    assert_eq!(
        client.requests_from("f")[0].last_user_text(),
        "<rain|> rain calm"
    );
    assert_eq!(turn.result().usage(), Usage::new(2, 1));
    assert_eq!(
        client.requests()[0].tools.last().unwrap().parameters,
        json!({
            "type": "object",
            "properties": {
                "topic": { "type": "string", "description": "What about." },
                "tone": { "type": "string", "default": "calm" },
            },
            "required": ["topic"],
        })
    );
}

#[tokio::test]
async fn an_approval_inside_a_prompt_function_reaches_the_outer_run() {
    let client = ScriptedClient::new()
        .script(
            "boss",
            [Reply::tool_call("p-settle", json!({})), "Done.".into()],
        )
        .script(
            "settle",
            [Reply::tool_call("bank-pay", json!({})), "Settled.".into()],
        );
    let factory = Bench::new(&client).factory.plugin(bank());
    let kernel = factory
        .plugin(plugin([prompt("settle", "Pay").call_functions()]))
        .create()
        .unwrap();
    let scenario = Scenario::new(kernel.agent(AgentOptions::new("boss")).unwrap());
    scenario.say("Go").await.assert_waits_for("bank-pay");
    scenario
        .approve()
        .await
        .assert_called("p-settle")
        .assert_text("Done.");
    client.assert_finished();
}
