//! The conversation: messages, approvals and commands.

use foundry_harness::{Effective, Feature, FeatureReport, Harness, Skills};
use foundry_runtime::{Error, Run, Session, StopReason};

use crate::terminal::{self, say};

const HELP: &str = "\
/todos        the todo list
/mode [NAME]  show the mode, or switch to plan or execute
/rules        what is always or never allowed
/forget       drop those rules
/skills       the skills, which come from .skills in the folder too
/features     what the harness has on
/retry        go on after a failure
/new          forget this conversation
/quit         leave; the conversation is kept";

pub struct Chat {
    pub harness: Harness,
    pub session: Session,
    pub skills: Skills,
    pub report: Vec<FeatureReport>,
}

fn say_all(lines: impl Iterator<Item = String>) {
    let lines: Vec<_> = lines.collect();
    say(&if lines.is_empty() {
        "None.".to_owned()
    } else {
        lines.join("\n")
    });
}

impl Chat {
    fn has(&self, feature: Feature) -> bool {
        let mut rows = self.report.iter();
        rows.any(|row| row.feature == feature && row.effective == Effective::Enabled)
    }

    pub async fn run(&self) -> Result<(), Error> {
        let earlier = self.session.result().await?;
        let mut next = match earlier.as_ref().map(|run| run.stop_reason()) {
            Some(StopReason::Paused) => Some("/retry".to_owned()),
            Some(StopReason::Unfinished) => {
                say("The last request was not finished. /retry goes on with it.");
                None
            }
            Some(_) => {
                say("This goes on from your last conversation here. /new starts afresh.");
                None
            }
            None => None,
        };
        loop {
            let mode = self.harness.mode(&self.session).await.unwrap_or_default();
            match next
                .take()
                .or_else(|| terminal::ask(&format!("\n{mode}> ")))
                .as_deref()
            {
                None | Some("/quit" | "/exit") => return Ok(()),
                Some(line) => {
                    if let Err(error) = self.handle(line).await {
                        say(&format!("Error: {error}"));
                    }
                }
            }
        }
    }

    async fn handle(&self, line: &str) -> Result<(), Error> {
        let (harness, session) = (&self.harness, &self.session);
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["/todos"] => say_all(harness.todos(session).await?.iter().map(|item| {
                format!(
                    "[{}] {}",
                    if item.is_complete { 'x' } else { ' ' },
                    item.title
                )
            })),
            ["/mode"] => say(harness.mode(session).await?),
            ["/mode", mode] => harness.set_mode(session, mode).await?,
            ["/rules"] => say_all(harness.approval_rules(session).await?.iter().map(|rule| {
                format!(
                    "{} allow {}",
                    if rule.allow { "always" } else { "never" },
                    rule.tool
                )
            })),
            ["/forget"] => {
                harness.retain_approval_rules(session, |_| false).await?;
                say("The rules are gone.");
            }
            ["/skills"] => {
                say_all(
                    self.skills
                        .iter()
                        .map(|s| format!("{}: {}", s.name(), s.description())),
                );
            }
            ["/features"] => say_all(self.report.iter().map(ToString::to_string)),
            ["/retry"] => self.converse(harness.resume(session)).await?,
            ["/new"] => self.forget_conversation().await?,
            [first, ..]
                if first
                    .strip_prefix('/')
                    .is_some_and(|rest| !rest.contains('/')) =>
            {
                say(HELP)
            }
            _ => self.converse(harness.run(line).session(session)).await?,
        }
        Ok(())
    }

    async fn converse(&self, run: Run) -> Result<(), Error> {
        let mut result = terminal::follow(run).await?;
        while let [request, ..] = result.pending_approvals() {
            // Without an answer the request stays, and is asked again at the next start.
            let Some(answer) = terminal::approve(request, self.has(Feature::ToolAutoApproval))
            else {
                return Ok(());
            };
            result = terminal::follow(self.harness.resume(&self.session).answers([answer])).await?;
        }
        if *result.stop_reason() == StopReason::IterationLimit {
            say("It stopped at its limit of iterations. /todos shows what is open.");
        }
        Ok(())
    }

    async fn forget_conversation(&self) -> Result<(), Error> {
        if self.has(Feature::FileMemory) {
            let memory = self.harness.memory(&self.session).await?;
            for file in memory.list("").await? {
                memory.delete(&file.name).await?;
            }
        }
        self.session.delete().await?;
        say("The conversation, its todos, its notes and its rules are gone.");
        Ok(())
    }
}
