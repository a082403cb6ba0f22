//! Which requests count as the same, and what a miss says.

use foundry_eval::ReplayError;
use foundry_runtime::{
    ChatErrorKind, Citation, File, Image, OutputSchema, Part, ProviderData, Role, ToolCall,
    ToolChoice, ToolResult, ToolSpec,
};
use serde_json::json;

use super::*;

pub(super) fn rich(ids: [&str; 2]) -> ChatRequest {
    let calls = ids.map(|id| ToolCall::new(id, "look", r#"{"order":1}"#));
    let signed = Part::Provider(ProviderData::new("p", json!({ "for": ids[0] })));
    let mut results = [0, 1].map(|n| ToolResult::new(&calls[n], format!("result {n}")));
    results[0]
        .files
        .push(File::new("a.pdf", "application/pdf", [0, 1]));
    let image = Image::Base64 {
        media_type: "image/png".into(),
        data: "AAAA".into(),
    };
    let user = Message::user("Hi").with_file(File::text("a.txt", "one\r\ntwo"));
    let mut request = ChatRequest::new([
        user.with_image(image)
            .with_image(Image::Url("http://127.0.0.1/a.png".into())),
        Message::new(
            Role::Assistant,
            calls.map(Part::ToolCall).into_iter().chain([signed]),
        ),
        Message::new(Role::Tool, results.map(Part::ToolResult)),
    ]);
    request.instructions = "Be brief.\nBe kind.".into();
    request.tools = vec![ToolSpec::new("look", "Looks.", json!({ "a": 1, "b": 2 })).into()];
    request.output = Some(OutputSchema::new("answer", json!({ "type": "string" })).into());
    (request.temperature, request.max_output_tokens) = (Some(0.1 + 0.2), Some(9));
    (request.tool_choice, request.web_search) = (ToolChoice::Named("look".into()), true);
    request
}

fn result(request: &mut ChatRequest) -> &mut ToolResult {
    match &mut request.messages[2].parts[0] {
        Part::ToolResult(result) => result,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn all_that_the_model_sees_counts_and_nothing_else() {
    let place = Place::new();
    let recorded = rich(["x", "y"]);
    place
        .client(ReplayMode::Record, echo(""))
        .complete(&recorded, None)
        .await
        .unwrap();
    let seen: &[fn(&mut ChatRequest)] = &[
        |r| r.instructions.push(' '),
        |r| r.tools.clear(),
        |r| r.tools[0] = ToolSpec::new("look", "Sees.", json!({ "a": 1, "b": 2 })).into(),
        |r| r.tools[0] = ToolSpec::new("look", "Looks.", json!({ "b": 2, "a": 1 })).into(),
        |r| r.tool_choice = ToolChoice::Required,
        |r| r.output = Some(OutputSchema::new("answer", json!({ "type": "number" })).into()),
        |r| r.temperature = Some(0.3),
        |r| r.max_output_tokens = None,
        |r| r.web_search = false,
        |r| r.messages[0].role = Role::System,
        |r| r.messages[0].parts[1] = Part::File(File::text("a.txt", "one")),
        |r| r.messages[0].parts[3] = Part::Image(Image::Url("http://127.0.0.1/b.png".into())),
        |r| r.messages[1].parts[0] = Part::ToolCall(ToolCall::new("x", "look", "{}")),
        |r| r.messages[1].parts.truncate(2),
        |r| result(r).is_error = true,
        |r| result(r).call_id = "y".into(),
        |r| result(r).files[0] = File::new("a.pdf", "application/pdf", [0, 2]),
    ];
    for (number, change) in seen.iter().enumerate() {
        let mut request = recorded.clone();
        change(&mut request);
        let miss = place.replay().complete(&request, None).await.unwrap_err();
        let has_difference = miss.message.contains("\n- ") || miss.message.contains("\n+ ");
        assert!(
            has_difference && miss.kind == ChatErrorKind::Config,
            "{number}: {miss}"
        );
    }
    let mut same = rich(["other", "ids"]);
    (same.agent, same.single_attempt) = ("renamed".into(), true);
    same.messages[0] = same.messages[0]
        .clone()
        .with_author("ada")
        .untrusted("mail");
    same.messages[1]
        .parts
        .push(Part::Citation(Citation::new("url", None)));
    std::sync::Arc::make_mut(&mut same.tools[0]).requires_approval = true;
    place.replay().complete(&same, None).await.unwrap();
}

#[tokio::test]
async fn a_miss_shows_the_nearest_request_and_fails_the_finish() {
    let (place, padding) = (Place::new(), "word ".repeat(200));
    let mail =
        |day, order| format!("Dear desk,\n{padding}On {day}, {padding}\nwhere is order {order}?");
    let mails: Vec<_> = (0..1500)
        .map(|order| format!("Dear desk,\nwhere is order {order}?"))
        .chain([mail("Monday", 77), mail("Monday", 78)])
        .collect();
    place
        .record("", &mails.iter().map(String::as_str).collect::<Vec<_>>())
        .await;
    let recording = place.open(ReplayMode::Replay);
    let client = recording.replay_only("model");
    let miss = ask(&client, &mail("Friday", 78)).await.unwrap_err().message;
    let changed: Vec<_> = miss
        .lines()
        .filter(|line| line.starts_with(['-', '+']))
        .collect();
    assert!(
        changed.len() == 2 && changed[0].contains("Monday") && changed[1].contains("Friday"),
        "{miss}"
    );
    assert!(miss.len() < 900 && miss.contains("order 78"), "{miss}");

    let short = ask(&client, "Hello,\nwhere is order 1234?")
        .await
        .unwrap_err()
        .message;
    assert!(
        short.contains("- \"Dear desk,\"\n+ \"Hello,\"\n  \"where is order 1234?\""),
        "{short}"
    );
    let stranger = ask(&recording.replay_only("judge"), "Hi")
        .await
        .unwrap_err();
    assert!(
        stranger.message.ends_with(r#"Its clients are ["model"]."#),
        "{stranger}"
    );
    let finished = recording.finish();
    assert!(matches!(finished, Err(ReplayError::Missed { count: 3, first, .. }) if first == miss));
}

#[tokio::test]
async fn repeats_keep_their_order_and_only_missing_ones_are_recorded() {
    let place = Place::new();
    let client = place.client(
        ReplayMode::RecordMissing,
        ScriptedClient::new().script("", ["no", "yes"]),
    );
    for _ in 0..2 {
        ask(&client, "Done?").await.unwrap();
    }
    drop(client);
    let client = place.replay();
    assert_eq!(ask(&client, "Done?").await.unwrap(), "no");
    assert_eq!(ask(&client, "Done?").await.unwrap(), "yes");
    let third = ask(&client, "Done?").await.unwrap_err().message;
    assert!(
        third.ends_with("recorded 2 time(s), and this is time 3."),
        "{third}"
    );

    let live = echo("new");
    for client in [ReplayMode::RecordMissing, ReplayMode::Replay]
        .into_iter()
        .map(|mode| place.client(mode, live.clone()))
    {
        for expected in ["no", "yes", "new Done?"] {
            assert_eq!(ask(&client, "Done?").await.unwrap(), expected);
        }
    }
    assert_eq!(live.requests().len(), 1);
}

#[tokio::test]
async fn masks_hide_what_varies_also_when_added_later() {
    let (place, masks) = (Place::new(), [r"\d{4}-\d\d-\d\d", r"token=\S+", "x*"]);
    place.record("", &["On 2026-01-02 with token=abc"]).await;
    let open = |mode| Recording::open_masked(place.path(), mode, masks).unwrap();
    let client = open(ReplayMode::Replay).replay_only("model");
    assert!(
        ask(&client, "On 2027-03-04 without token=def")
            .await
            .is_err()
    );
    assert!(ask(&client, "On 2027-03-04 with token=def").await.is_ok());

    let live = ScriptedClient::new().script("", ["ok"]);
    let client = open(ReplayMode::RecordMissing)
        .client("model", || Ok(live.clone()))
        .unwrap();
    ask(&client, "Use token=ghi").await.unwrap();
    drop(client);
    assert_eq!(live.requests()[0].messages[0].text(), "Use token=ghi");
    assert!(place.text().contains("Use █") && !place.text().contains("ghi"));
    assert_eq!(
        ask(
            &open(ReplayMode::Replay).replay_only("model"),
            "Use token=jkl"
        )
        .await
        .unwrap(),
        "ok"
    );

    let invalid = Recording::open_masked(place.path(), ReplayMode::Replay, ["("]);
    assert!(matches!(invalid, Err(ReplayError::InvalidMask { .. })));
}

#[tokio::test]
async fn any_text_comes_back_as_it_was() {
    let (place, mut random) = (Place::new(), fastrand::Rng::with_seed(3));
    let bits = [
        "\n", "\r\n", "\r", "\"", "\\", " ", "é", "😀", "\0", "\u{feff}", "$lines", "]", "a",
    ];
    let mut text = || {
        (0..random.usize(0..8))
            .map(|_| bits[random.usize(..bits.len())])
            .collect()
    };
    let texts: Vec<String> = (0..200).map(|_| text()).collect();
    let (client, mut expected) = (place.client(ReplayMode::Record, echo("")), Vec::new());
    for text in &texts {
        expected.push(pieces(&client, &question(text)).await);
    }
    drop(client);
    let client = place.replay();
    for (text, expected) in texts.iter().zip(expected).rev() {
        assert_eq!(pieces(&client, &question(text)).await, expected);
    }
}

#[test]
fn modes_have_names() {
    let modes = ["record", " Replay", "missing"].map(|name| name.parse::<ReplayMode>().unwrap());
    assert_eq!(
        modes,
        [
            ReplayMode::Record,
            ReplayMode::Replay,
            ReplayMode::RecordMissing
        ]
    );
    let unknown = "1".parse::<ReplayMode>().unwrap_err().to_string();
    assert_eq!(
        unknown,
        "`1` is not a replay mode: use `record`, `replay` or `missing`"
    );
}
