//! What turn 1,000 of a served thread costs, beside the same turn on a kept session handle.
//! Run it with `make bench-serve`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::http::Request;
use foundry_runtime::store::{MemoryStore, Store};
use foundry_runtime::{
    AgentOptions, BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo,
    DeltaSink, Foundry, Message, Registry, Sessions,
};
use foundry_serve::Server;
use foundry_store::SqliteStore;
use http_body_util::{BodyExt as _, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TURNS: usize = 1000;
const SAMPLES: usize = 100;
const MAX_RATIO: f64 = 2.0;

/// Says the same 200 bytes to everything, at once and without reading the history.
struct Parrot;

impl ChatClient for Parrot {
    fn complete<'a>(
        &'a self,
        _: &'a ChatRequest,
        _: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, std::result::Result<ChatResponse, ChatError>> {
        Box::pin(async { Ok(ChatResponse::new(Message::assistant("a".repeat(200)))) })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("parrot", "parrot")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    /// Sends the new message and a mark, and gets what is new, as the page does.
    Mark,
    /// Sends the new message, and gets the history.
    Snapshot,
    /// Sends the history and gets it, as the official client does.
    Everything,
}

struct Client {
    name: &'static str,
    habit: Habit,
    connection: SendRequest<Full<Bytes>>,
    mark: Value,
    /// The messages that it sends before the new one, each with a comma.
    history: String,
}

impl Client {
    async fn connect(address: SocketAddr, name: &'static str, habit: Habit) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (connection, driver) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(Self {
            name,
            habit,
            connection,
            mark: json!(""),
            history: String::new(),
        })
    }

    /// Takes a turn, and returns the microseconds from the request's first byte to the answer's last.
    async fn turn(&mut self, text: &str) -> Result<f64> {
        let message = json!({ "id": "mine", "role": "user", "content": text });
        let forwarded = match self.habit {
            Habit::Mark => json!({ "foundry": { "mark": self.mark } }),
            _ => json!({}),
        };
        let Self { name, history, .. } = &self;
        let body = format!(
            r#"{{"threadId":"{name}","runId":"r","messages":[{history}{message}],"forwardedProps":{forwarded}}}"#
        );
        let request = Request::post("/agent").header("host", "localhost");
        let request = request
            .header("content-type", "application/json")
            .body(body.into())?;
        self.connection.ready().await?;
        let started = Instant::now();
        let response = self.connection.send_request(request).await?;
        let received = response.into_body().collect().await?;
        let elapsed = microseconds(started);
        self.take_in(std::str::from_utf8(&received.to_bytes())?)?;
        Ok(elapsed)
    }

    fn take_in(&mut self, stream: &str) -> Result<()> {
        let mut events = stream
            .lines()
            .rev()
            .filter_map(|line| line.strip_prefix("data: "));
        let (last, messages) = events.next().zip(events.next()).ok_or("too few events")?;
        if serde_json::from_str::<Value>(last)?["result"] != "a".repeat(200) {
            return Err(format!("the turn failed: {last}").into());
        }
        match self.habit {
            Habit::Mark => {
                self.mark = serde_json::from_str::<Value>(messages)?["value"]["mark"].take()
            }
            Habit::Snapshot => {}
            Habit::Everything => {
                let list = messages
                    .split_once('[')
                    .and_then(|(_, rest)| rest.strip_suffix("]}"));
                self.history = format!("{},", list.ok_or("no snapshot")?);
            }
        }
        Ok(())
    }
}

fn microseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

fn median(times: &[f64]) -> f64 {
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Prints a row for each client. They take turns with the kept handle, so load weighs on all alike.
async fn compare(store_name: &str, store: Arc<dyn Store>) -> Result<()> {
    let foundry = Foundry::builder(Registry::default()).chat_client(Parrot);
    let agent = foundry.build()?.create_agent(AgentOptions::new("parrot"))?;
    let sessions = Sessions::new(store);
    let kept = sessions.open("local", "kept")?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let server = Server::builder(agent.clone()).sessions(sessions).build()?;
    tokio::spawn(server.serve(listener, std::future::pending::<()>()));
    let mut clients = [
        Client::connect(address, "Only what is new, both ways", Habit::Mark).await?,
        Client::connect(address, "Gets the history", Habit::Snapshot).await?,
        Client::connect(address, "Sends and gets the history", Habit::Everything).await?,
    ];
    let (text, mut kept_times, mut times) =
        ("q".repeat(100), Vec::new(), [(); 3].map(|()| Vec::new()));
    for _ in 0..TURNS + SAMPLES / 2 {
        let started = Instant::now();
        agent.run(text.as_str()).session(&kept).await?;
        kept_times.push(microseconds(started));
        for (client, times) in clients.iter_mut().zip(&mut times) {
            times.push(client.turn(&text).await?);
        }
    }
    let late = |times: &[f64]| median(&times[TURNS - SAMPLES / 2..]);
    for (client, times) in clients.iter().zip(&times) {
        let (first, served, kept) = (median(&times[..SAMPLES]), late(times), late(&kept_times));
        let (name, ratio) = (client.name, served / kept);
        let verdict = if ratio <= MAX_RATIO { "met" } else { "MISSED" };
        println!(
            "| {store_name} | {name} | {first:.0} | {served:.0} | {kept:.0} | {ratio:.2} | {verdict} |"
        );
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    println!(
        "| Store | Client | Served, turns 1-100 (µs) | Served, turn 1,000 | Kept handle | Ratio | At most {MAX_RATIO} |"
    );
    println!("|---|---|---|---|---|---|---|");
    let sqlite = SqliteStore::open(folder.path().join("turns.db")).await?;
    compare("SQLite", Arc::new(sqlite)).await?;
    compare("Memory", Arc::new(MemoryStore::new())).await
}
