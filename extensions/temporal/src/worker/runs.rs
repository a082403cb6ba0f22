//! The runs that a worker has touched lately, so that a turn reads only the records since its last.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foundry_runtime::Error;
use foundry_runtime::topology::ExternalRun;
use tokio::sync::OnceCell;

use crate::Temporal;
use crate::feed::{Feed, Request};
use crate::protocol::RunRef;

const MOST_RUNS: usize = 256;
const LONGEST_IDLE: Duration = Duration::from_secs(300);

pub(super) struct KnownRun {
    pub(super) run: ExternalRun,
    pub(super) feed: Feed,
    request: OnceCell<Option<Request>>,
}

impl KnownRun {
    pub(super) async fn request(&self) -> Result<Option<&Request>, Error> {
        let request = self.request.get_or_try_init(|| self.feed.request());
        Ok(request.await?.as_ref())
    }
}

type ByReference = HashMap<RunRef, (Instant, Arc<KnownRun>)>;

pub(super) struct Runs {
    temporal: Temporal,
    known: Mutex<ByReference>,
}

impl Runs {
    pub(super) fn new(temporal: Temporal) -> Self {
        let known = Mutex::default();
        Self { temporal, known }
    }

    pub(super) fn get(&self, reference: &RunRef) -> Result<Arc<KnownRun>, Error> {
        let mut known = self.lock();
        if let Some((used, run)) = known.get_mut(reference) {
            *used = Instant::now();
            return Ok(Arc::clone(run));
        }
        known.retain(|_, (used, _)| used.elapsed() < LONGEST_IDLE);
        if known.len() >= MOST_RUNS {
            let oldest = known.values().map(|(used, _)| *used).min();
            known.retain(|_, (used, _)| Some(*used) != oldest);
        }
        let sessions = self.temporal.sessions();
        let session = sessions.open(&reference.owner, &reference.session)?;
        let run = ExternalRun::new(&session, &reference.claim);
        let feed = Feed::of(&self.temporal.store, &run)?;
        let request = OnceCell::new();
        let run = Arc::new(KnownRun { run, feed, request });
        known.insert(reference.clone(), (Instant::now(), Arc::clone(&run)));
        Ok(run)
    }

    pub(super) fn forget(&self, reference: &RunRef) {
        self.lock().remove(reference);
    }

    fn lock(&self) -> MutexGuard<'_, ByReference> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
