//! The route that parses replies, and a server for the page's side in `tests/live/markdown.cjs`.

use std::time::Duration;

use axum::http::{Request, StatusCode};
use foundry_runtime::{
    AgentOptions, BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo, Delta,
    DeltaSink, Message,
};
use foundry_serve::{Page, Server};
use serde_json::{Value, json};

use crate::client::{Answer, Client, start};
use crate::runners::{agent, by_token};

/// Says the user's words back a few letters at a time, and stops for good at a `⏸`.
struct Parrot;

impl ChatClient for Parrot {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            let text = request.last_user_text();
            for piece in text.split_inclusive([' ', '\n', '*', '`']) {
                if piece.contains('⏸') {
                    std::future::pending::<()>().await;
                }
                sink.unwrap().send(Delta::Text(piece));
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            Ok(ChatResponse::new(Message::assistant(text)))
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("test", "parrot")
    }
}

fn host() -> foundry_serve::ServerBuilder {
    Server::builder(agent(Parrot, AgentOptions::new("parrot"))).page(Page::new())
}

async fn ask(client: &Client, texts: Value) -> Answer {
    let body = json!({ "texts": texts }).to_string();
    client.send(Request::post("/page/markdown"), body).await
}

async fn parse(client: &Client, text: &str) -> Value {
    ask(client, json!([text])).await.json()[0].take()
}

/// The elements in short, as `tag.class=href(children)`.
fn sketch(nodes: &Value) -> String {
    let node = |node: &Value| match node.as_str() {
        Some(text) => text.to_owned(),
        None => {
            let shown = [(".", "class"), ("=", "href"), ("#", "start")].into_iter();
            let shown: String = shown
                .filter_map(|(sign, name)| Some(format!("{sign}{}", node[1][name].as_str()?)))
                .collect();
            format!("{}{shown}({})", node[0].as_str().unwrap(), sketch(&node[2]))
        }
    };
    nodes.as_array().unwrap().iter().map(node).collect()
}

async fn assert_sketches(cases: &[(&str, &str)]) {
    let client = start(host()).await;
    for (text, expected) in cases {
        assert_eq!(sketch(&parse(&client, text).await["blocks"]), *expected);
    }
}

#[tokio::test]
async fn what_models_write_becomes_elements() {
    assert_sketches(&[
        ("", ""),
        (
            "a **b** *c* ~~d~~ `e`\r\nf",
            "p(a strong(b) em(c) del(d) code(e)\nf)",
        ),
        (
            "~5 or ~10, snake_case_name, $3 * $4",
            "p(~5 or ~10, snake_case_name, $3 * $4)",
        ),
        ("3. a\n   - [x] b\n4. c", "ol#3(li(aul(li(☑ b)))li(c))"),
        ("### a\n##### b\n# c", "h2.h3(a)h3.h5(b)h2.h1(c)"),
        ("> a\n\n---", "blockquote(p(a))hr()"),
        (
            "```rust x\n<a> http://127.0.0.1/\n```",
            "div.code(div(span(rust)button(Copy))pre(code(<a> http://127.0.0.1/\n)))",
        ),
        (
            "|a|b|\n|-|-:|\n|1|2|",
            "div.table(table(tr(th(a)th.right(b))tr(td(1)td.right(2))))",
        ),
        (
            "[a][1]\n\n[1]: HTTP://127.0.0.1/",
            "p(a=HTTP://127.0.0.1/(a))",
        ),
        (
            "(see http://127.0.0.1/a_b).",
            "p((see a=http://127.0.0.1/a_b(http://127.0.0.1/a_b)).)",
        ),
        (
            "<a@example.com>",
            "p(a=mailto:a@example.com(a@example.com))",
        ),
    ])
    .await;
}

#[tokio::test]
async fn markup_stays_text_and_only_web_and_mail_addresses_are_links() {
    assert_sketches(&[
        ("<script>a()</script>", "p(<script>a()</script>)"),
        ("a <img src=x> &lt;b&gt;", "p(a <img src=x> <b>)"),
        ("<!-- a -->", "p(<!-- a -->)"),
        ("[a](javascript:b())", "p(span(a (javascript:b())))"),
        ("[a](&#106;avascript:b)", "p(span(a (javascript:b)))"),
        ("[a](data:text/html,b)", "p(span(a (data:text/html,b)))"),
        ("[a](//127.0.0.1/)", "p(span(a (//127.0.0.1/)))"),
        ("[a](/threads)", "p(span(a (/threads)))"),
        ("ftp://127.0.0.1/a", "p(ftp://127.0.0.1/a)"),
        (
            "![a](http://127.0.0.1/b)",
            "p(a=http://127.0.0.1/b([Image: a]))",
        ),
        ("![a](/b)", "p(span([Image: a]))"),
        (
            "[![a](http://127.0.0.1/b)](http://127.0.0.1/c)",
            "p(a=http://127.0.0.1/c(span([Image: a])))",
        ),
    ])
    .await;
    let page = start(host()).await.get("/").await;
    assert_eq!(page.headers["x-dns-prefetch-control"], "off");
}

/// The page parses only the open blocks of a stream, and must end up with what one parse gives.
#[tokio::test]
async fn closed_blocks_never_change() {
    const PIECES: [&str; 18] = [
        "\n", "\n\n", "\r\n", "1", ". ", "- ", "    ", " ", "```", "> ", "|a|b|\n", "|-|-|", "🙂é",
        "**", "word", "---", "<div>", "\t",
    ];
    let client = start(host()).await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut splits = 0;
    for _ in 0..30 {
        let pieces: Vec<_> = (0..40).map(|_| random.choice(PIECES).unwrap()).collect();
        let starts: Vec<_> = (1..=40).map(|count| pieces[..count].concat()).collect();
        let documents = ask(&client, json!(starts)).await.json();
        let documents = documents.as_array().unwrap();
        let whole: Vec<_> = starts[39].encode_utf16().collect();
        let number = |document: &Value, name: &str| document[name].as_u64().unwrap() as usize;
        let rest = |document| String::from_utf16(&whole[number(document, "closedLength")..]);
        let rests: Vec<_> = documents.iter().map(|start| rest(start).unwrap()).collect();
        let rests = ask(&client, json!(rests)).await.json();
        for (start, rest) in documents.iter().zip(rests.as_array().unwrap()) {
            let closed = &start["blocks"].as_array().unwrap()[..number(start, "closedBlocks")];
            splits += closed.len().min(1);
            assert_eq!(
                sketch(&json!(closed)) + &sketch(&rest["blocks"]),
                sketch(&documents[39]["blocks"]),
                "{:?}",
                starts[39]
            );
        }
    }
    assert!(splits > 150, "{splits}");
}

#[tokio::test]
async fn size_and_nesting_are_limited() {
    let client = start(host()).await;
    let deep = parse(&client, &format!("{} core", ">".repeat(10_000))).await;
    let deep = sketch(&deep["blocks"]);
    assert_eq!(deep.matches("blockquote").count(), 24);
    assert!(deep.contains("core"));

    let long = "a".repeat((1 << 20) + 1);
    let documents = ask(&client, json!([long, "b"])).await.json();
    assert_eq!(documents[0], Value::Null);
    assert_eq!(sketch(&documents[1]["blocks"]), "p(b)");

    let row = |cell: &str| format!("{}|\n", cell.repeat(400));
    let vast = row("|a") + &row("|-") + &"|b\n".repeat(400);
    assert_eq!(parse(&client, &vast).await, Value::Null);

    for texts in [json!(vec!["a"; 257]), json!([1]), json!("a")] {
        assert_eq!(ask(&client, texts).await.status, StatusCode::BAD_REQUEST);
    }
}

#[tokio::test]
async fn only_a_signed_in_user_has_text_parsed() {
    let nobody = start(host().authenticate(by_token)).await;
    let alice = nobody.signed_in("alice-token");
    for (client, status) in [(nobody, StatusCode::UNAUTHORIZED), (alice, StatusCode::OK)] {
        assert_eq!(ask(&client, json!(["a"])).await.status, status);
    }
}

mod live {
    #[tokio::test]
    #[ignore = "needs Node.js, playwright-core, axe-core and Chromium: make test-live-serve"]
    async fn replies_in_chromium() {
        let client = super::start(super::host()).await;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/markdown.cjs");
        let mut node = tokio::process::Command::new("node");
        node.args(["--test-reporter=spec", script])
            .env("SERVER_URL", format!("http://{}", client.address));
        let status = node.status().await.expect("Node.js must be installed");
        assert!(status.success());
    }
}
