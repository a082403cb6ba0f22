//! A nested run is found again by what it is, in whatever order a call asks for it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foundry_runtime::store::Store as _;
use foundry_runtime::testing::Reply;
use foundry_runtime::{
    Agent, ChatError, ChatErrorKind, ChatRequest, Inputs, RunResult, Step, StopReason, ToolContext,
    ToolError, Workflow,
};

use crate::support::{World, refund};

/// A world whose clerk asks for one refund for each `!` in its task, fails on `corrupt`, and then
/// answers with the task's first word.
fn world() -> World {
    let world = World::new();
    let reply = |request: &ChatRequest| {
        let task = request.messages[0].text();
        let refunds = request.messages.iter().flat_map(|m| m.tool_results());
        match refunds.count() {
            _ if task.starts_with("corrupt") => {
                Reply::error(ChatError::new(ChatErrorKind::InvalidRequest, "corrupt"))
            }
            done if done < task.matches('!').count() => refund(done as u32),
            _ => Reply::text(task.split(' ').next().unwrap()),
        }
    };
    drop(world.client.clone().respond_with(reply));
    world
}

#[derive(Clone)]
struct Call {
    context: ToolContext,
    clerk: Agent,
    /// How often the step has started before.
    attempt: usize,
}

impl Call {
    async fn ask(&self, task: &str) -> Result<String, ToolError> {
        let result = self.context.run(&self.clerk, task).await?;
        Ok(result.text().to_owned())
    }

    /// Asks for each task in turn, and gives the answers by task.
    async fn ask_each(&self, tasks: &[&str]) -> Result<String, ToolError> {
        let mut answers = Vec::new();
        for task in tasks {
            answers.push(format!("{task}={}", self.ask(task).await?));
        }
        answers.sort();
        Ok(answers.join(" "))
    }
}

fn workflow<F>(world: &World, body: impl Fn(Call) -> F + Send + Sync + 'static) -> Workflow
where
    F: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    let (clerk, attempts) = (world.agent("clerk"), AtomicUsize::new(0));
    let step = Step::new("ask", move |inputs: Inputs| {
        body(Call {
            context: inputs.context().clone(),
            clerk: clerk.clone(),
            attempt: attempts.fetch_add(1, Ordering::Relaxed),
        })
    });
    Workflow::sequence("outer", [step]).unwrap()
}

/// Approves and resumes, each time through a fresh handle, and counts the pauses.
async fn finish(world: &World, workflow: &Workflow, mut result: RunResult) -> (String, usize) {
    for pauses in 0..10 {
        if *result.stop_reason() != StopReason::Paused {
            return (result.text().to_owned(), pauses);
        }
        world.approve_all().await;
        result = workflow.resume(&world.session()).await.unwrap();
    }
    panic!("it asks for ever");
}

async fn run(world: &World, workflow: &Workflow) -> (String, usize) {
    let first = workflow.run("go").session(&world.session()).await.unwrap();
    finish(world, workflow, first).await
}

#[tokio::test(start_paused = true)]
async fn joined_runs_keep_their_answers_when_their_order_changes_at_a_pause() {
    let world = world();
    let workflow = workflow(&world, |call| async move {
        let after = async |delay: usize, task| {
            tokio::time::sleep(Duration::from_secs(delay as u64)).await;
            call.ask(task).await
        };
        let (one, two) = tokio::join!(after(call.attempt * 2, "one"), after(1, "two!"));
        Ok(format!("{} {}", one?, two?))
    });
    assert_eq!(run(&world, &workflow).await, ("one two!".into(), 1));
    assert_eq!(world.client.requests().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_shuffled_loop_keeps_its_answers_through_retries_and_pauses() {
    for seed in 0..60 {
        let tasks = [["a", "b", "c"], ["a", "b!", "c"], ["a!", "b!", "c!!"]][seed % 3];
        let (world, failing) = (world(), seed / 3 % 4);
        let workflow = workflow(&world, move |call| async move {
            let mut tasks = tasks;
            fastrand::Rng::with_seed((seed * 100 + call.attempt) as u64).shuffle(&mut tasks);
            if call.attempt == failing {
                call.ask_each(&tasks[..2]).await?;
                return Err(ToolError::new("busy").transient());
            }
            call.ask_each(&tasks).await
        });
        let expected = tasks.map(|task| format!("{task}={task}")).join(" ");
        let refunds = tasks.concat().matches('!').count();
        assert_eq!(run(&world, &workflow).await, (expected, refunds), "{seed}");
        assert_eq!(world.calls().len(), refunds, "{seed}");
        assert_eq!(world.client.requests().len(), 3 + refunds, "{seed}");
    }
}

#[tokio::test]
async fn a_list_resumed_without_its_corrupt_item_does_not_run_it_again() {
    for tasks in [["corrupt", "a", "b"], ["a", "corrupt", "b"]] {
        let world = world();
        let workflow = workflow(&world, move |call| async move {
            let mut tasks = tasks.to_vec();
            tasks.retain(|task| call.attempt == 0 || *task != "corrupt");
            call.ask_each(&tasks).await
        });
        let failed = workflow.run("go").session(&world.session()).await;
        assert!(failed.unwrap_err().to_string().contains("corrupt"));
        let result = workflow.resume(&world.session()).await.unwrap();
        assert_eq!(result.text(), "a=a b=b");
        assert_eq!(world.client.requests().len(), 3);
    }
}

#[tokio::test]
async fn the_same_input_twice_is_two_runs() {
    let world = world();
    let workflow = workflow(
        &world,
        |call| async move { call.ask_each(&["a!", "a!"]).await },
    );
    assert_eq!(run(&world, &workflow).await, ("a!=a! a!=a!".into(), 2));
    assert_eq!(world.client.requests().len(), 4);
    assert_ne!(world.keys()[0], world.keys()[1]);
}

#[tokio::test]
async fn the_same_input_to_two_runners_is_two_runs() {
    let world = world();
    let other = Step::new("other", |_| async { Ok("other") });
    let other = Workflow::sequence("clerk", [other]).unwrap();
    let workflow = workflow(&world, move |call| {
        let other = other.clone();
        async move {
            if call.attempt == 0 {
                return call.ask("a!").await;
            }
            let first = call.context.run(other, "a!").await?;
            Ok(format!("{} {}", first.text(), call.ask("a!").await?))
        }
    });
    assert_eq!(run(&world, &workflow).await, ("other a!".into(), 1));
}

#[tokio::test]
async fn keyed_runs_go_on_whatever_their_inputs_and_order() {
    let world = world();
    let workflow = workflow(&world, |call| async move {
        let mut keys = ["a!", "b!"];
        keys.rotate_left(call.attempt % 2);
        let mut answers = BTreeMap::new();
        for key in keys {
            let task = format!("{key} at {}", call.attempt);
            let result = call.context.run_keyed(key, &call.clerk, task).await?;
            answers.insert(key, result.text().to_owned());
        }
        Ok(format!("{answers:?}"))
    });
    let expected = r#"{"a!": "a!", "b!": "b!"}"#.to_owned();
    assert_eq!(run(&world, &workflow).await, (expected, 2));
    assert_eq!(world.client.requests().len(), 4);
}

#[tokio::test]
async fn a_key_that_cannot_name_a_session_is_refused() {
    let (world, context) = (world(), ToolContext::new());
    for key in ["a\n".to_owned(), "a".repeat(129)] {
        let refused = context.run_keyed(&key, world.agent("clerk"), "a").await;
        assert!(format!("{refused:?}").contains("128 bytes"));
    }
    assert!(world.client.requests().is_empty());
}

#[tokio::test]
async fn the_one_input_that_holds_the_time_gets_through_two_approvals() {
    let world = world();
    let workflow = workflow(&world, |call| async move {
        call.ask(&format!("a!! at {}", call.attempt)).await
    });
    assert_eq!(run(&world, &workflow).await, ("a!!".into(), 2));
    assert_eq!(world.calls(), ["refund 0", "refund 1"]);
}

#[tokio::test]
async fn it_gets_through_them_after_a_failure_too() {
    let world = world();
    let down = ChatError::new(ChatErrorKind::Server, "down");
    world.script("clerk", [Reply::error(down)]);
    let workflow = workflow(&world, |call| async move {
        call.ask(&format!("a!! at {}", call.attempt)).await
    });
    let failed = workflow.run("go").session(&world.session()).await;
    assert!(failed.is_err());
    let paused = workflow.resume(&world.session()).await.unwrap();
    assert_eq!(finish(&world, &workflow, paused).await, ("a!!".into(), 2));
}

/// The first release wrote these logs, for a step that had asked for `one` and was paused in `two!`.
#[tokio::test]
async fn children_that_were_numbered_in_call_order_resume_in_another() {
    let world = world();
    let logs = include_str!("numbered_children.json");
    for (name, records) in serde_json::from_str::<BTreeMap<String, Vec<String>>>(logs).unwrap() {
        let session = match name.as_str() {
            "" => world.session(),
            child => world.session().child(child).unwrap(),
        };
        for (position, data) in (0..).zip(&records) {
            let appended = world.store.append(session.key().unwrap(), position, data);
            appended.await.unwrap();
        }
    }
    let workflow = workflow(&world, |call| async move {
        call.ask_each(&["two!", "one"]).await
    });
    world.approve_all().await;
    let result = workflow.resume(&world.session()).await.unwrap();
    assert_eq!(result.text(), "one=one two!=two!");
    assert_eq!(world.calls(), ["refund 0"]);
    assert_eq!(world.client.requests().len(), 1);
}
