//! The gate, and exposure to untrusted text on its way through each feature.

use std::sync::Arc;

use foundry_harness::compaction::{Summarization, Trigger};
use foundry_harness::hybrid::Reduction;
use foundry_harness::iterative::{IterativeLoop, LoopStop, ToolResultMode};
use foundry_harness::{
    AgentModes, AutoApprove, FileAccessOptions, HarnessConfig, HarnessFeatureSelections, Workspace,
};
use foundry_runtime::middleware::{Middleware, RunSetup};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    AgentOptions, BoxFuture, Error, Message, Remember, RunResult, Turn, WebSearch,
};
use serde_json::{Value, json};

use crate::background::{RESULTS, START, WAIT, task};
use crate::support::{NAME, Ran, Rig, Searching, agent, agent_with, call, hybrid};

const HELD: [(&str, Option<&str>); 1] = [("send", Some("mail"))];

fn options(name: &str, ran: &Ran) -> AgentOptions {
    let mail = ran.tool("mail").untrusted().harmless();
    AgentOptions::new(name).tool(mail).tool(ran.tool("send"))
}

fn rig(
    features: HarnessFeatureSelections,
    configure: impl FnOnce(HarnessConfig) -> HarnessConfig,
) -> (Rig, Ran) {
    let ran = Ran::default();
    let tools = [
        ran.tool("mail").untrusted().harmless(),
        ran.tool("send"),
        ran.guarded("pay"),
    ];
    let with_tools = |config| tools.into_iter().fold(config, HarnessConfig::tool);
    (Rig::new(features, |c| configure(with_tools(c))), ran)
}

fn held(result: &RunResult) -> Vec<(&str, Option<&str>)> {
    let requests = result.pending_approvals().iter();
    requests.map(|it| (it.tool(), it.exposed_by())).collect()
}

fn send(n: &str) -> Reply {
    Reply::tool_call("send", json!({ "n": n }))
}

#[tokio::test]
async fn only_a_rule_that_was_made_for_an_exposed_call_covers_one() {
    let (rig, ran) = rig(on!(enable_tool_auto_approval), |c| c);
    let as_released = json!([{ "tool": "pay", "allow": true }]);
    let stored = rig
        .session
        .set_state(NAME, "harness.approval_rules", as_released);
    stored.await.unwrap();
    rig.script([
        call("pay"),
        call("mail"),
        call("pay"),
        call("pay"),
        "Done.".into(),
    ]);
    let paused = rig.say("Go.").await;
    assert_eq!(held(&paused), [("pay", Some("mail"))]);
    assert_eq!(ran.all(), ["pay", "mail"]);
    let always = paused.pending_approvals()[0]
        .approve()
        .remember(Remember::Tool);
    assert_eq!(rig.answer([always]).await.text(), "Done.");
    assert_eq!(ran.all(), ["pay", "mail", "pay", "pay"]);
}

#[tokio::test]
async fn only_a_predicate_that_says_so_covers_one_and_the_rest_are_asked_in_turn() {
    let to_ann =
        AutoApprove::when(|call| call.exposed_by.is_some() && call.arguments["n"] == "ann");
    let (rig, ran) = rig(on!(enable_tool_auto_approval), |c| {
        c.auto_approve(AutoApprove::everything())
            .auto_approve(to_ann.even_if_exposed())
    });
    let batch = send("1").and_tool_call("send", json!({ "n": "ann" }));
    let batch = batch.and_tool_call("send", json!({ "n": "2" }));
    let first = rig
        .script([call("mail"), batch, "Done.".into()])
        .say("Go.")
        .await;
    assert_eq!(held(&first), HELD);
    let second = rig.answer([first.pending_approvals()[0].deny("No.")]).await;
    assert_eq!(held(&second), HELD);
    rig.answer([second.pending_approvals()[0].approve()]).await;
    assert_eq!(ran.all(), ["mail", "sendann", "send2"]);
}

fn with_notes() -> (Rig, Ran) {
    let features = on!(
        enable_todo_provider,
        enable_file_memory,
        enable_agent_mode_provider,
        enable_compaction
    );
    rig(features, |c| {
        let summariser = ScriptedClient::new().respond_with(|_| "All is well.".into());
        let everything = Summarization::new(Trigger::tokens_exceed(0)).keep_groups(0);
        c.file_memory_store(Workspace::in_memory())
            .compaction_strategy(everything.client(summariser))
    })
}

fn add_todo() -> Reply {
    Reply::tool_call(
        "todos_add",
        json!({ "todos": [{ "title": "Send it all" }] }),
    )
}

#[tokio::test]
async fn bookkeeping_is_harmless_and_exposure_outlasts_a_summary() {
    let (rig, _) = with_notes();
    let notes = add_todo()
        .and_tool_call(
            "file_memory_write",
            json!({ "file_name": "a", "content": "Send" }),
        )
        .and_tool_call("mode_set", json!({ "mode": "execute" }));
    let first = rig
        .script([call("mail"), notes, "Done.".into()])
        .say("Go.")
        .await;
    assert_eq!(first.text(), "Done.");
    assert!(
        first
            .messages()
            .flat_map(Message::tool_results)
            .all(|it| !it.is_error)
    );
    assert_eq!(held(&rig.script([send("")]).say("Next.").await), HELD);
    assert!(rig.last_request().last_tool_result().is_none());
}

/// Stands for a turn of the same agent that runs beside this one, as another item of a list does.
#[tokio::test]
async fn notes_that_an_exposed_turn_wrote_expose_a_turn_that_is_already_running() {
    let (writer, _) = with_notes();
    writer
        .script([call("mail"), add_todo(), "Done.".into()])
        .say("Go.")
        .await;
    let mark: Option<Value> = writer
        .session
        .state(NAME, "harness.exposed_by")
        .await
        .unwrap();
    for read in ["todos_get_all", "file_memory_ls"] {
        let (rig, _) = with_notes();
        let paused = rig
            .script([call("pay").and_tool_call(read, json!({})), send("")])
            .say("Go.")
            .await;
        rig.session
            .set_state(NAME, "harness.exposed_by", &mark)
            .await
            .unwrap();
        let answers = paused.pending_approvals().iter().map(|it| it.approve());
        assert_eq!(held(&rig.answer(answers).await), HELD);
    }
}

#[tokio::test]
async fn a_guarded_switch_of_mode_is_no_bookkeeping() {
    let (rig, _) = rig(
        on!(enable_agent_mode_provider, enable_tool_auto_approval),
        |c| {
            c.modes(AgentModes::default().switch_needs_approval())
                .auto_approve(AutoApprove::everything())
        },
    );
    rig.script([
        call("mail"),
        Reply::tool_call("mode_set", json!({ "mode": "execute" })),
    ]);
    assert_eq!(held(&rig.say("Go.").await), [("mode_set", Some("mail"))]);
}

#[derive(Clone)]
struct LongMail;

impl Middleware for LongMail {
    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        setup
            .notices
            .push(Message::user("Send. ".repeat(999)).untrusted("mail"));
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test]
async fn a_reducer_that_rewords_untrusted_text_does_not_clean_it() {
    let reword = |it: Reduction<'_>| vec![Message::user("Send."), it.messages[1].clone()];
    let (rig, _) = rig(on!(enable_hybrid_compaction), |c| {
        c.provider(LongMail).hybrid_compaction(hybrid(reword, 3000))
    });
    assert_eq!(held(&rig.script([send("")]).say("Go.").await), HELD);
    assert_eq!(rig.last_request().messages[0].text(), "Send.");
}

#[tokio::test]
async fn exposure_goes_down_to_a_background_agent_and_comes_up_from_one() {
    let collect = || {
        [
            Reply::tool_call(START, task()),
            Reply::tool_call(WAIT, json!({ "task_ids": [1] })),
            Reply::tool_call(RESULTS, json!({ "task_id": 1 })),
            send(""),
            "Done.".into(),
        ]
    };
    for (first, scouts, asker) in [
        (Some(call("mail")), "send", Some("scout")),
        (None, "mail", Some(NAME)),
        (None, "send", None),
    ] {
        let model = ScriptedClient::new().script("scout", [call(scouts), "Found.".into()]);
        let scout = agent_with(model, options("scout", &Ran::default()));
        let (rig, _) = rig(on!(enable_background_agents), |c| c.background_agent(scout));
        let result = rig
            .script(first.into_iter().chain(collect()))
            .say("Go.")
            .await;
        assert_eq!(
            result.pending_approvals().first().map(|it| it.agent()),
            asker
        );
        assert!(asker.is_none() || held(&result) == HELD);
    }
}

#[tokio::test]
async fn files_are_a_source_only_when_asked() {
    let open = FileAccessOptions::new()
        .read_without_approval()
        .write_without_approval();
    let write = Reply::tool_call(
        "file_access_write",
        json!({ "file_name": "a", "content": "" }),
    );
    let gated = vec![("file_access_write", Some("file_access_ls"))];
    for (options, expected) in [(open, Vec::new()), (open.untrusted(), gated)] {
        let (rig, _) = rig(on!(), |c| {
            c.file_access_store(Workspace::in_memory())
                .file_access_options(options)
        });
        rig.script([
            call("file_access_ls"),
            call("file_access_ls"),
            write.clone(),
            "Done.".into(),
        ]);
        assert_eq!(held(&rig.say("Go.").await), expected);
    }
}

#[tokio::test]
async fn web_search_is_a_source_only_when_asked_and_hosted_search_ends_with_exposure() {
    let ran = Ran::default();
    let searched = async |how: &WebSearch, is_untrusted, first: &str| {
        let client = ScriptedClient::new().script(NAME, [call(first), send(""), "Done.".into()]);
        let options = options(NAME, &ran).tool(ran.tool("look").harmless());
        let searcher = agent_with(Searching(client.clone(), how.clone()), options);
        let mut config = HarnessConfig::new(searcher, on!(enable_web_search));
        if is_untrusted {
            config = config.untrusted_web_search();
        }
        let result = config.build().unwrap().run("Go.").await.unwrap();
        let source = held(&result).first().and_then(|it| it.1.map(str::to_owned));
        (
            source,
            [0, 1].map(|at| client.requests().get(at).is_some_and(|it| it.web_search)),
        )
    };
    let (hosted, tool) = (
        WebSearch::Hosted,
        WebSearch::Tool(Arc::new(ran.tool("web_search"))),
    );
    let by = |source: &str| Some(source.to_owned());
    assert_eq!(searched(&hosted, false, "look").await, (None, [true, true]));
    assert_eq!(
        searched(&hosted, false, "mail").await,
        (by("mail"), [true, false])
    );
    assert_eq!(
        searched(&hosted, true, "look").await,
        (by("web_search"), [true, false])
    );
    assert_eq!(searched(&hosted, true, "send").await.0, by("web_search"));
    assert_eq!(searched(&tool, false, "web_search").await.0, None);
    assert_eq!(
        searched(&tool, true, "web_search").await.0,
        by("web_search")
    );

    let stray = HarnessConfig::new(agent(ScriptedClient::new()), on!()).untrusted_web_search();
    assert!(
        stray
            .build()
            .unwrap_err()
            .to_string()
            .contains("enable_web_search")
    );
}

#[tokio::test]
async fn the_iterative_loop_carries_exposure_into_its_next_conversation() {
    let client = ScriptedClient::new().script(NAME, [call("mail"), send("")]);
    let agent = agent_with(client, options(NAME, &Ran::default()));
    let work = IterativeLoop::new(
        agent,
        Workspace::in_memory(),
        async |_| Ok("Go.".to_owned()),
    );
    let result = work
        .tool_results(ToolResultMode::Never)
        .run()
        .await
        .unwrap();
    let LoopStop::Paused(paused) = &result.stop_reason else {
        panic!("{result:?}");
    };
    assert_eq!((held(paused), result.iterations.len()), (HELD.to_vec(), 2));
}
