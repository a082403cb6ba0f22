//! Inputs and answers that middleware refuses.

use foundry_runtime::middleware::{Check, Middleware};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{AgentOptions, BoxFuture, Error, Message, Turn};
use foundry_serve::Server;

use crate::client::start;
use crate::runners::agent;

struct NoSecrets;

fn check<'a>(messages: &[Message]) -> BoxFuture<'a, Result<Check, Error>> {
    let check = match messages.iter().any(|m| m.text().contains("secret")) {
        true => Check::Refuse("internal rule 7".into()),
        false => Check::Pass,
    };
    Box::pin(async { Ok(check) })
}

impl Middleware for NoSecrets {
    fn check_input<'a>(&'a self, input: &'a [Message]) -> BoxFuture<'a, Result<Check, Error>> {
        check(input)
    }

    fn check_answer<'a>(
        &'a self,
        _: &'a Turn,
        reply: &'a Message,
    ) -> BoxFuture<'a, Result<Check, Error>> {
        check(std::slice::from_ref(reply))
    }
}

#[tokio::test]
async fn each_refusal_has_its_code_and_keeps_its_reason_on_the_server() {
    let model = ScriptedClient::new().script("clerk", ["A secret."]);
    let clerk = agent(model, AgentOptions::new("clerk").middleware(NoSecrets));
    let client = start(Server::builder(clerk)).await;
    for (said, code) in [("My secret.", "input_refused"), ("Hi", "answer_refused")] {
        let events = client.say("t", said).await;
        assert_eq!(events.last()["code"], code);
        assert!(!events.last().to_string().contains("rule 7"));
    }
}
