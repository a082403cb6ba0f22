//! Files in inputs and in tools' results.

use foundry_runtime::testing::Reply;
use foundry_runtime::{
    AgentOptions, File, FunctionTool, Image, Inputs, Message, Step, ToolContext, Workflow,
};
use serde_json::{Value, json};

use crate::support::World;

/// The version of each record that holds `mark`, once for each time that it does.
async fn holders(world: &World, mark: &str) -> Vec<u64> {
    let mut versions = Vec::new();
    for record in world.log().await {
        let version = serde_json::from_str::<Value>(&record).unwrap()["version"].as_u64();
        versions.extend(record.matches(mark).map(|_| version.unwrap()));
    }
    versions
}

#[tokio::test]
async fn a_large_file_is_stored_once_over_many_turns() {
    let world = World::new();
    let file = File::text("big.txt", format!("MARK{}", "x".repeat(200_000)));
    let agent = world.agent("reader");
    let input = Message::user("Read it.").with_file(file.clone());
    agent.run(input).session(&world.session()).await.unwrap();
    for _ in 0..40 {
        agent.run("More.").session(&world.session()).await.unwrap();
    }
    let last = world.client.requests().pop().unwrap();
    assert!(last.messages[0].files().eq([&file]));
    assert_eq!(holders(&world, "MARK").await, [2]);
    world.session().prune().await.unwrap();
    assert_eq!(holders(&world, "MARK").await, [2]);
}

#[tokio::test]
async fn a_tool_returns_a_file_or_an_image_or_attaches_one() {
    let alone = FunctionTool::new("alone", "", |_: Value, _| async {
        Ok(File::text("a.txt", "MARK"))
    });
    let inside = FunctionTool::new("inside", "", |_: Value, _| async {
        Ok(json!({"files": [File::text("b.txt", "MARK")]}))
    });
    let image = FunctionTool::new("image", "", |_: Value, _| async {
        let (media_type, data) = ("image/png".into(), "MARK".into());
        Ok(Image::Base64 { media_type, data })
    });
    let attach = FunctionTool::new("attach", "", |_: Value, context: ToolContext| async move {
        context.attach(File::text("c.txt", "MARK"));
        Ok("done")
    });
    let world = World::new();
    let calls =
        ["alone", "inside", "image", "attach"].map(|tool| Reply::tool_call(tool, json!({})));
    world.script("clerk", calls);
    let options = AgentOptions::new("clerk").tool(alone).tool(inside);
    let clerk = world.create(options.tool(image).tool(attach));
    clerk.run("Go.").session(&world.session()).await.unwrap();

    let sent = world.client.requests().pop().unwrap().messages;
    let results = sent.iter().flat_map(Message::tool_results);
    let results: Vec<_> = results.map(|r| (&*r.content, r.files[0].name())).collect();
    let expected = [
        ("[attached: a.txt]", "a.txt"),
        (r#"{"files":["[attached: b.txt]"]}"#, "b.txt"),
        ("[attached: image]", "image"),
        ("done", "c.txt"),
    ];
    assert_eq!(results, expected);
    assert_eq!(holders(&world, "MARK").await, [2; 4]);
}

#[tokio::test]
async fn a_step_reads_the_inputs_files() {
    let list = Step::new("list", |inputs: Inputs| async move {
        Ok(inputs.files().filter_map(File::as_text).collect::<String>())
    });
    let input = Message::user("Go.").with_file(File::text("a.txt", "tea"));
    let flow = Workflow::sequence("flow", [list]).unwrap();
    assert_eq!(flow.run(input).await.unwrap().text(), "tea");
}
