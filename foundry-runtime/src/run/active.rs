//! The futures of a run's active tasks.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;

/// A set of futures, where one that is alone is polled directly.
///
/// Most runs have one task at a time. `FuturesUnordered` would allocate for it, and wake itself
/// after each poll of it, which costs a turn of the executor.
pub(super) struct Active<F> {
    alone: Option<Pin<Box<F>>>,
    several: Option<FuturesUnordered<Pin<Box<F>>>>,
}

impl<F: Future> Active<F> {
    pub(super) fn new() -> Self {
        Self {
            alone: None,
            several: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.alone.is_some()) + self.several.as_ref().map_or(0, FuturesUnordered::len)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn push(&mut self, future: Pin<Box<F>>) {
        if self.is_empty() {
            self.alone = Some(future);
        } else {
            let several = self.several.get_or_insert_default();
            several.extend(self.alone.take().into_iter().chain([future]));
        }
    }

    /// The output of the next one to end, or `None` if there is none.
    pub(super) fn next(&mut self) -> impl Future<Output = Option<F::Output>> + Unpin {
        poll_fn(|context| self.poll_next(context))
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<F::Output>> {
        match (&mut self.alone, &mut self.several) {
            (Some(alone), _) => {
                let output = ready!(alone.as_mut().poll(context));
                self.alone = None;
                Poll::Ready(Some(output))
            }
            (None, Some(several)) => several.poll_next_unpin(context),
            (None, None) => Poll::Ready(None),
        }
    }
}
