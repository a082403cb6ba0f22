//! The rewritten schemas, on a real llama.cpp.

use std::sync::Arc;

use foundry_runtime::providers::OpenAi;
use foundry_runtime::{
    ChatClient as _, ChatRequest, Message, OutputSchema, Tool, ToolChoice, ToolContext,
};

use super::generate::case;
use super::types::{Anything, Collections, Move, Nested, Point, tool};

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn llama_cpp_takes_each_schema_and_its_calls_decode() {
    let client = OpenAi::builder().env().build().unwrap();
    let mut request = ChatRequest::new([Message::user("Walk 4 steps to the point (1, 2).")]);
    request.tool_choice = ToolChoice::Required;
    request.max_output_tokens = Some(80);
    for tool in [tool::<Move>(), tool::<Point>(), tool::<Anything>()] {
        request.tools = vec![Arc::new(tool.spec().clone())];
        let reply = client.complete(&request, None).await.unwrap().message;
        let arguments = reply.tool_calls().next().unwrap().arguments.clone();
        let context = ToolContext::new();
        let called = (&tool as &dyn Tool)
            .invoke(arguments.into(), &context)
            .await;
        assert!(called.is_ok(), "{called:?}: {reply:?}");
    }
    // A schema is turned into a grammar before the first token, and an error comes back if it cannot.
    let mut request = ChatRequest::new([Message::user("Hi")]);
    request.max_output_tokens = Some(1);
    let types = [
        OutputSchema::of::<Nested>(),
        OutputSchema::of::<Collections>(),
    ];
    // llama.cpp takes a property named `$ref` for a reference, whatever is done around it.
    let random = (0..12).map(|seed| {
        let text = case(seed).written.to_string().replace("\"$ref\"", "\"c\"");
        let text = text.replace("\"c\":\"#", "\"$ref\":\"#");
        OutputSchema::new("a", text.parse().unwrap())
    });
    for output in types.into_iter().chain(random) {
        request.output = Some(Arc::new(output));
        let reply = client.complete(&request, None).await;
        assert!(reply.is_ok(), "{reply:?}: {:?}", request.output);
    }
}
