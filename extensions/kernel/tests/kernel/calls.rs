//! Making kernels, and calling functions directly and from templates.

use foundry_kernel::{ErrorKind, Plugin};
use foundry_runtime::{CancellationToken, Foundry, FunctionTool, Registry, ToolContext, ToolError};
use serde_json::{Value, json};

use crate::support::{Bench, bank, bench, render};

fn constant(name: &str) -> FunctionTool {
    FunctionTool::new(name, "", |_: Value, _| async { Ok(1) })
}

#[tokio::test]
async fn a_kernel_has_only_the_chosen_plugins() {
    let factory = bench().factory.plugin(bank());
    let kernel = factory.create_with(["bank", "BANK"]).unwrap();
    let names: Vec<_> = kernel
        .functions()
        .map(|(plugin, spec)| (plugin, &*spec.name))
        .collect();
    assert_eq!(names, [("bank", "pay")]);
    assert_eq!(kernel.invoke("bank", "pay", ()).await.unwrap(), "Paid.");
    let error = kernel.invoke("t", "echo", ()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no function `t.echo`; there are: `bank.pay`"
    );
    let error = factory.create_with(["bnak"]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no plugin `bnak`; there are: `t`, `bank`"
    );
}

#[test]
fn names_must_be_spellable_and_unique() {
    for (plugin, message) in [
        (Plugin::new("t"), "`t` is the name of more than one"),
        (Plugin::new("a.b"), r#"the name "a.b" must"#),
        (
            Plugin::new("p").function(constant("")),
            r#"the name "" must"#,
        ),
        (
            Plugin::new("p")
                .function(constant("f"))
                .function(constant("f")),
            "`p.f` is the name",
        ),
    ] {
        let error = bench()
            .factory
            .plugin(plugin)
            .create()
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[tokio::test]
async fn invoke_coerces_and_checks_its_arguments() {
    let kernel = bench().kernel();
    let repeat = async |arguments| kernel.invoke("t", "repeat", arguments).await;
    assert_eq!(
        repeat(json!({ "text": 7, "times": "2" })).await.unwrap(),
        "77"
    );
    for (arguments, message) in [
        (
            json!({ "text": "a" }),
            "`t.repeat` needs a value for `times`",
        ),
        (
            json!({ "txet": "a" }),
            "no parameter for `txet`; it has: `text`, `times`",
        ),
        (
            json!({ "text": "a", "times": "x" }),
            "The parameter `times` is invalid",
        ),
        (json!(["a", 2]), "must be a map"),
    ] {
        let error = repeat(arguments).await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn parameters_take_the_variables_of_their_names() {
    let variables = json!({ "Text": "a", "other": "b", "input": "unused", "extra": 1 });
    assert_eq!(
        render("{{t.echo}}{{t.echo 'c'}}", variables).await.unwrap(),
        "<a|b><c|b>"
    );
}

#[tokio::test]
async fn a_closure_over_any_object_gets_everything() {
    let all = FunctionTool::new("all", "", |arguments: Value, _| async { Ok(arguments) });
    let kernel = bench().with(Plugin::new("p").function(all));
    let prompt = kernel.invoke_prompt("{{p.all 'a' b='c'}}", json!({ "b": 1, "d": 2 }));
    assert_eq!(
        prompt.render().await.unwrap(),
        r#"{"input":"a","b":"c","d":2}"#
    );
}

#[tokio::test]
async fn a_mistake_is_found_before_any_function_runs() {
    let bench = bench();
    let kernel = bench.with(bank().function(constant("echo")));
    for (mistake, message) in [
        ("{{$a", "column 1: this `{{` is never closed"),
        ("{{t.ehco}}", "column 3: there is no function `t.ehco`"),
        (
            "{{echo}}",
            "column 3: `echo` could mean any of `t.echo`, `bank.echo`",
        ),
        ("{{$city}}", "column 3: the variable `$city` has no value"),
        (
            "{{t.echo $city}}",
            "column 10: the variable `$city` has no value",
        ),
        ("{{t.echo}}", "column 3: `t.echo` needs a value for `text`"),
        (
            "{{t.echo 'a' text='b'}}",
            "column 3: `t.echo` is given `text` twice",
        ),
        (
            "{{t.echo 'a' ohter='b'}}",
            "column 3: `t.echo` has no parameter for `ohter`",
        ),
        ("{{bank.pay}}", "column 3: `bank.pay` requires approval"),
    ] {
        let error = kernel
            .invoke_prompt(&format!("{{{{t.log}}}}\n{mistake}"), ())
            .await;
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(&format!("line 2, {message}")), "{error}");
    }
    assert!(bench.logged().is_empty());
}

#[tokio::test]
async fn a_missing_client_is_found_before_any_function_runs() {
    let bench = Bench::on(&Foundry::builder(Registry::default()).build().unwrap());
    let error = bench
        .kernel()
        .invoke_prompt("{{t.log}}", ())
        .await
        .unwrap_err();
    assert!(error.to_string().starts_with("no model is set"), "{error}");
    assert!(bench.logged().is_empty());
}

#[tokio::test]
async fn a_failing_function_stops_the_rendering_and_gives_its_cause() {
    let bench = bench();
    let error = bench
        .kernel()
        .invoke_prompt("{{t.log}} {{t.broken}} {{t.log}}", ())
        .await;
    assert_eq!(
        error.unwrap_err().to_string(),
        "line 1, column 13: `t.broken` failed: invalid digit found in string"
    );
    assert_eq!(bench.logged().len(), 1);
}

#[tokio::test]
async fn each_call_has_the_hosts_values_and_a_key_of_its_own() {
    let bench = bench();
    let context = || {
        ToolContext::new()
            .with_value("ada")
            .with_idempotency_key("job")
    };
    let kernel = bench.kernel();
    assert_eq!(
        kernel
            .invoke("t", "user", ())
            .context(context())
            .await
            .unwrap(),
        "ada"
    );
    for _attempt in 0..2 {
        let prompt = kernel.invoke_prompt("{{t.log}}{{t.user}}{{t.log}}", ());
        assert_eq!(prompt.context(context()).render().await.unwrap(), "ada");
    }
    let keys = bench.logged();
    assert_ne!(keys[0], keys[1]);
    assert_eq!(keys[..2], keys[2..]);
}

#[tokio::test]
async fn cancellation_stops_a_function_that_is_running() {
    let token = CancellationToken::new();
    let canceller = token.clone();
    let hang = FunctionTool::new("hang", "", move |_: Value, _| {
        canceller.cancel();
        std::future::pending::<Result<(), ToolError>>()
    });
    let kernel = bench().with(Plugin::new("p").function(hang));
    let context = ToolContext::new().with_cancellation(token);
    let error = kernel
        .invoke_prompt("{{p.hang}}", ())
        .context(context)
        .await
        .unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Runtime(e) if *e.kind() == foundry_runtime::ErrorKind::Cancelled)
    );
}
