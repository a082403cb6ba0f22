//! How recording, replaying and missing grow with the number of calls.

use std::path::Path;
use std::time::{Duration, Instant};

use foundry_eval::{Recording, ReplayMode};
use foundry_runtime::{
    BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo, DeltaSink, Message,
};

const SIZES: [usize; 2] = [1_000, 10_000];
const ROUNDS: usize = 7;
const MAX_RATIO: f64 = 12.0;

struct Parrot;

impl ChatClient for Parrot {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        _: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async {
            Ok(ChatResponse::new(Message::assistant(
                request.messages[0].text(),
            )))
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("bench", "parrot")
    }
}

/// From opening the file to finishing it. Every other request is the same one.
async fn time(path: &Path, mode: ReplayMode, word: &str, calls: usize) -> Duration {
    let started = Instant::now();
    let recording = Recording::open(path, mode).expect("the file opens");
    let client = recording
        .client("parrot", || Ok(Parrot))
        .expect("it connects");
    for number in 0..calls {
        let order = number * (number % 2);
        let mut request = ChatRequest::new([Message::user(format!("Where is {word} {order}?"))]);
        request.instructions = "Answer from the records.\nBe brief.".into();
        assert_eq!(
            client.complete(&request, None).await.is_ok(),
            word == "order"
        );
    }
    assert_eq!(recording.finish().is_ok(), word == "order");
    drop((client, recording));
    started.elapsed()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let folder = tempfile::tempdir().expect("a folder can be made");
    for (name, mode, word) in [
        ("record", ReplayMode::Record, "order"),
        ("replay", ReplayMode::Replay, "order"),
        ("miss", ReplayMode::Replay, "parcel"),
    ] {
        let mut best = [Duration::MAX; 2];
        for _ in 0..ROUNDS {
            for (best, calls) in best.iter_mut().zip(SIZES) {
                let path = folder.path().join(format!("{calls}.json"));
                *best = time(&path, mode, word, calls).await.min(*best);
            }
        }
        let ([few, many], [small, large]) = (best, SIZES);
        let ratio = many.div_duration_f64(few);
        println!("{name}: {small} calls {few:.1?}, {large} calls {many:.1?}, ratio {ratio:.1}");
        assert!(
            name != "replay" || ratio <= MAX_RATIO,
            "replay is over {MAX_RATIO}"
        );
    }
}
