//! The same text means the same as typed output and as a tool's arguments.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, ChatResponse, FunctionTool, Message, Part, Role, ToolCall};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::create;

trait Typed: Serialize + DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: Serialize + DeserializeOwned + JsonSchema + Send + 'static> Typed for T {}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Score {
    points: u8,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Note {
    text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Tagged {
    Walk { steps: u32 },
    Say { steps: String },
    Mixed { a: String, b: u32, c: String },
    Score(Score),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Walk { steps: u32, fast: bool },
    Say { text: String },
    Left { a: u32, b: String },
    Right { a: String, b: u32 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Pair(u8, String),
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum External {
    Stop,
    Walk { steps: u32 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Flattened {
    id: String,
    #[serde(flatten)]
    action: Tagged,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Plan {
    tagged: Vec<Tagged>,
    untagged: Vec<Untagged>,
    external: Option<External>,
    by_day: BTreeMap<u8, f64>,
}

async fn output<T: Typed>(text: &str) -> Result<Value, String> {
    let client = ScriptedClient::new().script("a", [text, text].map(Reply::from));
    let agent = create(&client, AgentOptions::new("a").output::<T>());
    let result = agent.run("Go.").await.map_err(|error| error.to_string())?;
    assert_eq!(client.requests().len(), 1, "no repair is asked for");
    Ok(json!(result.output::<T>().unwrap()))
}

async fn arguments<T: Typed>(text: &str) -> Option<Value> {
    let got = Arc::new(Mutex::new(None));
    let noted = Arc::clone(&got);
    let tool = FunctionTool::new("f", "", move |given: T, _| {
        *noted.lock().unwrap() = Some(json!(given));
        async { Ok(()) }
    });
    let call = Part::ToolCall(ToolCall::new("1", "f", text));
    let call = Reply::from(ChatResponse::new(Message::new(Role::Assistant, [call])));
    let client = ScriptedClient::new().script("a", [call, "ok".into()]);
    let agent = create(&client, AgentOptions::new("a").tool(tool));
    agent.run("Go.").await.unwrap();
    got.lock().unwrap().take()
}

async fn reads<T: Typed>(text: &str, expected: &str) {
    let expected: Value = serde_json::from_str(expected).unwrap();
    assert_eq!(output::<T>(text).await, Ok(expected.clone()), "{text}");
    assert_eq!(arguments::<T>(text).await, Some(expected), "{text}");
}

async fn refuses<T: Typed>(text: &str) {
    assert_eq!(output::<T>(text).await.ok(), None, "{text}");
    assert_eq!(arguments::<T>(text).await, None, "{text}");
}

#[tokio::test]
async fn json_is_found_in_what_surrounds_it() {
    for text in [
        "\u{feff} @\n",
        "<think>Perhaps {\"points\":1}.</think>\n@",
        "\n<thinking>```json\n{\"points\":1}\n```</thinking>```json\n@\n```",
        "[THINK]Hm.[/THINK]@",
        "So {\"points\":1} is wrong.\n</think>\n\n@",
        "Here it is:\n```json\n@\n```",
        "See [1].\r\n```JSON\r\n@\r\n```\r\nAnything {else}?",
        "```python\nx = {1: 2}\n```\nGives\n````\n@\n````",
        "```json\n@\n```\nOnce more:\n```json\n@\n```",
        "```json\n@",
        "The score: @.",
        "@\n\nI hope that helps.",
        "`@`",
        "{\"points\": 7,\n}",
        r#""{\"points\":7}""#,
        r#""\"{\\\"points\\\":\\\"7\\\"}\"""#,
    ] {
        let json = r#"{"points":7}"#;
        reads::<Score>(&text.replace('@', json), json).await;
    }
    let awkward = r#"{"text":"```json\n</think>,}"}"#;
    reads::<Note>(&format!("So:\n```json\n{awkward}\n```"), awkward).await;
    reads::<Note>(&awkward.replace("\\n", "\n"), awkward).await;
}

#[tokio::test]
async fn what_is_ambiguous_or_cut_off_is_refused() {
    for text in [
        "<think>It may be:\n@",
        "<think>@</think>",
        "```json\n@\n```\nor\n```json\n{\"points\":8}\n```",
        "```json\n@\n```\nNo, rather:\n```json\n{\"points\":",
        "@\n{\"points\":8}",
        "I will not say @ to that.",
        "{\"first\":\n@\n",
        "{\"points\":7",
        "{\"points\":\"7 or 8\"}",
        "{\"points\":7.5}",
        "{\"points\":\"300\"}",
        "{\"points\":null}",
    ] {
        refuses::<Score>(&text.replace('@', r#"{"points":7}"#)).await;
    }
    refuses::<Untagged>(r#"{"a":"1","b":"2"}"#).await;
    refuses::<Note>(r#"{"text":["a"]}"#).await;
    refuses::<Note>(r#"{"text":1.10,"other":1.1}"#).await;
    let twice = output::<Score>(r#"{"points":7,"points":8}"#).await;
    assert!(twice.unwrap_err().contains("duplicate field"));
}

#[tokio::test]
async fn a_scalar_for_a_string_is_its_text_as_written() {
    for scalar in [
        "4711",
        "-1",
        "1.10",
        "2.0",
        "true",
        "123456789012345678901234",
    ] {
        let (given, meant) = (format!("{{\"text\":{scalar}}}"), json!({"text": scalar}));
        reads::<Note>(&given, &meant.to_string()).await;
    }
}

#[tokio::test]
async fn values_are_converted_inside_every_kind_of_enum() {
    let walk = r#"{"kind":"walk","steps":4}"#;
    reads::<Tagged>(r#"{"kind":"walk","steps":"4"}"#, walk).await;
    reads::<Tagged>(r#"{"steps":4.0,"a":null,"kind":"walk"}"#, walk).await;
    reads::<Tagged>(
        r#"{"kind":"say","steps":4}"#,
        r#"{"kind":"say","steps":"4"}"#,
    )
    .await;
    reads::<Tagged>(
        r#"{"kind":"score","points":"7"}"#,
        r#"{"kind":"score","points":7}"#,
    )
    .await;
    let mixed = r#"{"kind":"mixed","a":"1","b":1,"c":"1"}"#;
    reads::<Tagged>(r#"{"kind":"mixed","a":1,"b":1,"c":1}"#, mixed).await;
    reads::<Tagged>(r#"{"kind":"mixed","a":"1","b":"1","c":1}"#, mixed).await;
    reads::<Untagged>(
        r#"{"steps":"4","fast":"True"}"#,
        r#"{"steps":4,"fast":true}"#,
    )
    .await;
    reads::<Adjacent>(r#"{"c":["1",2],"t":"Pair"}"#, r#"{"t":"Pair","c":[1,"2"]}"#).await;
    reads::<External>(r#"{"Walk":{"steps":"4"}}"#, r#"{"Walk":{"steps":4}}"#).await;
    reads::<External>(r#"{"Stop":null}"#, r#""Stop""#).await;
    reads::<Flattened>(
        r#"{"id":4,"kind":"walk","steps":"4"}"#,
        r#"{"id":"4","kind":"walk","steps":4}"#,
    )
    .await;
    reads::<Plan>(
        r#"{"tagged":null,"untagged":"[{\"text\":1}]","external":"{\"Walk\":{\"steps\":1}}","by_day":{"1":"0.5"}}"#,
        r#"{"tagged":[],"untagged":[{"text":"1"}],"external":{"Walk":{"steps":1}},"by_day":{"1":0.5}}"#,
    )
    .await;
}

#[tokio::test]
async fn long_lists_are_converted_item_by_item() {
    let plan = |steps: Value| {
        let tagged = vec![json!({"kind": "walk", "steps": steps}); 60];
        let untagged = vec![json!({"steps": steps, "fast": true}); 60];
        json!({"tagged": tagged, "untagged": untagged, "external": null, "by_day": {}}).to_string()
    };
    reads::<Plan>(&plan(json!("4")), &plan(json!(4))).await;
}

#[tokio::test]
async fn text_stays_text_where_a_string_will_do() {
    for text in [
        " 4711\n",
        "Use:\n```json\n{}\n```",
        "Say:\n```json\n\"a\"\n```",
    ] {
        assert_eq!(output::<String>(text).await.unwrap(), text);
    }
    assert_eq!(output::<String>("<think>a</think>\nb").await.unwrap(), "b");
    assert_eq!(output::<External>("Stop\n").await.unwrap(), "Stop");
    assert_eq!(output::<Value>("See [1].").await.unwrap(), "See [1].");
    assert_eq!(output::<Value>("So: [1]").await.unwrap(), json!([1]));
}

#[tokio::test]
async fn too_many_values_are_refused_before_they_are_parsed() {
    let many = format!("[{}0]", "{\"\":0},".repeat(40_000));
    let in_string = json!({ "tagged": many }).to_string();
    for text in [format!("So:\n```json\n{many}\n```"), many, in_string] {
        let cause = output::<Value>(&text).await.unwrap_err();
        assert!(cause.contains("JSON values"), "{cause}");
    }
}
