use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foundry_runtime::{
    BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo, Delta, DeltaSink,
    WebSearch,
};

use super::book::About;
use super::reply::{Reply, Stream};
use super::search::Search;
use super::search_tool::RecordedSearch;
use super::tape::{Source, Tape};

/// A client of a [`Recording`](crate::Recording). Clones share it.
#[derive(Clone)]
pub struct ReplayClient {
    pub(super) tape: Arc<Tape>,
    pub(super) about: Arc<About>,
    pub(super) live: Option<Arc<dyn ChatClient>>,
}

impl ChatClient for ReplayClient {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            let (live, mut slot) =
                match self.tape.source(&self.about, self.live.as_ref(), request)? {
                    Source::File(reply) => return reply.play(sink).await,
                    Source::Live(live, slot) => (live, slot),
                };
            let tap = sink.map(|sink| Tap {
                sink,
                stream: Mutex::default(),
            });
            let ended = live
                .complete(request, tap.as_ref().map(|tap| tap as _))
                .await;
            let stream = tap.and_then(|tap| tap.stream.into_inner().ok());
            slot.fill(Reply::new(ended.as_ref(), stream.unwrap_or_default()))?;
            ended
        })
    }

    fn info(&self) -> ClientInfo {
        self.live
            .as_ref()
            .map_or_else(|| self.about.info(), ChatClient::info)
    }

    fn web_search(&self) -> WebSearch {
        let spec = match &self.about.web_search {
            None => return WebSearch::Unsupported,
            Some(Search::Hosted) => return WebSearch::Hosted,
            Some(Search::Tool(tool)) => tool.spec(),
        };
        let live = match self.live.as_ref().map(ChatClient::web_search) {
            Some(WebSearch::Tool(tool)) => Some(tool),
            _ => None,
        };
        let (tape, about) = (Arc::clone(&self.tape), Arc::clone(&self.about));
        WebSearch::Tool(Arc::new(RecordedSearch {
            tape,
            about,
            spec,
            live,
        }))
    }
}

impl fmt::Debug for ReplayClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayClient")
            .field("name", &self.about.name)
            .field("path", &self.tape.path)
            .finish_non_exhaustive()
    }
}

/// Notes a stream on its way to the caller.
struct Tap<'a> {
    sink: &'a dyn DeltaSink,
    stream: Mutex<Stream>,
}

impl DeltaSink for Tap<'_> {
    fn send(&self, delta: Delta<'_>) {
        self.stream
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(delta);
        self.sink.send(delta);
    }

    fn retrying(&self, wait: Duration) {
        self.sink.retrying(wait);
    }
}
