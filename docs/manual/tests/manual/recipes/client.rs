//! A model client of your own.

use foundry_runtime::prelude::*;
use foundry_runtime::{BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo, Delta, DeltaSink};
use foundry_runtime::testing::ScriptedClient;

use super::runs::Helper;
use super::{Outcome, builder};

struct Echo;

impl ChatClient for Echo {
    fn complete<'a>(&'a self, request: &'a ChatRequest, sink: Option<&'a dyn DeltaSink>)
    -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            let text = request.last_user_text();
            if let Some(sink) = sink {
                sink.send(Delta::Text(&text));
            }
            Ok(ChatResponse::new(Message::assistant(text)))
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("example", "echo-1")
    }
}

#[tokio::test]
async fn it_answers_whole_and_streamed() -> Outcome {
    let agent = builder(&ScriptedClient::new()).chat_client(Echo).build()?.agent::<Helper>();
    assert_eq!(agent.run("Hello").await?.text(), "Hello");
    let piece = agent.run("Again").stream_answer().next_piece().await.unwrap()?;
    assert_eq!(piece.to_string(), "Again");
    Ok(())
}
