use axum::Router;
use axum::body::Bytes;
use axum::http::{Request, StatusCode};
use axum::routing::post;
use foundry_serve::{Caller, Error, Page, Rejection, Server, ServerBuilder, ToolDetail, Upload};
use serde_json::json;

use crate::client::start;
use crate::runners::{Plan, Shop, by_token};

pub(crate) async fn keep(caller: Caller, file: Upload) -> Result<String, Rejection> {
    if file.bytes.is_empty() {
        return Err(Rejection::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "That file is empty.",
        ));
    }
    let (owner, kind) = (caller.owner(), file.media_type.unwrap_or_default());
    Ok(format!(
        "[{owner} sent {}, {kind}, {} bytes]",
        file.name,
        file.bytes.len()
    ))
}

fn application() -> ServerBuilder {
    let own = post(async |caller: Caller, body: Bytes| {
        format!(
            "{} {} {}",
            caller.owner(),
            caller.get::<Plan>().unwrap().0,
            body.len()
        )
    });
    Server::builder(Shop::new().agent("clerk"))
        .authenticate(by_token)
        .uploads(keep)
        .routes(
            Router::new()
                .route("/own", own)
                .fallback(async || "fallback"),
        )
        .page(Page::new())
}

const PRIVATE: [(&str, &str); 8] = [
    ("POST", "/agent"),
    ("GET", "/threads"),
    ("GET", "/threads/t"),
    ("DELETE", "/threads/t"),
    ("POST", "/uploads?name=a"),
    ("GET", "/page/settings"),
    ("POST", "/own"),
    ("GET", "/anything-else"),
];

#[tokio::test]
async fn all_but_the_pages_files_needs_authentication() {
    let client = start(application()).await;
    for (method, path) in PRIVATE {
        let answer = client
            .send(Request::builder().method(method).uri(path), ())
            .await;
        assert_eq!(answer.status, StatusCode::UNAUTHORIZED, "{path}");
        assert_eq!(answer.headers["www-authenticate"], "Bearer");
    }
    let page = client.get("/").await;
    assert_eq!(page.status, StatusCode::OK);
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    assert_eq!(client.get("/page/main.js").await.status, StatusCode::OK);
}

#[tokio::test]
async fn every_route_checks_host_and_origin() {
    let client = start(application()).await.signed_in("alice-token");
    for (method, path) in PRIVATE
        .into_iter()
        .chain([("GET", "/"), ("OPTIONS", "/agent")])
    {
        for (name, value) in [
            ("host", "other.example"),
            ("origin", "https://other.example"),
        ] {
            let request = Request::builder()
                .method(method)
                .uri(path)
                .header(name, value);
            let answer = client.send(request, ()).await;
            assert_eq!(answer.status, StatusCode::FORBIDDEN, "{name} {path}");
            assert!(!answer.headers.contains_key("access-control-allow-origin"));
        }
    }
}

#[tokio::test]
async fn hosts_and_origins_match_whole() {
    let builder = application()
        .allow_host("App.example")
        .allow_origin("https://ui.example/");
    let client = start(builder).await.signed_in("alice-token");
    for (host, origin, allowed) in [
        ("LOCALHOST:1", None, true),
        ("[::1]:8080", Some("http://[::1]:8080"), true),
        ("app.example", Some("https://app.example"), true),
        ("app.example:443", Some("https://app.example"), true),
        ("app.example", Some("https://ui.example"), true),
        ("", None, false),
        ("localhost.other.example", None, false),
        ("127.0.0.1.other.example", None, false),
        ("other.example@localhost", None, false),
        ("localhost:x", None, false),
        ("sub.app.example", None, false),
        ("localhost:8080", Some("http://localhost:3000"), false),
        ("app.example", Some("null"), false),
        ("app.example", Some("http://ui.example"), false),
        (
            "app.example",
            Some("https://ui.example.other.example"),
            false,
        ),
    ] {
        let mut request = Request::get("/threads").header("host", host);
        if let Some(origin) = origin {
            request = request.header("origin", origin);
        }
        let status = client.send(request, ()).await.status;
        assert_eq!(
            status.as_u16(),
            if allowed { 200 } else { 403 },
            "{host} {origin:?}"
        );
    }
}

#[tokio::test]
async fn an_allowed_origin_gets_its_preflight_without_credentials() {
    let client = start(application().allow_origin("https://ui.example")).await;
    let preflight = Request::options("/agent")
        .header("origin", "https://ui.example")
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "authorization");
    let answer = client.send(preflight, ()).await;
    assert_eq!(answer.status, StatusCode::NO_CONTENT);
    assert_eq!(
        answer.headers["access-control-allow-origin"],
        "https://ui.example"
    );
    assert_eq!(
        answer.headers["access-control-allow-headers"],
        "authorization"
    );
}

#[test]
fn unsafe_or_malformed_settings_do_not_build() {
    let open = Server::builder(Shop::new().agent("clerk")).allow_host("app.example");
    assert!(matches!(open.build(), Err(Error::NeedsAuthentication(_))));
    for host in ["*", "https://app.example", "app.example:80", ""] {
        let built = application().allow_host(host).build();
        assert!(matches!(built, Err(Error::InvalidHost(_))), "{host}");
    }
    for origin in [
        "*",
        "null",
        "app.example",
        "https://*.example",
        "https://app.example/ui",
    ] {
        let built = application().allow_origin(origin).build();
        assert!(matches!(built, Err(Error::InvalidOrigin(_))), "{origin}");
    }
}

#[tokio::test]
async fn owners_share_nothing_and_tools_and_routes_know_the_caller() {
    let client = start(application().tool_detail(ToolDetail::Results)).await;
    let (alice, bob) = (
        client.signed_in("alice-token"),
        client.signed_in("bob-token"),
    );
    let events = alice.say("t", "whoami").await;
    assert_eq!(events.all("TOOL_CALL_RESULT", "/content"), ["alice gold"]);
    assert_eq!(bob.get("/threads").await.json()["threads"], json!([]));
    assert_eq!(bob.settled("t").await["messages"], json!([]));
    bob.send(Request::delete("/threads/t"), ()).await;
    assert_eq!(
        alice.settled("t").await["messages"],
        json!(events.snapshot())
    );
    assert_eq!(
        bob.send(Request::post("/own"), "abc").await.text,
        "bob gold 3"
    );
    let nameless = client.signed_in("-token").get("/threads").await;
    assert_eq!(nameless.status, StatusCode::INTERNAL_SERVER_ERROR);
}

#[tokio::test]
async fn an_upload_reaches_the_hook_only_with_a_plain_name_and_within_the_limit() {
    let builder = application().max_upload_bytes(8).max_body_bytes(4);
    let alice = start(builder).await.signed_in("alice-token");
    let upload = |query: &str, body: &'static str| {
        let request = Request::post(format!("/uploads{query}"));
        alice.send(request.header("content-type", "text/plain"), body)
    };
    let kept = upload("?name=r%C3%A9sum%C3%A9.txt", "12345678")
        .await
        .json();
    assert_eq!(kept["text"], "[alice sent résumé.txt, text/plain, 8 bytes]");
    for query in [
        "",
        "?name=",
        "?name=..",
        "?name=..%2Fa",
        "?name=a%5Cb",
        "?name=a%0Ab",
    ] {
        assert_eq!(
            upload(query, "1").await.status,
            StatusCode::BAD_REQUEST,
            "{query}"
        );
    }
    assert_eq!(
        upload("?name=a", "123456789").await.status,
        StatusCode::PAYLOAD_TOO_LARGE
    );
    assert_eq!(
        upload("?name=a", "").await.json()["error"]["message"],
        "That file is empty."
    );
    let own = alice.send(Request::post("/own"), "12345").await;
    assert_eq!(own.status, StatusCode::PAYLOAD_TOO_LARGE);
}
