//! Hosts one server of each kind for the scripts in `tests/live`. `make test-live-serve` runs them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::post;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, FunctionTool, Runner, Usage, Workflow};
use foundry_serve::{Caller, Page, Rejection, Server, ServerBuilder, ToolDetail};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::access::keep;
use crate::disclosure::Thinker;
use crate::moods::{doomed, moody, review, story};
use crate::runners::{Shop, agent, by_token};
use crate::shapes::{boss, inbox, refunds_for_each, refunds_in_a_loop};
use crate::teller::Teller;

fn host(runner: impl Into<Runner>) -> ServerBuilder {
    Server::builder(runner).page(Page::new())
}

/// The cookie `user=erin` is erin's.
async fn by_cookie(request: Parts) -> Result<Caller, Rejection> {
    let cookie = request.headers.get("cookie");
    let user = cookie.and_then(|value| value.to_str().ok()?.strip_prefix("user="));
    let refusal = || Rejection::new(StatusCode::UNAUTHORIZED, "Sign in at the front desk.");
    Ok(Caller::new(user.ok_or_else(refusal)?))
}

/// Five agents with edges in both directions, which no rows can hold.
fn tangle() -> Workflow {
    let names = [
        "triage",
        "receptionist",
        "behavioural_interviewer",
        "technical_interviewer",
        "summariser",
    ];
    let agents = names.map(Shop::speaker);
    let mut tangle = Workflow::handoff(&agents[0]);
    for other in &agents[1..] {
        tangle = tangle.edge(&agents[0], other).edge(other, &agents[0]);
    }
    for pair in agents[1..].windows(2) {
        tangle = tangle.edge(&pair[0], &pair[1]);
    }
    tangle.build().unwrap()
}

/// The conversation in the manual's screenshot.
fn showcase() -> Workflow {
    let paced = |reply: Reply, input, output, ms| {
        reply
            .with_usage(Usage::new(input, output))
            .after(Duration::from_millis(ms))
    };
    let transfer = |to: &str, reason: &str| {
        Reply::tool_call(&format!("handoff_to_{to}"), json!({ "reason": reason }))
    };
    let find = || Reply::tool_call("find_order", json!({ "order": "A-1042" }));
    let refund = json!({ "order": "A-1042", "amount": "49.00 EUR", "cause": "charged twice" });
    let model = ScriptedClient::new()
        .script(
            "triage",
            [
                paced(transfer("shipping", "Asks where an order is."), 212, 18, 10),
                paced(
                    transfer("billing", "Order A-1042 was charged twice."),
                    301,
                    22,
                    240,
                ),
            ],
        )
        .script(
            "shipping",
            [
                paced(find(), 260, 17, 10),
                paced(
                    "It left the warehouse this morning, and should reach you on Friday.".into(),
                    322,
                    19,
                    10,
                ),
                paced(transfer("triage", "Not about delivery."), 368, 16, 180),
            ],
        )
        .script(
            "billing",
            [
                paced(find(), 410, 17, 200),
                paced(
                    Reply::text(
                        "You are right: there are two charges of 49.00 EUR. I can refund one.",
                    )
                    .and_tool_call("refund", refund),
                    486,
                    58,
                    420,
                ),
            ],
        );
    let member = |name: &str| {
        let tool =
            |name| FunctionTool::new(name, "For the order.", async |_: Value, _| Ok("Done."));
        let options = AgentOptions::new(name).tool(tool("find_order"));
        agent(
            model.clone(),
            options.tool(tool("refund").requires_approval()),
        )
    };
    let triage = member("triage");
    let others = ["shipping", "billing", "returns"].map(member);
    let desk = others
        .iter()
        .fold(Workflow::handoff(&triage), |desk, other| {
            desk.edge(&triage, other).edge(other, &triage)
        });
    desk.build().unwrap()
}

async fn run_script(name: &str) {
    let shop = Shop::new();
    let speakers = || ["ada", "bo", "cy"].map(Shop::speaker);
    let private = host(shop.agent("clerk"))
        .authenticate(by_token)
        .uploads(keep);
    let titled = |title| Page::new().title(title);
    let servers = [
        ("/desk", host(shop.desk()).tool_detail(ToolDetail::Results)),
        ("/graph", host(shop.graph())),
        ("/doomed", host(doomed(&shop))),
        ("/moody", host(moody(None))),
        ("/story", host(story())),
        ("/review", host(review(&shop))),
        ("/wary", host(Teller::new().agent()).untrusted_input()),
        (
            "/cookies",
            host(shop.agent("clerk"))
                .authenticate(by_cookie)
                .page(Page::new().sign_out_url("/thinker")),
        ),
        ("/inbox", host(inbox(&shop))),
        ("/items", host(refunds_for_each(&shop))),
        ("/passes", host(refunds_in_a_loop(&shop))),
        (
            "/boss",
            host(boss(agent(Thinker, AgentOptions::new("thinker")), "2+2"))
                .tool_detail(ToolDetail::Results)
                .show_reasoning(true),
        ),
        (
            "/teller",
            host(Teller::new().agent())
                .tool_detail(ToolDetail::Results)
                .requests_expire_in(Duration::from_secs(3600)),
        ),
        (
            "/hasty",
            host(Teller::new().agent()).requests_expire_in(Duration::from_secs(2)),
        ),
        ("/tangle", host(tangle())),
        (
            "/sequence",
            host(Workflow::sequence("line", speakers()).unwrap()),
        ),
        (
            "/panel",
            host(
                Workflow::group_chat("panel", speakers())
                    .unwrap()
                    .max_iterations(4),
            ),
        ),
        (
            "/thinker",
            host(agent(Thinker, AgentOptions::new("thinker"))).show_reasoning(true),
        ),
        ("/private", private.max_upload_bytes(100)),
        (
            "/showcase",
            host(showcase()).page(titled("Support desk")).uploads(keep),
        ),
    ];
    let gate = Arc::clone(&shop.gate);
    let mut application = (host(shop.agent("clerk")).page(titled("<b>Shop</b>")))
        .routes(Router::new().route("/release", post(async move || gate.add_permits(1))))
        .build()
        .unwrap()
        .router();
    for (path, server) in servers {
        application = application.nest(path, server.build().unwrap().router());
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, application).into_future());
    let script = format!("{}/tests/live/{name}", env!("CARGO_MANIFEST_DIR"));
    let mut node = tokio::process::Command::new("node");
    node.args(["--test-reporter=spec", &script])
        .env("SERVER_URL", url);
    let status = node.status().await.expect("Node.js must be installed");
    assert!(status.success(), "{name} failed");
}

#[tokio::test]
#[ignore = "needs Node.js and @ag-ui/client: make test-live-serve"]
async fn the_official_client() {
    run_script("client.cjs").await;
}

#[tokio::test]
#[ignore = "needs Node.js, playwright-core, axe-core and Chromium: make test-live-serve"]
async fn the_page_in_chromium() {
    run_script("page.cjs").await;
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs the process to itself, for a signal: make test-live-serve"]
async fn the_terminate_signal_ends_a_local_server() {
    let server = Server::builder(Shop::speaker("ada")).build().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let refused = server
        .clone()
        .serve_local(taken.local_addr().unwrap().port());
    assert!(matches!(
        refused.await,
        Err(foundry_serve::Error::Bind { .. })
    ));
    let mut serving = Box::pin(server.serve_local(0));
    // The first poll binds the port and sets the handler.
    assert!(futures_util::FutureExt::now_or_never(&mut serving).is_none());
    let kill = format!("kill -TERM {}", std::process::id());
    std::process::Command::new("sh")
        .args(["-c", &kill])
        .status()
        .unwrap();
    serving.await.unwrap();
}
