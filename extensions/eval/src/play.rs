//! Plays one repeat of a case, and checks it.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::testing::{Exchange, Scenario};
use foundry_runtime::{
    ApprovalAnswer, ApprovalRequest, CallUsage, ChatClient, ChatErrorKind, ErrorKind, Question,
    Run, RunResult, Runner, StopReason,
};
use futures_util::FutureExt as _;
use serde_json::Value;
use tokio::time::Instant;

use crate::attempt::{Attempt, CheckResult, Outcome};
use crate::case::{Case, CaseTurn, Decision};
use crate::check::{Check, Finding, Kind, ask_judge};
use crate::cost::Prices;
use crate::coverage::Topology;
use crate::observed::{Observed, Played, result_of, runs_of};
use crate::transcript::{Line, add_answer, add_events};

pub(crate) type EachRun = Arc<dyn Fn(&Case, Run) -> Run + Send + Sync>;

/// Why an attempt did not come to its end.
type Stop = (Outcome, String);

/// What all attempts share.
pub(crate) struct Player {
    pub(crate) runner: Runner,
    pub(crate) each_run: Vec<EachRun>,
    pub(crate) timeout: Duration,
    pub(crate) judge: Option<Arc<dyn ChatClient>>,
    pub(crate) prices: Prices,
}

/// What an attempt has done so far. It outlives a panic.
#[derive(Default)]
struct Progress {
    /// Two cases can make the same request. By this, a recording gives each its own reply.
    tag: String,
    turns: Vec<Played>,
    /// How many of `turns` came to an answer.
    answered: usize,
    transcript: Vec<Line>,
    checks: Vec<CheckResult>,
    judge_calls: Vec<CallUsage>,
}

impl Player {
    pub(crate) async fn attempt(
        &self,
        case: &Arc<Case>,
        repeat: u32,
        topology: &Topology,
    ) -> Attempt {
        let mut so_far = Progress {
            tag: format!("{}#{repeat}", case.name()),
            ..Progress::default()
        };
        let played = caught(self.play(case, &mut so_far)).await;
        let stop = played
            .unwrap_or_else(|panic| Err((Outcome::Error, panic)))
            .err();
        self.check(case, &mut so_far).await;
        let Progress { turns, checks, .. } = so_far;
        let worst = checks.iter().rev().max_by_key(|check| check.outcome);
        let unmet = worst.filter(|check| check.outcome != Outcome::Passed);
        let (outcome, cause) = stop
            .or(unmet.map(|check| (check.outcome, check.to_string())))
            .unzip();
        Attempt {
            repeat,
            outcome: outcome.unwrap_or(Outcome::Passed),
            cause,
            checks,
            usage: turns.iter().map(Played::usage).sum(),
            cost: turns.iter().map(|turn| turn.cost.clone()).sum(),
            judge_cost: self.prices.cost(&so_far.judge_calls),
            seconds: turns
                .iter()
                .map(|turn| turn.duration)
                .sum::<Duration>()
                .as_secs_f64(),
            transcript: so_far.transcript,
            reached: topology.reached(&turns),
        }
    }

    async fn play(&self, case: &Arc<Case>, so_far: &mut Progress) -> Result<(), Stop> {
        let tag: Arc<str> = so_far.tag.as_str().into();
        let scenario = Scenario::new(&self.runner).nested_events();
        let mut scenario = scenario.each_run(move |run| run.tag(Arc::clone(&tag)));
        if let Some(deadline) = Instant::now().checked_add(self.timeout) {
            scenario = scenario.each_run(move |run| run.deadline(deadline.into_std()));
        }
        for setting in &self.each_run {
            let (setting, case) = (Arc::clone(setting), Arc::clone(case));
            scenario = scenario.each_run(move |run| setting(&case, run));
        }
        for turn in &case.turns {
            let (started, mut exchanges) = (Instant::now(), Vec::new());
            let ended = converse(&scenario, turn, &mut exchanges, &mut so_far.transcript).await;
            let duration = started.elapsed();
            let result = exchanges.iter().rev().find_map(result_of);
            let played = Played {
                input: turn.input.clone(),
                cost: self
                    .prices
                    .cost(result.into_iter().flat_map(RunResult::usage_by_call)),
                runs: runs_of(&exchanges, scenario.session()).await,
                exchanges,
                duration,
            };
            if ended.is_ok() {
                add_answer(&mut so_far.transcript, self.runner.name(), played.answer());
            }
            let fault = survived_fault(&played);
            so_far.turns.push(played);
            fault.map_or(ended, |cause| Err((Outcome::Error, cause)))?;
            so_far.answered += 1;
        }
        Ok(())
    }

    async fn check(&self, case: &Case, so_far: &mut Progress) {
        let (answered, all) = (so_far.answered, case.turns.len());
        let of_turns = case.turns[..answered].iter().enumerate();
        let of_turns =
            of_turns.map(|(at, turn)| (&turn.checks, at..at + 1, (all > 1).then_some(at + 1)));
        let overall = (answered == all).then_some((&case.overall, 0..all, None));
        let scopes: Vec<_> = of_turns.chain(overall).collect();
        for (checks, range, turn) in scopes {
            for check in checks {
                let finding = self.apply(check, range.clone(), so_far);
                let (outcome, found) = match caught(finding).await.unwrap_or_else(Finding::Unknown)
                {
                    Finding::Holds(reason) => (Outcome::Passed, reason),
                    Finding::Fails(found) => (Outcome::Failed, Some(found)),
                    Finding::Unknown(cause) => (Outcome::Error, Some(cause)),
                };
                let check = check.label.clone();
                so_far.checks.push(CheckResult {
                    check,
                    turn,
                    outcome,
                    found,
                });
            }
        }
    }

    /// A check looks at `turns`. A judge also reads those before them.
    async fn apply(&self, check: &Check, turns: Range<usize>, so_far: &mut Progress) -> Finding {
        if let (Kind::Judge(rubric), Some(judge)) = (&check.kind, &self.judge) {
            let asked = ask_judge(&**judge, rubric, &so_far.turns[..turns.end], &so_far.tag);
            let asked = tokio::time::timeout(self.timeout, asked);
            let late = |_| (Finding::Unknown("the judge timed out".to_owned()), None);
            let (finding, call) = asked.await.unwrap_or_else(late);
            so_far.judge_calls.extend(call);
            return finding;
        }
        let turns = &so_far.turns[turns];
        match turns
            .last()
            .and_then(|turn| result_of(turn.exchanges.last()?))
        {
            Some(result) => check.apply(&Observed { turns, result }),
            None => Finding::Unknown("the run has no result".to_owned()),
        }
    }
}

/// Sends the turn's message, and answers what the run then waits for.
async fn converse(
    scenario: &Scenario,
    turn: &CaseTurn,
    exchanges: &mut Vec<Exchange>,
    transcript: &mut Vec<Line>,
) -> Result<(), Stop> {
    transcript.push(Line::of_user("says", &turn.input));
    let mut exchange = scenario.say(&turn.input).await;
    let mut replies = turn.replies.iter();
    loop {
        add_events(transcript, exchange.events());
        let paused = paused_result(&exchange);
        exchanges.push(exchange);
        let Some(paused) = paused? else {
            return Ok(());
        };
        let (approvals, questions) = (paused.pending_approvals(), paused.pending_questions());
        exchange = if !approvals.is_empty() {
            if let Some(open) = approvals
                .iter()
                .find(|request| !turn.decisions.contains_key(request.tool()))
            {
                let (tool, arguments) = (open.tool(), open.arguments());
                let cause = format!(
                    "`{tool}` {arguments} waits for approval; give the turn `approve` or `deny` for it"
                );
                return Err((Outcome::Unanswered, cause));
            }
            scenario
                .answer(|request| decide(turn, request, transcript))
                .await
        } else if let Some(open) = questions.get(replies.len()) {
            let cause = format!(
                "the question {:?} waits for an answer; give the turn `answer_with` for it",
                open.text()
            );
            return Err((Outcome::Unanswered, cause));
        } else if !questions.is_empty() {
            let reply = |question: &Question| {
                let value = fitted(replies.next().unwrap_or(&Value::Null), question);
                let shown = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                transcript.push(Line::of_user("answers", shown));
                question.answer(value)
            };
            scenario.answer_questions(reply).await
        } else {
            // Whatever it waited for has expired.
            scenario.resume().await
        };
    }
}

fn paused_result(exchange: &Exchange) -> Result<Option<RunResult>, Stop> {
    match exchange.error() {
        Some(error) if *error.kind() == ErrorKind::Deadline => {
            Err((Outcome::TimedOut, error.to_string()))
        }
        Some(error) => Err((Outcome::Error, error.to_string())),
        None => Ok(Some(exchange.result())
            .filter(|run| *run.stop_reason() == StopReason::Paused)
            .cloned()),
    }
}

fn decide(
    turn: &CaseTurn,
    request: &ApprovalRequest,
    transcript: &mut Vec<Line>,
) -> ApprovalAnswer {
    let (does, text, answer) = match turn.decisions.get(request.tool()) {
        Some(Decision::Approve) => ("approves", String::new(), request.approve()),
        Some(Decision::ApproveWith(arguments)) => (
            "corrects",
            arguments.to_string(),
            request.approve_with(arguments),
        ),
        Some(Decision::Deny(reason)) => ("denies", reason.clone(), request.deny(reason)),
        None => (
            "denies",
            String::new(),
            request.deny("The case has no answer."),
        ),
    };
    transcript.push(Line::of_user(format!("{does} {}", request.tool()), text));
    answer
}

/// A cell holds only text, so `2` or `TRUE` is read as JSON for a question that takes no text.
fn fitted(reply: &Value, question: &Question) -> Value {
    let types = &question.schema()["type"];
    let types = types
        .as_array()
        .map_or(std::slice::from_ref(types), Vec::as_slice);
    let takes_text = types.iter().any(|kind| kind == "string" || kind.is_null());
    let parse = |text: &str| {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.to_lowercase()))
    };
    let parsed = reply
        .as_str()
        .filter(|_| !takes_text)
        .and_then(|text| parse(text).ok());
    parsed.unwrap_or_else(|| reply.clone())
}

/// A run goes on after a tool panics or an optional branch fails. Its answer then says nothing about
/// the model, if the cause was a bug or a request that the recording lacks.
fn survived_fault(turn: &Played) -> Option<String> {
    let mut stages = turn.runs.iter().flat_map(|run| run.result.stages());
    stages.find_map(|stage| {
        let mut failures = stage.tool_failures.iter();
        let panic = failures.find(|failure| failure.cause.starts_with("panicked: "));
        let own = stage.error.as_ref().filter(|error| match error {
            ErrorKind::Chat(error) => error.kind == ChatErrorKind::Config,
            _ => matches!(error, ErrorKind::Panic { .. }),
        });
        let panic = panic.map(|failure| format!("the tool `{}` {}", failure.tool, failure.cause));
        panic.or(own.map(ErrorKind::to_string))
    })
}

/// Runs users' code, and says so if it panics.
async fn caught<T>(future: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(future)
        .catch_unwind()
        .await
        .map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied());
            format!("panicked: {}", text.unwrap_or("no message"))
        })
}
