//! Two servers that share nothing but a store, as two processes do.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, request};
use foundry_runtime::store::{
    MemoryStore, SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord,
};
use foundry_runtime::{BoxFuture, Runner, Sessions};
use foundry_serve::{Server, ServerBuilder};
use serde_json::{Value, json};
use tower_service::Service as _;

use crate::client::{Events, saying, to_agent};
use crate::runners::Shop;

/// One process's way to the store. It counts what is read, and can be held up before any call.
#[derive(Clone, Default)]
struct Link {
    store: MemoryStore,
    notes: Arc<Mutex<LinkNotes>>,
}

#[derive(Default)]
struct LinkNotes {
    calls: usize,
    records_read: usize,
    /// The number of the call that waits, and for how long.
    delay: Option<(usize, Duration)>,
}

impl Link {
    fn call<'a, T: 'a>(
        &'a self,
        call: impl FnOnce(&'a MemoryStore) -> BoxFuture<'a, T> + Send + 'a,
    ) -> BoxFuture<'a, T> {
        Box::pin(async move {
            let delay = {
                let mut notes = self.notes.lock().unwrap();
                notes.calls += 1;
                notes.delay.filter(|(number, _)| *number == notes.calls)
            };
            if let Some((_, delay)) = delay {
                tokio::time::sleep(delay).await;
            }
            call(&self.store).await
        })
    }
}

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl Store for Link {
    fn append<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.call(move |store| store.append(key, at, data))
    }

    fn read<'a>(&'a self, key: &'a SessionKey, from: u64) -> Answer<'a, Vec<StoredRecord>> {
        Box::pin(async move {
            let records = self.call(move |store| store.read(key, from)).await?;
            self.notes.lock().unwrap().records_read += records.len();
            Ok(records)
        })
    }

    fn prune<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.call(move |store| store.prune(key, at, data))
    }

    fn list<'a>(&'a self, owner: &'a str) -> Answer<'a, Vec<SessionInfo>> {
        self.call(move |store| store.list(owner))
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, ()> {
        self.call(move |store| store.delete(key))
    }

    fn lock<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, Box<dyn StoreLock>> {
        self.call(move |store| store.lock(key))
    }
}

/// A server without a socket, so that the clock can be paused.
struct Process {
    server: Server,
    link: Link,
}

impl Process {
    fn new(builder: ServerBuilder, store: &MemoryStore) -> Self {
        let link = Link {
            store: store.clone(),
            ..Link::default()
        };
        let server = builder
            .sessions(Sessions::new(link.clone()))
            .build()
            .unwrap();
        Self { server, link }
    }

    async fn send(&self, head: request::Builder, body: String) -> (u16, String) {
        let request = head.header("host", "localhost").body(Body::from(body));
        let response = self.server.router().call(request.unwrap()).await.unwrap();
        let status = response.status().as_u16();
        let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await;
        (status, String::from_utf8(bytes.unwrap().into()).unwrap())
    }

    async fn run(&self, input: &Value) -> Events {
        Events::parse(&self.send(to_agent(), input.to_string()).await.1)
    }

    async fn thread(&self) -> Value {
        let (_, text) = self.send(Request::get("/threads/t"), String::new()).await;
        serde_json::from_str(&text).unwrap()
    }

    async fn delete(&self) -> u16 {
        self.send(Request::delete("/threads/t"), String::new())
            .await
            .0
    }

    /// How many records a turn in `thread` reads.
    async fn reads(&self, thread: &str, text: &str) -> usize {
        self.link.notes.lock().unwrap().records_read = 0;
        self.run(&saying(thread, text)).await;
        self.link.notes.lock().unwrap().records_read
    }
}

/// What is sent to a thread that waits for an approval.
#[derive(Clone, Copy, Debug)]
enum Move {
    Approve,
    Deny,
    /// A new message, which cancels the request.
    Say,
    Delete,
}

const BUSY: &str = "thread_busy";

impl Move {
    /// Sends it, and returns the gist of the answer.
    async fn make(self, process: &Process, id: &Value) -> Value {
        let mut input = json!({ "threadId": "t", "runId": "r", "messages": [] });
        let answer = |yes| json!([{ "interruptId": id, "status": "resolved", "payload": { "approved": yes } }]);
        input["resume"] = match self {
            Self::Approve => answer(true),
            Self::Deny => answer(false),
            Self::Say => {
                input = saying("t", "never mind");
                json!([{ "interruptId": id, "status": "cancelled" }])
            }
            Self::Delete => {
                return match process.delete().await {
                    409 => json!(BUSY),
                    status => json!(status),
                };
            }
        };
        let events = process.run(&input).await;
        match events.last().get("code") {
            Some(code) => code.clone(),
            None => json!([events.text(), events.last()["outcome"], events.snapshot()]),
        }
    }
}

struct Race {
    shop: Shop,
    processes: [Process; 2],
    id: Value,
}

impl Race {
    async fn new() -> Self {
        let (shop, store) = (Shop::new(), MemoryStore::new());
        let processes = [(); 2].map(|()| Process::new(Server::builder(shop.desk()), &store));
        let id = processes[0].run(&saying("t", "refund")).await.interrupts()[0]["id"].clone();
        Self {
            shop,
            processes,
            id,
        }
    }

    /// What both clients heard, how often the tool ran, and the thread that both processes show.
    async fn outcome(&self, answers: [Value; 2]) -> Value {
        let [first, second] = &self.processes;
        let thread = first.thread().await;
        assert_eq!(thread, second.thread().await);
        json!([
            answers,
            self.shop.refunds(),
            thread["messages"],
            thread["run"]["status"]
        ])
    }
}

/// One request is held before each of its calls to the store in turn, while the other is sent.
#[tokio::test(start_paused = true)]
async fn two_requests_take_effect_one_after_the_other_or_one_is_refused_as_busy() {
    const MOVES: [Move; 4] = [Move::Approve, Move::Deny, Move::Say, Move::Delete];
    let pairs = MOVES
        .into_iter()
        .flat_map(|held| MOVES.map(|other| [held, other]));
    let (mut races, mut wrong) = (0, Vec::new());
    for moves in pairs {
        let mut allowed = Vec::new();
        for order in [&[0, 1][..], &[1, 0], &[0], &[1]] {
            let (race, mut answers) = (Race::new().await, [json!(BUSY), json!(BUSY)]);
            for &side in order {
                answers[side] = moves[side].make(&race.processes[side], &race.id).await;
            }
            allowed.push(race.outcome(answers).await);
        }
        // The other request outlasts the first wait, and gives up during the second.
        for wait in [100, 5000].map(Duration::from_millis) {
            for call in 1.. {
                let race = Race::new().await;
                let [held, other] = &race.processes;
                *held.link.notes.lock().unwrap() = LinkNotes {
                    delay: Some((call, wait)),
                    ..LinkNotes::default()
                };
                let answers = tokio::join!(moves[0].make(held, &race.id), async {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    moves[1].make(other, &race.id).await
                });
                if held.link.notes.lock().unwrap().calls < call {
                    break;
                }
                let outcome = race.outcome(answers.into()).await;
                races += 1;
                if !allowed.contains(&outcome) {
                    wrong.push(format!(
                        "{moves:?} at call {call}: {:.90}",
                        outcome.to_string()
                    ));
                }
            }
        }
    }
    assert!(races > 200, "{races}");
    assert!(wrong.is_empty(), "{} of {races}: {wrong:#?}", wrong.len());
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_another_process_runs_can_be_read_and_not_changed() {
    let (shop, store) = (Shop::new(), MemoryStore::new());
    let [first, second] =
        [(); 2].map(|()| Process::new(Server::builder(shop.agent("clerk")), &store));
    let input = saying("t", "wait");
    tokio::join!(first.run(&input), async {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let read = second
            .run(&json!({ "threadId": "t", "runId": "r", "messages": [] }))
            .await;
        assert_eq!(read.snapshot().len(), 2);
        assert_eq!(second.run(&saying("t", "hi")).await.last()["code"], BUSY);
        assert_eq!(second.delete().await, 409);
        shop.gate.add_permits(1);
    });
    assert_eq!(
        second.thread().await["messages"][3]["content"],
        "That is done."
    );
}

/// Each answer is compared with that of a server that has never seen the thread.
#[tokio::test]
async fn a_cached_thread_follows_whatever_another_process_does() {
    let runners: [fn(&Shop) -> Runner; 2] = [|shop| shop.desk().into(), |shop| shop.graph().into()];
    for (seed, runner) in (0..4).zip(runners.into_iter().cycle()) {
        let (shop, store, mut random) = (
            Shop::new(),
            MemoryStore::new(),
            fastrand::Rng::with_seed(seed),
        );
        let process = || Process::new(Server::builder(runner(&shop)), &store);
        let processes = [process(), process()];
        // A client that asks only for what it lacks, and misses the other requests.
        let (mut mark, mut copy) = (json!(""), Vec::new());
        for step in 0..40 {
            let acting = &processes[random.usize(..2)];
            let mut input = saying(
                "t",
                ["find", "refund", "fail", "one", "two"][random.usize(..5)],
            );
            let open = process().thread().await["interrupts"]
                .as_array()
                .unwrap()
                .clone();
            let cancel = |open: Value| json!({ "interruptId": open["id"], "status": "cancelled" });
            input["resume"] = open.into_iter().map(cancel).collect();
            let mut shown = None;
            match random.usize(..10) {
                0 => assert_eq!(acting.delete().await, 204),
                1 => {
                    let session = Sessions::new(store.clone()).open("local", "t").unwrap();
                    session.prune().await.unwrap();
                }
                2..6 => {
                    shown = acting
                        .run(&input)
                        .await
                        .all("MESSAGES_SNAPSHOT", "/messages")
                        .pop()
                }
                _ => {
                    input["forwardedProps"] = json!({ "foundry": { "mark": mark } });
                    if let Some(rest) = acting.run(&input).await.custom("foundry.messages").pop() {
                        copy.truncate(rest["keep"].as_u64().unwrap().try_into().unwrap());
                        copy.extend_from_slice(rest["messages"].as_array().unwrap());
                        (mark, shown) = (rest["mark"].clone(), Some(json!(copy)));
                    }
                }
            }
            let fresh = process().thread().await;
            assert!(
                shown.is_none_or(|shown| shown == fresh["messages"]),
                "{seed}, {step}"
            );
            if random.usize(..3) == 0 {
                assert_eq!(
                    processes[random.usize(..2)].thread().await,
                    fresh,
                    "{seed}, {step}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_thread_that_was_made_again_to_the_same_length_is_not_taken_for_the_old_one() {
    let (shop, store) = (Shop::new(), MemoryStore::new());
    let [first, second] =
        [(); 2].map(|()| Process::new(Server::builder(shop.agent("clerk")), &store));
    first.run(&saying("t", "old")).await;
    first.run(&saying("t", "same")).await;
    let mut input = saying("t", "next");
    input["forwardedProps"] = json!({ "foundry": { "mark": first.thread().await["mark"] } });
    second.delete().await;
    second.run(&saying("t", "new")).await;
    second.run(&saying("t", "same")).await;
    let rest = first.run(&input).await.custom("foundry.messages").remove(0);
    assert_eq!(
        [&rest["keep"], &rest["messages"][0]["content"]],
        [&json!(0), &json!("new")]
    );
    assert_eq!(
        shop.model.requests().pop().unwrap().messages[0].text(),
        "new"
    );
}

#[tokio::test]
async fn a_late_turn_reads_and_sends_no_more_than_an_early_one() {
    let process = Process::new(
        Server::builder(Shop::new().agent("clerk")),
        &MemoryStore::new(),
    );
    let mut reads = Vec::new();
    for _ in 0..20 {
        reads.push(process.reads("t", "hi").await);
    }
    assert_eq!(reads[1], reads[19]);
    let mut input = saying("t", "hi");
    input["forwardedProps"] = json!({ "foundry": { "mark": process.thread().await["mark"] } });
    let events = process.run(&input).await;
    assert!(!events.kinds().contains(&"MESSAGES_SNAPSHOT"));
    let rest = events.custom("foundry.messages").remove(0);
    assert_eq!(rest["keep"], 40);
    assert_eq!(rest["messages"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_search_reads_one_record_of_each_thread_and_then_none() {
    let (shop, store) = (Shop::new(), MemoryStore::new());
    let [first, second] = [(); 2].map(|()| Process::new(Server::builder(shop.desk()), &store));
    for thread in ["a", "b", "c", "a", "b", "c"] {
        first.run(&saying(thread, "find")).await;
    }
    for (path, read) in [("", 0), ("?search=x", 3), ("?search=y", 3)] {
        let list = Request::get(format!("/threads{path}"));
        assert_eq!(second.send(list, String::new()).await.0, 200);
        assert_eq!(second.link.notes.lock().unwrap().records_read, read);
    }
}

#[tokio::test]
async fn the_cache_is_bounded_in_count_and_in_size() {
    let builder = Server::builder(Shop::speaker("ada"))
        .max_cached_threads(2)
        .max_cached_bytes(100_000);
    let process = Process::new(builder, &MemoryStore::new());
    process.reads("a", "hi").await;
    let cached = process.reads("a", "hi").await;
    let is_cached = async |thread| process.reads(thread, "hi").await == cached;
    process.reads("b", "hi").await;
    // An unknown thread takes no place.
    process.thread().await;
    assert!(is_cached("a").await);
    process.reads("c", "hi").await;
    assert!(is_cached("a").await);
    assert!(!is_cached("b").await);

    // The log has this text once, and the history has it each time.
    for _ in 0..30 {
        process.reads("large", &"x".repeat(2000)).await;
    }
    assert!(!is_cached("large").await);
    assert!(is_cached("b").await);

    process.reads("d", &"x".repeat(15_000)).await;
    assert!(is_cached("d").await);
    process.reads("e", &"x".repeat(15_000)).await;
    assert!(!is_cached("d").await);
}
