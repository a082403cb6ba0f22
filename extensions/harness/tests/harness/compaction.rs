use std::future::ready;

use foundry_harness::compaction::{
    CompactionStrategy, History, SlidingWindow, Summarization, ToolCollapse, Trigger, Truncation,
};
use foundry_harness::hybrid::Reduction;
use foundry_harness::{HarnessConfig, LoopEvaluator};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    BoxFuture, ChatError, ChatErrorKind, ChatResponse, Error, FinishReason, Message, Turn,
};

use crate::support::{NAME, Ran, Rig, call, exchange, hybrid, texts};

struct Noting(Ran);

impl CompactionStrategy for Noting {
    fn compact<'a>(&'a self, _: &'a Turn, _: &'a mut History) -> BoxFuture<'a, Result<(), Error>> {
        self.0.note("strategy");
        Box::pin(ready(Ok(())))
    }
}

/// A system message, `turns` turns of three groups each, and the new input.
fn conversation(turns: usize, result: &str) -> Vec<Message> {
    let mut messages = vec![Message::system("Rules.")];
    for turn in 1..=turns {
        messages.push(Message::user(format!("Q{turn}")));
        messages.extend(exchange("call_1", result));
        messages.push(Message::assistant(format!("A{turn}")));
    }
    messages.push(Message::user("Now"));
    messages
}

async fn sent(
    messages: Vec<Message>,
    set: impl FnOnce(HarnessConfig) -> HarnessConfig,
) -> Vec<String> {
    let rig = Rig::new(on!(enable_compaction), set);
    rig.script(["Fine."]).harness.run(messages).await.unwrap();
    texts(&rig.last_request().messages)
}

async fn kept_by(strategy: impl CompactionStrategy, turns: usize) -> Vec<String> {
    sent(conversation(turns, "seen"), |c| {
        c.compaction_strategy(strategy)
    })
    .await
}

#[tokio::test]
async fn over_two_rounds_the_strategy_is_consulted_once_and_the_reducer_sees_both_requests() {
    for (per_turn, per_request, expected) in [
        (
            true,
            true,
            &["strategy", "reducer 1", "look", "reducer 3"][..],
        ),
        (true, false, &["strategy", "look"]),
        (false, true, &["reducer 1", "look", "reducer 3"]),
    ] {
        let (ran, mut features) = (Ran::default(), on!());
        (
            features.enable_compaction,
            features.enable_hybrid_compaction,
        ) = (per_turn, per_request);
        let noted = ran.clone();
        let reducer = move |reduction: Reduction<'_>| {
            noted.note(format!("reducer {}", reduction.messages.len()));
            reduction.messages.to_vec()
        };
        let rig = Rig::new(features, |mut c| {
            if per_turn {
                c = c.compaction_strategy(Noting(ran.clone()));
            }
            if per_request {
                c = c.hybrid_compaction(hybrid(reducer, 5000).trigger_margin_bytes(4999));
            }
            c.tool(ran.tool("look"))
        });
        rig.script([call("look"), "Done.".into()]).say("Go.").await;
        assert_eq!(ran.all(), expected);
    }
}

#[tokio::test]
async fn neither_a_resume_nor_an_iteration_consults_the_strategy_again() {
    let ran = Ran::default();
    let rig = Rig::new(on!(enable_compaction, enable_loop_evaluation), |c| {
        c.compaction_strategy(Noting(ran.clone()))
            .loop_evaluator(LoopEvaluator::completion_marker("DONE"))
            .tool(ran.guarded("pay"))
    });
    let paused = rig
        .script([call("pay"), "More.".into(), "DONE".into()])
        .say("Go.")
        .await;
    rig.answer([paused.pending_approvals()[0].approve()]).await;
    assert_eq!(ran.all(), ["strategy", "pay"]);
}

#[tokio::test]
async fn the_default_collapses_above_half_and_drops_above_four_fifths() {
    // Each result is 1,000 tokens.
    let within = async |budget: u32| {
        let set = |c: HarnessConfig| {
            c.max_context_window_tokens(budget + 100)
                .max_output_tokens(100)
        };
        sent(conversation(2, &"x".repeat(4000)), set).await
    };
    let short = format!("[Earlier tool calls]\nlook({{}}): {}…", "x".repeat(200));
    assert_eq!(
        within(5000).await,
        ["Rules.", "Q1", "", "", "A1", "Q2", "", "", "A2", "Now"]
    );
    assert_eq!(
        within(3000).await,
        ["Rules.", "Q1", &short, "A1", "Q2", "", "", "A2", "Now"]
    );
    assert_eq!(
        within(1000).await,
        ["Rules.", "Q1", &short, "A1", "Q2", &short, "A2", "Now"]
    );
    assert_eq!(
        within(100).await,
        ["Rules.", "A1", "Q2", &short, "A2", "Now"]
    );
    assert_eq!(within(1).await, ["Rules.", "A2", "Now"]);
}

#[tokio::test]
async fn each_strategy_spares_its_minimum() {
    // Of the newest 32 groups, 10 are exchanges of two messages. The system message stays too.
    assert_eq!(
        kept_by(Truncation::new(Trigger::always()), 20).await.len(),
        32 + 10 + 1
    );
    let collapsed = kept_by(ToolCollapse::new(Trigger::always()), 20).await;
    assert_eq!(
        collapsed
            .iter()
            .filter(|text| text.starts_with("[Earlier"))
            .count(),
        15
    );
    assert_eq!(
        kept_by(SlidingWindow::new(Trigger::always()), 20).await,
        ["Rules.", "Now"]
    );
    let nothing = Truncation::new(Trigger::always()).keep_groups(0);
    assert_eq!(kept_by(nothing, 20).await, ["Rules.", "Now"]);
}

#[tokio::test]
async fn triggers_count_and_strategies_chain() {
    let truncate = |trigger| Truncation::new(trigger).keep_groups(0);
    assert_eq!(
        kept_by(truncate(Trigger::groups_exceed(4)), 3).await,
        ["Rules.", "", "", "A3", "Now"]
    );
    assert_eq!(
        kept_by(truncate(Trigger::messages_exceed(4)), 3).await,
        ["Rules.", "A3", "Now"]
    );
    let collapse = ToolCollapse::new(Trigger::always()).keep_groups(0);
    let chain = SlidingWindow::new(Trigger::turns_exceed(2)).then(collapse);
    assert_eq!(
        kept_by(chain, 3).await,
        [
            "Rules.",
            "Q3",
            "[Earlier tool calls]\nlook({}): seen",
            "A3",
            "Now"
        ]
    );
    let by_word = |c: HarnessConfig| {
        c.compaction_strategy(truncate(Trigger::tokens_exceed(300)))
            .tokenizer(|_| 100)
    };
    assert_eq!(
        sent(conversation(3, ""), by_word).await,
        ["Rules.", "A3", "Now"]
    );
}

#[tokio::test]
async fn a_summary_is_carried_into_later_turns_and_the_history_stays_whole() {
    let writer = ScriptedClient::new().script(NAME, ["It went well."]);
    let strategy = Summarization::new(Trigger::groups_exceed(12)).client(writer.clone());
    let rig = Rig::new(on!(enable_compaction), |c| c.compaction_strategy(strategy));
    let run = rig.script(["Fine."]).harness.run(conversation(4, "seen"));
    run.session(&rig.session).await.unwrap();
    let summarised = "User: Q1\nAssistant called look with {}\nlook returned seen\nAssistant: A1\n\
                      User: Q2\nAssistant called look with {}\nlook returned seen\n";
    assert_eq!(writer.requests()[0].last_user_text(), summarised);
    let later = texts(&rig.next_request().await.messages);
    assert_eq!(
        later[..3],
        [
            "Rules.",
            "[Summary of the earlier conversation]\nIt went well.",
            "A2"
        ]
    );
    assert_eq!(
        (writer.requests().len(), rig.history().await.len()),
        (1, 21)
    );
}

#[tokio::test]
async fn a_failed_summary_changes_nothing() {
    let mut cut_short = ChatResponse::new(Message::assistant("It"));
    cut_short.finish_reason = FinishReason::Length;
    let down = Reply::error(ChatError::new(ChatErrorKind::Server, "down"));
    for reply in [down, " ".into(), cut_short.into()] {
        let writer = ScriptedClient::new().script(NAME, [reply]);
        let strategy = Summarization::new(Trigger::always()).client(writer.clone());
        assert_eq!(kept_by(strategy, 4).await, texts(&conversation(4, "seen")));
        writer.assert_finished();
    }
}
