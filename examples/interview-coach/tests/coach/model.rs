//! A Chat Completions server that says what it is told to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

#[derive(Clone)]
pub(crate) enum Reply {
    Text(&'static str),
    Call(String, Value),
    /// Never answers.
    Hang,
}

pub(crate) fn call(tool: &str, arguments: Value) -> Reply {
    Reply::Call(tool.to_owned(), arguments)
}

pub(crate) fn handoff(agent: &str) -> Reply {
    call(&format!("handoff_to_{agent}"), json!({}))
}

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) url: String,
    pub(crate) hanging: Notify,
    replies: Mutex<VecDeque<Reply>>,
    requests: Mutex<Vec<Value>>,
}

impl Model {
    pub(crate) async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let model = Arc::new(Self {
            url,
            ..Self::default()
        });
        let router = Router::new().route("/v1/chat/completions", post(answer));
        tokio::spawn(axum::serve(listener, router.with_state(model.clone())).into_future());
        model
    }

    pub(crate) fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        *self.replies.lock().unwrap() = replies.into_iter().collect();
        self.requests.lock().unwrap().clear();
    }

    /// The requests since the last script, which must have been used up.
    pub(crate) fn requests(&self) -> Vec<Value> {
        assert_eq!(self.replies.lock().unwrap().len(), 0, "replies are left");
        self.requests.lock().unwrap().clone()
    }
}

async fn answer(State(model): State<Arc<Model>>, Json(request): Json<Value>) -> Response {
    model.requests.lock().unwrap().push(request);
    let reply = model.replies.lock().unwrap().pop_front();
    let (delta, finish) = match reply {
        None => return (StatusCode::BAD_REQUEST, "the script has ended").into_response(),
        Some(Reply::Text(text)) => (json!({ "content": text }), "stop"),
        Some(Reply::Call(name, arguments)) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call =
                json!({ "index": 0, "id": "call_1", "type": "function", "function": function });
            (json!({ "tool_calls": [call] }), "tool_calls")
        }
        Some(Reply::Hang) => {
            model.hanging.notify_one();
            std::future::pending().await
        }
    };
    let chunk = json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] });
    let body = format!("data: {chunk}\n\ndata: [DONE]\n\n");
    ([("content-type", "text/event-stream")], body).into_response()
}
