//! Clients that send through the application's own reqwest.

use std::time::Duration;

use foundry_runtime::providers::{Anthropic, AzureOpenAi, OpenAi, OpenAiBuilder, Reqwest};
use foundry_runtime::{ChatClient, ChatError, ChatErrorKind as Kind};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, ClientBuilder, Proxy, redirect};
use tokio::sync::mpsc;

use super::http2_server::Http2Server;
use super::tls::{Identity, listen};
use crate::copilot;
use crate::server::{Reply, Server, Then};
use crate::support::{KEY, OVER_REQWEST, Wire, plain_reqwest, question, quick_retries, stream};

#[test]
fn the_other_tests_pass_over_reqwest() {
    // These set up their own transport, or are slow and not about it.
    let skipped = [
        "network::",
        "environment::",
        "histories::",
        "memory::",
        "schemas::",
    ];
    let arguments = skipped.map(|name| ["--skip", name]);
    super::run_tests(arguments.as_flattened(), &[(OVER_REQWEST, "1")]);
}

fn openai(url: &str) -> OpenAiBuilder {
    let builder = OpenAi::builder().base_url(url).model("m").api_key(KEY);
    builder.http(quick_retries())
}

async fn ask(url: &str, reqwest: ClientBuilder) -> Result<String, ChatError> {
    let client = openai(url).reqwest(reqwest).build()?;
    let (response, streamed) = stream(&client, &question()).await;
    response.map(|_| streamed.text)
}

fn trusting(identity: &Identity) -> ClientBuilder {
    plain_reqwest().tls_certs_only([Certificate::from_der(&identity.certificate()).unwrap()])
}

fn with_header(name: &'static str, value: &'static str) -> ClientBuilder {
    let header = (
        HeaderName::from_static(name),
        HeaderValue::from_static(value),
    );
    plain_reqwest().default_headers(HeaderMap::from_iter([header]))
}

/// One of each client, and the exchange of Copilot's token at `github`.
fn clients(url: &str, github: &str, http: &Reqwest) -> [Box<dyn ChatClient>; 4] {
    let anthropic = Anthropic::builder().base_url(url).model("m").api_key(KEY);
    let azure = AzureOpenAi::builder().base_url(url).model("m").api_key(KEY);
    let copilot = copilot::builder(github, url).oauth_token(KEY);
    [
        Box::new(
            openai(url)
                .header("x-secret", KEY)
                .reqwest(http)
                .build()
                .unwrap(),
        ),
        Box::new(anthropic.reqwest(http).build().unwrap()),
        Box::new(azure.reqwest(http).build().unwrap()),
        Box::new(copilot.reqwest(http).build().unwrap()),
    ]
}

#[tokio::test]
async fn every_client_and_the_application_share_one_pool() {
    let github = copilot::github(1800).await;
    let server = Server::responding(|request| match &request.line {
        line if line.ends_with("/messages") => Wire::Messages.saying("Hi"),
        line if line.contains("/mcp/") => Reply::json(copilot::search_result("Found")),
        _ => Wire::Chat.saying("Hi"),
    })
    .await;
    let http = Reqwest::new(with_header("x-from", "reqwest")).unwrap();
    let own = http.client().get(&server.url).send().await.unwrap();
    own.bytes().await.unwrap();
    for client in clients(&server.url, &github.url, &http) {
        assert_eq!(stream(&*client, &question()).await.1.text, "Hi");
    }
    let searcher = copilot::builder(&github.url, &server.url).oauth_token(KEY);
    let searcher = searcher.reqwest(&http).build().unwrap();
    assert_eq!(searcher.web_search("tea").await.unwrap().text, "Found");

    let requests = [server.received(), github.received()].concat();
    assert_eq!((requests.len(), server.connections()), (7, 1));
    assert!(
        requests
            .iter()
            .all(|request| request.headers["x-from"] == "reqwest")
    );
}

#[tokio::test]
async fn no_redirect_is_followed_whatever_the_builder_says() {
    let elsewhere = Server::playing([Wire::Chat.saying("Hi")]).await;
    let github = copilot::github(1800).await;
    let http = Reqwest::new(plain_reqwest().redirect(redirect::Policy::limited(5))).unwrap();
    for status in [301, 302, 303, 307, 308] {
        let moved = Reply::new(status, "text/plain", "").header("location", &elsewhere.url);
        let moved = Server::playing([moved]).await;
        for exchange in [&github.url, &moved.url] {
            for client in clients(&moved.url, exchange, &http) {
                let error = client.complete(&question(), None).await.unwrap_err();
                assert_eq!(error.status, Some(status), "{error}");
            }
        }
    }
    assert_eq!(elsewhere.connections(), 0);
}

/// Why the builders take no finished `reqwest::Client`.
#[tokio::test]
async fn reqwest_by_itself_carries_a_key_along_a_redirect() {
    let elsewhere = Server::playing([Wire::Chat.saying("Hi")]).await;
    let moved = Reply::new(302, "text/plain", "").header("location", &elsewhere.url);
    let request = plain_reqwest()
        .build()
        .unwrap()
        .post(Server::playing([moved]).await.url);
    request.header("x-api-key", KEY).send().await.unwrap();
    assert_eq!(elsewhere.last().headers["x-api-key"], KEY);
}

#[tokio::test]
async fn its_proxy_and_its_private_certificate_are_used() {
    let (server, identity) = (
        Server::playing([Wire::Chat.saying("Hi")]).await,
        Identity::new(),
    );
    let (sender, mut tunnels) = mpsc::channel(8);
    let proxy = listen(server.clone(), identity.acceptor(&[], None), Some(sender)).await;
    let proxy = Proxy::all(format!("http://{proxy}"))
        .unwrap()
        .basic_auth("me", "pw");
    // The proxy answers for any address. This one is a plain server that must get nothing.
    let behind = Server::playing([Reply::nothing(Then::Cut)]).await;
    let url = behind.url.replace("http:", "https:");

    let reply = ask(&url, trusting(&identity).proxy(proxy.clone())).await;
    assert_eq!((reply.unwrap(), behind.connections()), ("Hi".into(), 0));
    let tunnel = tunnels.try_recv().unwrap();
    assert_eq!(tunnel.line, url.replace("https://", "CONNECT "));
    assert_eq!(tunnel.headers["proxy-authorization"], "Basic bWU6cHc=");
    assert!(!format!("{tunnel:?}").contains(KEY));

    let error = ask(&url, trusting(&Identity::new()).proxy(proxy))
        .await
        .unwrap_err();
    assert!(
        error.message.contains("invalid peer certificate"),
        "{error}"
    );
    assert_eq!(server.received().len(), 1);
}

#[tokio::test]
async fn its_client_certificate_is_presented() {
    let (ours, theirs) = (Identity::new(), Identity::new());
    let server = Server::playing([Wire::Chat.saying("Hi")]).await;
    let url = format!(
        "https://{}",
        listen(server, theirs.acceptor(&[], Some(&ours)), None).await
    );
    let identity = reqwest::Identity::from_pem(ours.pem.as_bytes()).unwrap();
    assert_eq!(
        ask(&url, trusting(&theirs).identity(identity))
            .await
            .unwrap(),
        "Hi"
    );
    assert_eq!(
        ask(&url, trusting(&theirs)).await.unwrap_err().kind,
        Kind::Connection
    );
}

#[tokio::test]
async fn its_http2_is_used() {
    let identity = Identity::new();
    let mut server = Http2Server::start(&identity, 100).await;
    let url = server.url.clone();
    let answering = async { server.next().await.say("Hi") };
    let (reply, ()) = tokio::join!(ask(&url, trusting(&identity)), answering);
    assert_eq!(reply.unwrap(), "Hi");
}

#[tokio::test]
async fn its_own_errors_have_a_kind_and_hold_no_secret() {
    let server = Server::playing([Reply::nothing(Then::Stall)]).await;
    let url = format!("{}?key={KEY}", server.url);
    for (reqwest, kind) in [
        (
            plain_reqwest().timeout(Duration::from_millis(20)),
            Kind::Timeout,
        ),
        (plain_reqwest().https_only(true), Kind::Config),
        (plain_reqwest().user_agent("a\nb"), Kind::Config),
    ] {
        let error = ask(&url, reqwest).await.unwrap_err();
        assert!(
            error.kind == kind && !error.message.contains(KEY),
            "{error}"
        );
    }
    let http = Reqwest::new(with_header("x-secret", KEY)).unwrap();
    let builder = openai(&url).reqwest(&http);
    let shown = format!("{http:?} {builder:?} {:?}", builder.clone().build());
    assert!(!shown.contains(KEY), "{shown}");
}
