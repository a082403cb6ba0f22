//! Carries out a plan. What a value or a function inserts is never parsed.

use foundry_runtime::{BoxFuture, CallUsage, Message, ToolContext};
use serde_json::Value;

use crate::arguments::text_of;
use crate::binding::to_object;
use crate::plan::{Piece, Plan, PlannedCall, Work};
use crate::{Error, ErrorKind, limits};

#[derive(Default)]
pub(crate) struct Renderer {
    /// What the prompt functions have used.
    pub(crate) usage: Vec<CallUsage>,
}

impl Renderer {
    /// Functions run one after another, in the order that they are written. The message has the
    /// files that they attach, and is exposed if `context` is by then.
    pub(crate) fn render<'a>(
        &'a mut self,
        plan: Plan,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Message, Error>> {
        Box::pin(async move {
            let (mut text, mut files) = (String::new(), Vec::new());
            for piece in plan.pieces {
                let value = match piece {
                    Piece::Value(value) => value,
                    Piece::Call { call, offset } => {
                        let key = format!("{}.{offset}", context.idempotency_key());
                        let inner = context.clone().with_idempotency_key(key);
                        let called = self.call(call, &inner).await;
                        inner.exposed_by().inspect(|&source| context.expose(source));
                        files.extend(inner.take_attached());
                        called
                            .map_err(|error| plan.template.locate(offset, error))?
                            .into()
                    }
                };
                let more = text_of(&value);
                limits::check_size(text.len() + more.len())?;
                text.push_str(&more);
            }
            let message = files
                .into_iter()
                .fold(Message::user(text), Message::with_file);
            Ok(match context.exposed_by() {
                Some(source) => message.untrusted(source),
                None => message,
            })
        })
    }

    pub(crate) async fn call(
        &mut self,
        PlannedCall { function, work }: PlannedCall,
        context: &ToolContext,
    ) -> Result<Value, Error> {
        let outcome = match work {
            Work::Code(tool, arguments) => {
                if tool.spec().is_untrusted() {
                    context.expose(tool.spec().name.as_str());
                }
                let running = tool.invoke(to_object(&arguments, &tool.spec().parameters), context);
                let outcome = context.cancellation().run_until_cancelled(running).await;
                outcome.ok_or_else(|| {
                    ErrorKind::Runtime(foundry_runtime::ErrorKind::Cancelled.into())
                })?
            }
            Work::Prompt(agent, plan) => {
                let prompt = self.render(plan, context).await?;
                context.run(agent, prompt).await.map(|result| {
                    self.usage.extend_from_slice(result.usage_by_call());
                    result.text().into()
                })
            }
        };
        outcome.map_err(|error| ErrorKind::Function { function, error }.into())
    }
}
