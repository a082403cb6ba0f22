//! The four reports, in which users' and models' text stays text.

use std::path::Path;
use std::process::Command;

use foundry_eval::{Case, Check, Order, Report};
use foundry_runtime::testing::Reply;
use foundry_runtime::{AgentOptions, Edge, Inputs, Step, Workflow};
use serde_json::{Value, json};

use crate::coverage::{front_desk, warehouse};
use crate::shop::{agent, assert_says, evaluate, evaluation, obey, wants_yes};

const AWKWARD: &str = "</p></pre></title><script>document.title='x'</script><img src=x> ]]> &amp; \"q\" \u{1b}[2J\u{7}\0\r\u{9b}\u{202e}\u{ffff} end";

/// The awkward text is in every place that takes text.
async fn awkward() -> Report {
    let step = Step::new("_step_", |inputs: Inputs| async move {
        Ok(inputs.input().to_owned())
    });
    let graph = Workflow::graph(AWKWARD, agent(AgentOptions::new("first"), obey))
        .node(step)
        .node(agent(AgentOptions::new("end"), |_| Reply::text("")))
        .edge(Edge::new("first", "_step_").label(AWKWARD))
        .edge(
            Edge::new("first", "end")
                .condition(|_| false)
                .label("direction TB | a --> b %% `c`"),
        );
    let case = Case::new(AWKWARD, AWKWARD)
        .note(AWKWARD)
        .check(Check::text(format!("not {AWKWARD}")));
    let panics = wants_yes("panics", "yes").check(Check::that(AWKWARD, |_| panic!("{AWKWARD}")));
    let cases = [
        case.check(Check::not_called(AWKWARD)),
        panics,
        wants_yes("fine", "yes"),
    ];
    evaluation(graph.build().unwrap(), cases)
        .run()
        .await
        .unwrap()
}

/// One case of each outcome, against a baseline.
pub(crate) async fn showcase(folder: &Path) -> Report {
    let baseline = folder.join("baseline.json");
    let before = [
        wants_yes("agrees", "yes"),
        wants_yes("gone", "yes"),
        wants_yes("declines a late return", "yes"),
    ];
    evaluation(front_desk(), before)
        .run()
        .await
        .unwrap()
        .save_baseline(&baseline)
        .unwrap();
    let refund = Case::new(
        "finds the order, and then refunds it",
        r#"call find {"order": 1002}"#,
    )
    .note("Model-labelled.")
    .check(Check::calls(
        Order::Exact,
        [("find", json!({ "order": 1002 }))],
    ))
    .say(r#"call refund {"cents": 4990}"#)
    .approve("refund")
    .check(Check::text_contains("4990"));
    let cases = [
        wants_yes("agrees", "yes"),
        refund,
        wants_yes(
            "declines a late return",
            "I am sorry, but returns are taken for thirty days.",
        ),
        wants_yes("refund that nobody approves", "call refund"),
        wants_yes("slow warehouse", "call hang"),
        wants_yes("model is down", "fail"),
    ];
    evaluation(front_desk(), cases)
        .baseline(baseline)
        .save_to(folder)
        .run()
        .await
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_terminal_has_a_table_the_causes_and_a_summary() {
    let report = evaluate([wants_yes("世界", "yes"), wants_yes("wrong", "no")]).await;
    let expected = "\
case   outcome  passed  tokens     cost  seconds
世界   passed      1/1     110  $0.0020     0.00
wrong  failed      0/1     110  $0.0020     0.00

failed: wrong
  text: \"yes\" — the answer is \"no\"

pass rate  50.0% (95% interval 9.5% to 90.5%, over 2 cases)
attempts   1 passed, 1 failed
cost       $0.0040; 200 tokens in, 20 out
coverage   1/1 agents, 0/5 tools
           not reached: tool find of clerk
";
    assert!(report.to_string().starts_with(expected), "{report}");

    let many = (0..60).map(|n| wants_yes(format!("case {n}"), if n == 59 { "no" } else { "yes" }));
    assert_says(
        evaluate(many).await,
        &["case 59  failed", "(59 cases not shown)"],
    );
}

#[tokio::test(start_paused = true)]
async fn json_and_junit_tell_failures_from_errors() {
    let folder = tempfile::tempdir().unwrap();
    let report = showcase(folder.path()).await;
    assert_eq!(Report::read(folder.path()).unwrap(), report);
    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(
        json["outcomes"],
        json!({ "passed": 2, "failed": 1, "unanswered": 1, "timed_out": 1, "error": 1 })
    );
    assert_eq!(
        (&json["is_complete"], &json["pass_rate"]["cases"]),
        (&json!(true), &json!(6))
    );
    assert_eq!(
        json["comparison"]["worse"][0]["name"],
        "declines a late return"
    );
    let lines = json["cases"][1]["attempts"][0]["transcript"]
        .as_array()
        .unwrap();
    let line = |line: &Value| {
        ["who", "does", "text"]
            .map(|key| line[key].as_str().unwrap())
            .join("|")
    };
    assert_eq!(
        lines[6..].iter().map(line).collect::<Vec<_>>(),
        [
            r#"user|says|call refund {"cents": 4990}"#,
            "clerk|says|One moment.",
            r#"clerk|asks approval for refund|{"cents":4990}"#,
            "user|approves refund|",
            r#"clerk|calls refund|{"cents":4990}"#,
            r#"clerk|gets from refund|refund {"cents":4990}"#,
            r#"clerk|says|refund {"cents":4990}"#,
        ]
    );
    assert_says(
        report.to_junit(),
        &[
            r#"<testsuite name="triage" tests="6" failures="1" errors="3""#,
            r#"<testcase name="agrees" classname="triage" time="0.000"/>"#,
            r#"<failure type="failed" message="text: &quot;yes&quot;"#,
            r#"<error type="timed out""#,
            r#"<error type="unanswered""#,
        ],
    );
}

#[tokio::test]
async fn control_characters_and_markup_stay_text() {
    let report = awkward().await;
    let gate = report
        .gate(foundry_eval::Gate::pass_rate(1.0).coverage(1.0))
        .unwrap_err()
        .to_string();
    let (html, junit, mermaid) = (
        report.to_html(),
        report.to_junit(),
        report.coverage().to_mermaid(),
    );
    for text in [&report.to_string(), &gate, &html, &junit, &mermaid] {
        let is_command =
            |c: char| (c.is_control() && c != '\n') || ['\u{202e}', '\u{ffff}'].contains(&c);
        assert!(!text.contains(is_command), "{text:?}");
    }
    for markup in [&html, &junit, &mermaid] {
        assert!(
            ["<script", "<img", "]]>"]
                .iter()
                .all(|tag| !markup.contains(tag)),
            "{markup}"
        );
    }
    assert_says(
        html,
        &["&lt;img src=x&gt; ]]&gt; &amp;amp; &quot;q&quot; \\u{1b}[2J"],
    );
    assert_eq!(
        serde_json::from_str::<Value>(&report.to_json()).unwrap()["cases"][0]["name"],
        AWKWARD
    );
}

#[tokio::test(start_paused = true)]
#[ignore = "needs Chromium and Mermaid: make test-live-eval"]
async fn live_the_reports_in_chromium() {
    let folder = tempfile::tempdir().unwrap();
    let nested = evaluation(warehouse(), [wants_yes("an order", "ship")])
        .repeats(2)
        .run()
        .await
        .unwrap();
    for (name, report) in [
        ("desk", showcase(folder.path()).await),
        ("nested", nested),
        ("awkward", awkward().await),
    ] {
        for (ending, text) in [
            ("html", report.to_html()),
            ("xml", report.to_junit()),
            ("mmd", report.coverage().to_mermaid()),
        ] {
            std::fs::write(folder.path().join(name).with_extension(ending), text).unwrap();
        }
    }
    let status = Command::new("node")
        .arg("tests/live/reports.cjs")
        .env("REPORTS", folder.path())
        .status();
    assert!(status.unwrap().success());
}
