//! One session with the records of version 2 that no other scenario writes.

use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::middleware::{Decision, Middleware, ToolBatch};
use foundry_runtime::topology::ExternalRun;
use foundry_runtime::{
    Agent, AgentOptions, BoxFuture, Edge, Error, ErrorKind, File, FunctionTool, Inputs, Message,
    Runner, Session, Step, ToolContext, Turn, Workflow,
};
use serde_json::Value;

use super::witness::Witness;

pub(crate) const PDF: &[u8] = b"%PDF-1.7\n\xff\x00";
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

struct ApproveAll;

impl Middleware for ApproveAll {
    fn before_tools<'a>(
        &'a self,
        _: &'a Turn,
        batch: &'a mut ToolBatch,
    ) -> BoxFuture<'a, Result<(), Error>> {
        for call in batch.calls() {
            call.decision = Decision::ApprovedEvenIfExposed;
        }
        Box::pin(async { Ok(()) })
    }
}

fn witness() -> Witness {
    Witness {
        report: Arc::new(drop),
        has_digests: false,
    }
}

/// A rule approves its one call, which returns a file.
pub(crate) fn clerk() -> Agent {
    let print = |_: Value, _: ToolContext| async { Ok(File::text("receipt.txt", "paid")) };
    let print = FunctionTool::new("print", "", print).requires_approval();
    witness().agent(
        AgentOptions::new("clerk")
            .tool(print)
            .middleware(ApproveAll),
    )
}

/// Runs for a list of one message, loops in a quarantine until its bound, and gives a typed string.
fn sorting(max_items: usize) -> Workflow {
    let list = Step::typed("list", |inputs: Inputs| async move {
        Ok(inputs.messages().to_vec())
    });
    let check = Step::typed("check", |_: Inputs| async { Ok(true) });
    let graph = Workflow::graph("sorting", list)
        .node(clerk())
        .node(check.quarantine::<bool>())
        .node(Step::typed("last", |_: Inputs| async { Ok("null") }))
        .edge(
            Edge::new("list", "clerk")
                .each(Vec::<Message>::clone)
                .max_items(max_items),
        )
        .edge(Edge::new("clerk", "check"))
        .edge(Edge::new("check", "check").repeat(1))
        .edge(Edge::new("check", "last").otherwise());
    graph.build().unwrap()
}

pub(crate) fn asking() -> Workflow {
    let ask = Step::new("ask", |inputs: Inputs| async move {
        let ask = |text| inputs.context().ask::<u32>(text);
        let first = ask("Answered?").key("first").await?;
        let late = ask("Expired?").expires_in(Duration::ZERO).await;
        assert!(late.unwrap_err().is_expired());
        assert!(ask("Declined?").await.unwrap_err().is_declined());
        let last = ask("Open?").expires_in(CENTURY).await?;
        Ok(format!("{first} expired declined {last}"))
    });
    Workflow::graph("asking", ask).build().unwrap()
}

/// Leaves the session paused at the last question of [`asking`].
pub(crate) async fn fill(session: &Session) {
    let letter =
        || Message::user("Sort this.").with_file(File::new("a.pdf", "application/pdf", PDF));
    let run = sorting(1).run(letter()).untrusted_input();
    run.session(session).await.unwrap();
    let run = sorting(1).run(vec![letter(), letter()]);
    run.session(session).await.unwrap_err();

    let nesting = Workflow::graph("nesting", sorting(1)).build().unwrap();
    nesting.run("Again.").session(session).await.unwrap();

    let refund = witness().tool("refund").editable(["caller"]);
    let editor = witness().agent(AgentOptions::new("editor").tool(refund));
    let run = editor.run("Refund.").requests_expire_in(CENTURY);
    run.session(session).await.unwrap();

    // An engine can end a run with any error.
    let (type_name, id, cause) = ("Customer".into(), "7".into(), "no number".into());
    let errors = [
        ErrorKind::MissingValue { type_name },
        ErrorKind::InvalidAnswer { id, cause },
        ErrorKind::InputRefused {
            by: "guard".into(),
            reason: "rude".into(),
        },
        ErrorKind::AnswerRefused {
            by: "guard".into(),
            agent: "editor".into(),
            reason: "rude".into(),
        },
    ];
    for (claim, error) in errors.into_iter().enumerate() {
        let run = ExternalRun::new(session, claim.to_string());
        run.open(&Runner::from(&editor), Some("Go.".into()))
            .await
            .unwrap();
        run.close(Some(error)).await.unwrap_err();
    }

    let asking = asking();
    let mut paused = asking.run("Ask.").session(session).await.unwrap();
    loop {
        let question = paused.pending_questions().first();
        let answer = match question.map(|question| (question, question.text())) {
            Some((_, "Open?")) => break,
            Some((question, "Declined?")) => Some(question.decline("no")),
            Some((question, _)) => Some(question.answer(1)),
            None => None,
        };
        paused = asking.resume(session).answers(answer).await.unwrap();
    }
    session.inject(letter()).await.unwrap();
}
