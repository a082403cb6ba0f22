//! A server on a loopback port, and a client that checks every stream's order.

use std::collections::HashSet;
use std::net::SocketAddr;

use axum::body::Body;
use axum::http::{HeaderMap, Request, Response, StatusCode, request};
use foundry_runtime::CancellationToken;
use foundry_serve::ServerBuilder;
use http_body_util::BodyExt as _;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinHandle;

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) address: SocketAddr,
    pub(crate) stop: CancellationToken,
    token: Option<String>,
}

pub(crate) async fn start(builder: ServerBuilder) -> Client {
    start_watched(builder).await.0
}

pub(crate) async fn start_watched(builder: ServerBuilder) -> (Client, JoinHandle<()>) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(1024).unwrap();
    let client = Client {
        address: listener.local_addr().unwrap(),
        stop: CancellationToken::new(),
        token: None,
    };
    let serving = (builder.build().unwrap()).serve(listener, client.stop.clone().cancelled_owned());
    (client, tokio::spawn(async { serving.await.unwrap() }))
}

pub(crate) fn saying(thread: &str, text: &str) -> Value {
    let messages = json!([{ "id": "mine", "role": "user", "content": text }]);
    json!({ "threadId": thread, "runId": "run", "messages": messages })
}

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Answer {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}

impl Client {
    pub(crate) fn signed_in(&self, token: &str) -> Self {
        let token = Some(token.to_owned());
        Self {
            token,
            ..self.clone()
        }
    }

    async fn open(&self, head: request::Builder, body: Body) -> Response<Incoming> {
        let mut request = head.body(body).unwrap();
        let headers = request.headers_mut();
        let host = self.address.to_string().parse().unwrap();
        headers.entry("host").or_insert(host);
        if let Some(token) = &self.token {
            headers.insert("authorization", format!("Bearer {token}").parse().unwrap());
        }
        let stream = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        sender.send_request(request).await.unwrap()
    }

    pub(crate) async fn send(&self, head: request::Builder, body: impl Into<Body>) -> Answer {
        let (head, body) = self.open(head, body.into()).await.into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        Answer {
            status: head.status,
            headers: head.headers,
            text: String::from_utf8(bytes.into()).unwrap(),
        }
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.send(Request::get(path), ()).await
    }

    pub(crate) async fn post(&self, input: &Value) -> Answer {
        self.send(to_agent(), input.to_string()).await
    }

    pub(crate) async fn begin(&self, input: &Value) -> Stream {
        let response = self.open(to_agent(), input.to_string().into()).await;
        assert_eq!(response.status(), StatusCode::OK);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Stream {
            body: response.into_body(),
            unread: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Starts a run, and returns once its tool is running.
    pub(crate) async fn begin_tool(&self, thread: &str, text: &str) -> Stream {
        let mut stream = self.begin(&saying(thread, text)).await;
        while stream.next().await.unwrap()["type"] != "TOOL_CALL_END" {}
        stream
    }

    pub(crate) async fn run(&self, input: &Value) -> Events {
        self.begin(input).await.finish().await
    }

    pub(crate) async fn say(&self, thread: &str, text: &str) -> Events {
        self.run(&saying(thread, text)).await
    }

    pub(crate) async fn resume(&self, thread: &str, resume: Value) -> Events {
        let input = json!({ "threadId": thread, "runId": "run", "messages": [], "resume": resume });
        self.run(&input).await
    }

    /// The thread, once no run has it.
    pub(crate) async fn settled(&self, thread: &str) -> Value {
        loop {
            let read = self.get(&format!("/threads/{thread}")).await.json();
            if read["running"] == false {
                return read;
            }
        }
    }
}

pub(crate) fn to_agent() -> request::Builder {
    Request::post("/agent").header("content-type", "application/json; charset=utf-8")
}

pub(crate) struct Stream {
    body: Incoming,
    unread: Vec<u8>,
    events: Vec<Value>,
}

impl Stream {
    async fn next(&mut self) -> Option<&Value> {
        loop {
            let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') else {
                let frame = self.body.frame().await?.unwrap();
                self.unread.extend(frame.into_data().unwrap());
                continue;
            };
            let line: Vec<_> = self.unread.drain(..=end).collect();
            if let Some(data) = line.strip_prefix(b"data: ") {
                self.events.push(serde_json::from_slice(data).unwrap());
                return self.events.last();
            }
        }
    }

    /// Reads on to the first event, nested or not, that has this text.
    pub(crate) async fn until(&mut self, text: &str) -> Value {
        loop {
            let event = self.next().await.unwrap();
            if event.to_string().contains(text) {
                return event.clone();
            }
        }
    }

    pub(crate) async fn finish(mut self) -> Events {
        while self.next().await.is_some() {}
        let events = Events(self.events);
        events.check_order();
        events
    }
}

#[derive(Debug)]
pub(crate) struct Events(pub(crate) Vec<Value>);

impl Events {
    pub(crate) fn parse(stream: &str) -> Self {
        let data = stream
            .lines()
            .filter_map(|line| line.strip_prefix("data: "));
        let events = Self(
            data.map(|data| serde_json::from_str(data).unwrap())
                .collect(),
        );
        events.check_order();
        events
    }

    pub(crate) fn kinds(&self) -> Vec<&str> {
        let kinds = self.0.iter().map(|event| event["type"].as_str().unwrap());
        kinds.collect()
    }

    /// The value at `pointer` in each event of this kind.
    pub(crate) fn all(&self, kind: &str, pointer: &str) -> Vec<Value> {
        let events = self.0.iter().filter(|event| event["type"] == kind);
        let value = |event: &Value| event.pointer(pointer).cloned().unwrap_or_default();
        events.map(value).collect()
    }

    pub(crate) fn custom(&self, name: &str) -> Vec<Value> {
        let events = self.all("CUSTOM", "").into_iter();
        let named = events.filter(|event| event["name"] == name);
        named.map(|event| event["value"].clone()).collect()
    }

    pub(crate) fn text(&self) -> String {
        let deltas = self.all("TEXT_MESSAGE_CONTENT", "/delta");
        deltas.iter().map(|delta| delta.as_str().unwrap()).collect()
    }

    pub(crate) fn last(&self) -> &Value {
        self.0.last().unwrap()
    }

    pub(crate) fn snapshot(&self) -> Vec<Value> {
        serde_json::from_value(self.all("MESSAGES_SNAPSHOT", "/messages").remove(0)).unwrap()
    }

    pub(crate) fn interrupts(&self) -> &[Value] {
        self.last()["outcome"]["interrupts"].as_array().unwrap()
    }

    /// The path and the events of each nested run, in the order in which they began.
    pub(crate) fn nested(&self) -> Vec<(Value, Self)> {
        let mut runs = Vec::<(Value, Self)>::new();
        for mut wrapper in self.custom("foundry.nested") {
            let (path, event) = (wrapper["path"].take(), wrapper["event"].take());
            match runs.iter_mut().find(|(known, _)| *known == path) {
                Some((_, events)) => events.0.push(event),
                None => runs.push((path, Self(vec![event]))),
            }
        }
        runs
    }

    fn check_order(&self) {
        let kinds = self.kinds();
        assert_eq!(kinds[0], "RUN_STARTED");
        assert!(
            matches!(kinds.last(), Some(&"RUN_FINISHED" | &"RUN_ERROR")),
            "{kinds:?}"
        );
        assert_eq!(kinds.iter().filter(|k| k.starts_with("RUN_")).count(), 2);
        self.check_pairs();
        self.nested().iter().for_each(|(_, run)| run.check_pairs());
    }

    fn check_pairs(&self) {
        let (kinds, mut open) = (self.kinds(), HashSet::new());
        for (kind, event) in kinds.iter().zip(&self.0) {
            let id = ["stepName", "messageId", "toolCallId"].map(|field| &event[field]);
            let Some(((family, phase), id)) = kind
                .rsplit_once('_')
                .zip(id.iter().find_map(|id| id.as_str()))
            else {
                continue;
            };
            let is_in_order = match phase {
                "START" | "STARTED" => open.insert((family, id)),
                "CONTENT" | "ARGS" => open.contains(&(family, id)),
                "END" | "FINISHED" => open.remove(&(family, id)),
                _ => true,
            };
            assert!(is_in_order, "{event} in {kinds:?}");
        }
        assert!(open.is_empty(), "{open:?} never ended");
    }
}
