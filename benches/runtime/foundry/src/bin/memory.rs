//! Measures runs that wait for their model. Linux only.
//!
//! Usage: `memory RUNS [http|https SERVER]`, with the path of `bench-server` or of `http2-server`.
//! For each wave of runs, it prints how many bytes the heap and resident memory have grown by, while
//! they wait and afterwards.

use std::alloc::System;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bench_foundry::{Error, weather_agent};
use cap::Cap;
use foundry_runtime::providers::OpenAi;
use foundry_runtime::{
    Agent, BoxFuture, CancellationToken, ChatClient, ChatError, ChatRequest, ChatResponse,
    ClientInfo, DeltaSink, Message, RunResult,
};
use tokio::task::JoinHandle;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);
static CALLS: AtomicUsize = AtomicUsize::new(0);

/// For HTTP/1.1: few enough connections at once for the server's listen queue.
const BATCH: usize = 100;
const WAVES: usize = 3;
const ANSWER: &str = "It rains in Oslo.";

type Running = JoinHandle<Result<RunResult, foundry_runtime::Error>>;
type Output = Lines<BufReader<ChildStdout>>;

fn used() -> Result<[isize; 2], Error> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .ok_or("no VmRSS")?;
    let kibibytes: isize = resident.trim_end_matches("kB").trim().parse()?;
    Ok([HEAP.allocated() as isize, kibibytes * 1024])
}

/// Lets the runs go on until the server has printed `count` more lines.
async fn read_lines(mut output: Output, count: usize) -> Result<Output, Error> {
    let reading = move || output.nth(count - 1).map(|_| output);
    Ok(tokio::task::spawn_blocking(reading)
        .await?
        .ok_or("the server ended")?)
}

/// A model that answers when it is told to, with no connection.
struct Waiting(CancellationToken);

impl ChatClient for Waiting {
    fn complete<'a>(
        &'a self,
        _: &'a ChatRequest,
        _: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async {
            CALLS.fetch_add(1, Ordering::Relaxed);
            self.0.cancelled().await;
            Ok(ChatResponse::new(Message::assistant(ANSWER)))
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("bench", "bench")
    }
}

fn start(agent: &Agent, runs: usize) -> impl Iterator<Item = Running> {
    (0..runs).map(|_| tokio::spawn(agent.run("Rain in Oslo?").into_future()))
}

async fn finish(runs: Vec<Running>) -> Result<(), Error> {
    for run in runs {
        assert_eq!(run.await??.text(), ANSWER);
    }
    // Connections end in tasks of their own, once they see that the server has closed them.
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(())
}

fn print_growth(before: [isize; 2]) -> Result<(), Error> {
    let [heap, resident] = used()?;
    println!("{} {}", heap - before[0], resident - before[1]);
    Ok(())
}

async fn alone(runs: usize) -> Result<(), Error> {
    let before = used()?;
    for wave in 1..=WAVES {
        let release = CancellationToken::new();
        let waiting = start(&weather_agent(Waiting(release.clone()))?, runs).collect();
        while CALLS.load(Ordering::Relaxed) < wave * runs {
            tokio::task::yield_now().await;
        }
        print_growth(before)?;
        release.cancel();
        finish(waiting).await?;
        print_growth(before)?;
    }
    Ok(())
}

async fn connected(runs: usize, scheme: &str, server: &str) -> Result<(), Error> {
    let mut command = Command::new(server);
    let command = command.arg(runs.to_string()).stdin(Stdio::piped());
    let mut server = command.stdout(Stdio::piped()).spawn()?;
    let mut release = server.stdin.take().ok_or("no stdin")?;
    let mut output = BufReader::new(server.stdout.take().ok_or("no stdout")?).lines();
    let url = format!("{scheme}://127.0.0.1:{}", output.next().ok_or("no port")??);
    let agent = weather_agent(OpenAi::builder().base_url(url).model("bench").build()?)?;

    let batch = if scheme == "https" { runs } else { BATCH };
    let before = used()?;
    for _ in 0..WAVES {
        let mut waiting = Vec::new();
        for _ in 0..runs / batch {
            waiting.extend(start(&agent, batch));
            output = read_lines(output, batch).await?;
        }
        print_growth(before)?;
        writeln!(release)?;
        finish(waiting).await?;
        print_growth(before)?;
    }
    server.kill()?;
    server.wait()?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let runs = std::env::args().nth(1).ok_or("give RUNS")?.parse()?;
    match std::env::args().nth(2).zip(std::env::args().nth(3)) {
        Some((scheme, server)) => connected(runs, &scheme, &server).await,
        None => alone(runs).await,
    }
}
