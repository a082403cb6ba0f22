//! Inputs and answers that middleware refuses.

use foundry_runtime::middleware::{Check, Middleware};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{AgentOptions, BoxFuture, Error, Message, Turn, Workflow};
use foundry_serve::Server;

use crate::client::start;
use crate::runners::{Shop, agent};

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

#[tokio::test]
async fn a_withheld_reply_is_not_kept_among_a_sequences_finished_ones() {
    let model = ScriptedClient::new().script("clerk", ["A secret."]);
    let clerk = agent(model, AgentOptions::new("clerk").middleware(NoSecrets));
    let line = Workflow::sequence("line", [Shop::speaker("ada"), clerk]).unwrap();
    let client = start(Server::builder(line)).await;
    assert_eq!(client.say("t", "Hi").await.last()["code"], "answer_refused");
    let thread = client.settled("t").await;
    assert_eq!(thread["turns"][0]["entries"][0]["text"], "This is ada.");
    assert!(!thread.to_string().contains("secret"), "{thread}");
}
