//! What an append costs early and late in a session, and how the log grows with a conversation.
//! Run it with `make bench-store`.

use std::sync::Arc;
use std::time::Instant;

use foundry_runtime::store::{MemoryStore, SessionKey, Store};
use foundry_runtime::{
    AgentOptions, BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo,
    DeltaSink, Foundry, Inputs, Message, Registry, Sessions, Step, Workflow,
};
use foundry_store::{PostgresStore, SqliteStore};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const EARLY: u64 = 100;
const LATE: u64 = 10_000;
/// Each round starts a new short session, so that its samples stay near record 100.
const ROUNDS: usize = 20;
const SAMPLES_IN_A_ROUND: usize = 10;
const MAX_RATIO: f64 = 1.5;
const RECORDS_IN_A_RUN: u64 = 3;

/// Adds one sample's worth to a session.
type Writer = Box<dyn FnMut() -> BoxFuture<'static, ()>>;

/// One `Store::append` of 300 bytes.
fn appender(store: &Arc<dyn Store>, id: String) -> Result<Writer> {
    let (store, key) = (Arc::clone(store), SessionKey::new("appends", id)?);
    let mut next = 0;
    Ok(Box::new(move || {
        let (store, key, position) = (Arc::clone(&store), key.clone(), next);
        next += 1;
        Box::pin(async move {
            let appended = store.append(&key, position, &"x".repeat(300)).await;
            appended.expect("the append failed");
        })
    }))
}

/// One whole run of one step: the lock, a read, and three records.
fn runner(store: &Arc<dyn Store>, id: String) -> Result<Writer> {
    let session = Sessions::new(Arc::clone(store)).open("runs", id)?;
    let step = Step::new("step", |_: Inputs| async { Ok("done") });
    let workflow = Workflow::sequence("one", [step])?;
    Ok(Box::new(move || {
        let run = workflow.run("go").session(&session);
        Box::pin(async move { drop(run.await.expect("the run failed")) })
    }))
}

/// The median microseconds of a sample, early and late. They alternate, so load weighs on both.
async fn compare(open: impl Fn(String) -> Result<Writer>, records: u64) -> Result<[f64; 2]> {
    let filled = async |id, length| {
        let mut write = open(id)?;
        for _ in 0..length / records {
            write().await;
        }
        Result::Ok(write)
    };
    let mut long = filled("long".into(), LATE).await?;
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        let mut short = filled(format!("short-{round}"), EARLY).await?;
        for _ in 0..SAMPLES_IN_A_ROUND {
            for (write, times) in [&mut short, &mut long].into_iter().zip(&mut times) {
                let started = Instant::now();
                write().await;
                times.push(started.elapsed().as_secs_f64() * 1e6);
            }
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}

/// Says the same 200 bytes to everything.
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

/// Prints the log's size at three lengths, and returns how its size for each turn changed.
async fn growth() -> Result<f64> {
    let (store, key) = (MemoryStore::new(), SessionKey::new("growth", "chat")?);
    let sessions = Sessions::new(store.clone());
    let session = sessions.open(key.owner(), key.id())?;
    let foundry = Foundry::builder(Registry::default()).chat_client(Parrot);
    let agent = foundry.build()?.create_agent(AgentOptions::new("parrot"))?;
    println!(
        "\n| Turns | Records | Bytes | Bytes for each turn | First load (ms) |\n|---|---|---|---|---|"
    );
    let mut rates = Vec::new();
    for turns in 1..=2500 {
        agent.run("q".repeat(100)).session(&session).await?;
        if [25, 250, 2500].contains(&turns) {
            let log = store.read(&key, 0).await?;
            let bytes: usize = log.iter().map(|record| record.data.len()).sum();
            let started = Instant::now();
            sessions.open(key.owner(), key.id())?.result().await?;
            let (load, rate) = (started.elapsed().as_secs_f64() * 1e3, bytes / turns);
            println!("| {turns} | {} | {bytes} | {rate} | {load:.1} |", log.len());
            rates.push(rate as f64);
        }
    }
    Ok(rates[2] / rates[0])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let url = std::env::var("FOUNDRY_TEST_POSTGRES_URL")
        .map_err(|_| "run this under scripts/with-postgres")?;
    let stores: [(_, Arc<dyn Store>); 3] = [
        ("memory", Arc::new(MemoryStore::new())),
        (
            "SQLite",
            Arc::new(SqliteStore::open(folder.path().join("log.db")).await?),
        ),
        ("PostgreSQL", Arc::new(PostgresStore::connect(url).await?)),
    ];
    println!(
        "| Store | Sample | At record 100 (µs) | At record 10,000 (µs) | Ratio |\n|---|---|---|---|---|"
    );
    let mut ratios = Vec::new();
    for (name, store) in &stores {
        let appends = compare(|id| appender(store, id), 1).await?;
        let runs = compare(|id| runner(store, id), RECORDS_IN_A_RUN).await?;
        for (sample, [early, late]) in [("one append", appends), ("one run", runs)] {
            let ratio = late / early;
            println!("| {name} | {sample} | {early:.1} | {late:.1} | {ratio:.2} |");
            ratios.push(ratio);
        }
    }
    ratios.push(growth().await?);
    if ratios.iter().any(|&ratio| ratio > MAX_RATIO) {
        return Err(format!("a cost grew more than {MAX_RATIO} times").into());
    }
    Ok(())
}
