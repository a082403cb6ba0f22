//! What a turn costs on Temporal, beside the local driver on the same store: `make bench-temporal`.

use std::time::{Duration, Instant};

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, Foundry, Registry, Workflow};
use foundry_temporal::EventDetail;
use futures::future::join_all;

use crate::fleet::Fleet;

const TURNS: u32 = 20;
const ROUNDS: usize = 5;
const RUNS_AT_ONCE: [u32; 2] = [1, 20];

/// Linux counts in hundredths of a second.
fn cpu_time(process: &str) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit(") ").next().unwrap().split(' ').skip(11);
    let ticks: u64 = fields.take(2).map(|n| n.parse::<u64>().unwrap()).sum();
    Duration::from_millis(10 * ticks)
}

/// The wall time, this process's CPU time and the server's.
async fn measure(work: impl Future) -> [Duration; 3] {
    let server = std::env::var("FOUNDRY_TEST_TEMPORAL_PID").unwrap();
    let (wall, own, servers) = (Instant::now(), cpu_time("self"), cpu_time(&server));
    work.await;
    let own = cpu_time("self") - own;
    [wall.elapsed(), own, cpu_time(&server) - servers]
}

fn chat() -> (Foundry, Workflow) {
    let model = ScriptedClient::new().respond_with(|_| Reply::text("word ".repeat(40)));
    let foundry = Foundry::builder(Registry::default()).chat_client(model);
    let foundry = foundry.build().unwrap();
    let agents = ["a", "b"].map(|name| foundry.create_agent(AgentOptions::new(name)).unwrap());
    let chat = Workflow::group_chat("chat", agents).unwrap();
    (foundry, chat.max_iterations(TURNS))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark: make bench-temporal"]
async fn of_a_turn() {
    let fleet = Fleet::new().await;
    let (temporal, (foundry, chat)) = (&fleet.temporal, chat());
    let worker = tokio::spawn(temporal.worker(&foundry).register(&chat).run());
    let warm_up = temporal.run(&chat, "Go").start().await.unwrap();
    warm_up.result().await.unwrap();
    let bytes = fleet.history_bytes(&warm_up).await.len();
    let history = fleet.workflow(&warm_up).fetch_history(Default::default());
    let events = history.into_events().await.unwrap().len();
    println!("The history of {TURNS} turns: {events} events, {bytes} bytes");

    let drivers = [None, Some(EventDetail::Off), Some(EventDetail::Steps)];
    let once = async |driver: Option<EventDetail>, id: String| {
        let result = match driver {
            Some(detail) => temporal.run(&chat, "Go").event_detail(detail).await,
            None => {
                let session = temporal.sessions().open(&fleet.owner, id).unwrap();
                chat.run("Go").session(&session).await.map_err(Into::into)
            }
        };
        assert_eq!(result.unwrap().responses().len(), TURNS as usize);
    };
    println!("For each turn, the median of {ROUNDS}: wall time, own CPU, the server's CPU");
    for runs in RUNS_AT_ONCE {
        let mut samples = drivers.map(|_| Vec::new());
        for round in 0..ROUNDS {
            for (driver, samples) in drivers.into_iter().zip(&mut samples) {
                let all = (0..runs).map(|run| once(driver, format!("{runs}-{round}-{run}")));
                samples.push(measure(join_all(all)).await);
            }
        }
        for (driver, mut samples) in drivers.into_iter().zip(samples) {
            let medians = [0, 1, 2].map(|column| {
                samples.sort_by_key(|sample| sample[column]);
                samples[ROUNDS / 2][column] / (runs * TURNS)
            });
            let name = driver.map_or("local".into(), |d| format!("Temporal, events {d:?}"));
            println!("{runs:>2} at once  {name:<24}{medians:.2?}");
        }
    }
    println!(
        "Load: {}",
        std::fs::read_to_string("/proc/loadavg").unwrap()
    );
    worker.abort();
}

#[tokio::test]
#[ignore = "a benchmark: make bench-temporal"]
async fn thousands_of_items() {
    let started = Instant::now();
    crate::flows::double_each(2000, 0).await;
    println!("2,000 items of one list: {:.1?}", started.elapsed());
}
