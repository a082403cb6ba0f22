//! `POST /agent`: takes a run input, and streams what comes of it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt as _, stream};
use tokio::sync::mpsc;
use tracing::Instrument as _;

use super::event::Event;
use super::exchange::{Client, Exchange};
use super::input::RunInput;
use super::thread::Thread;
use crate::body;
use crate::caller::Caller;
use crate::rejection::Rejection;
use crate::server::Host;

const BUFFERED_EVENTS: usize = 64;

pub(crate) async fn run(
    State(host): State<Arc<Host>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Rejection> {
    require_json(&headers)?;
    let limits = &host.limits;
    let input = RunInput::parse(
        &body::read(body, limits.body_bytes).await?,
        limits.upload_bytes,
    )?;
    let (key, session) = host.open(&caller, &input.thread_id)?;
    let permit = host.admission.admit(key.clone()).await?;
    let (sender, mut events) = mpsc::channel(BUFFERED_EVENTS);
    let cancellation = host.stop_runs.child_token();
    let cancel_on_disconnect = cancellation.clone().drop_guard();
    let exchange = Exchange {
        thread: Thread::take(&host, key, &session),
        host,
        caller,
        thread_id: input.thread_id,
        run_id: input.run_id,
        mark: input.mark,
        client: Client {
            events: Some(sender),
            cancellation,
        },
    };
    // A task of its own, so that a run whose client has left still records how it ended.
    let task = exchange.answer(input.last, input.resume, permit);
    tokio::spawn(task.in_current_span());
    let events = stream::poll_fn(move |context| {
        let _ = &cancel_on_disconnect;
        events.poll_recv(context)
    });
    let events = events.map(Event::into_sse);
    let unbuffered = [("x-accel-buffering", "no"), ("cache-control", "no-store")];
    Ok((unbuffered, Sse::new(events).keep_alive(KeepAlive::new())).into_response())
}

fn require_json(headers: &HeaderMap) -> Result<(), Rejection> {
    let value = headers.get(header::CONTENT_TYPE);
    let media_type = value.and_then(|value| value.to_str().ok()?.split(';').next());
    if media_type.is_some_and(|given| given.trim().eq_ignore_ascii_case("application/json")) {
        return Ok(());
    }
    let message = "The request's Content-Type must be application/json.";
    Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
}
