//! Questions, corrected calls, files, and the gate after untrusted text.

use foundry_runtime::{
    AgentOptions, ApprovalAnswer, File, FunctionTool, Inputs, Node, RunResult, Runner, Step,
    ToolContext, Workflow,
};
use serde_json::{Value, json};

use super::witness::Witness;

/// A reader is exposed half-way through its turn. The calls of `send`, by the next member and by its
/// delegate, need approval for that reason alone.
pub(super) fn runner(witness: &Witness) -> Runner {
    let reader = AgentOptions::new("reader").tool(witness.tool("fetch").untrusted());
    let helper = witness.agent(AgentOptions::new("helper").tool(witness.tool("send")));
    let asker = witness.clone();
    let ask = FunctionTool::new("ask", "", move |_: Value, context: ToolContext| {
        let witness = asker.clone();
        async move {
            let first: String = context.ask("Which?").await?;
            let second: String = context.ask("And then?").await?;
            context.attach(File::text("answers.txt", &first));
            Ok(format!(
                "{} {first} {second}",
                witness.see("ask", Some(&context))
            ))
        }
    });
    let sender = AgentOptions::new("sender").tool(witness.tool("send"));
    let sender = sender.tool(ask.harmless()).delegate(helper);
    let signer = witness.clone();
    let sign = Step::new("sign", move |inputs: Inputs| {
        let witness = signer.clone();
        async move {
            let name: String = inputs.context().ask("Who signs?").await?;
            let label = witness.see("sign", Some(inputs.context()));
            Ok(format!("{label} {name} {:?}", inputs.get("sender")))
        }
    });
    let members: [Node; 3] = [
        witness.agent(reader).into(),
        witness.agent(sender).into(),
        sign.into(),
    ];
    Workflow::sequence("people", members).unwrap().into()
}

/// What the host says to all that is pending. It corrects an exposed call to name the source, so a
/// lost exposure or correction changes the call's label.
pub(crate) fn answers(paused: &RunResult) -> Vec<ApprovalAnswer> {
    let approvals = paused.pending_approvals().iter().map(|request| {
        let Some(source) = request.exposed_by() else {
            return request.approve();
        };
        let caller = request.arguments()["caller"].as_str().unwrap();
        request.approve_with(json!({ "caller": format!("{caller} after {source}") }))
    });
    let questions = paused.pending_questions().iter();
    let replies =
        questions.map(|question| question.answer(format!("reply to {}", question.text())));
    approvals.chain(replies).collect()
}
