//! HTTP/2 connections, and the seats that requests hold on them.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Poll;
use std::time::Duration;

use h2::client::SendRequest;
use hyper::Uri;
use hyper::body::Bytes;
use hyper_util::client::legacy::connect::Connection as _;
use hyper_util::rt::TokioIo;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::providers::transport::connect::{Connection, Connector, Offer, Spare};
use crate::providers::transport::sender::{BoxError, connect_within, root_cause};

/// The most requests on one connection, whatever the server allows, since they all fail with it.
const MAX_STREAMS: usize = 256;
const STREAM_WINDOW: u32 = 1 << 20;
/// Far above a stream's, so that a few replies that nobody reads do not hold up the others.
const CONNECTION_WINDOW: u32 = 64 << 20;
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// A connection closes after a whole period of this length without a request.
const IDLE: Duration = Duration::from_secs(45);

type Driver = h2::client::Connection<TokioIo<Connection>, Bytes>;
type List = Mutex<Vec<Arc<Link>>>;

/// What came of opening a connection. All who waited for it share this.
#[derive(Clone)]
pub(super) enum Opened {
    Http2(SendRequest<Bytes>),
    Http1(Spare),
    Failed(String),
}

/// One connection. It closes once it is off the list and its last seat is given up.
struct Link {
    list: Weak<List>,
    opened: watch::Receiver<Option<Opened>>,
    /// A guess, until the connection is open.
    stream_limit: AtomicUsize,
    seats: AtomicUsize,
    was_used: AtomicBool,
}

impl Link {
    /// Takes no new requests from now on.
    fn retire(&self) {
        if let Some(list) = self.list.upgrade() {
            lock(&list).retain(|link| !std::ptr::eq(&**link, self));
        }
    }
}

fn lock(list: &List) -> MutexGuard<'_, Vec<Arc<Link>>> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The connections that take new requests, open or opening.
#[derive(Default)]
pub(super) struct Links(Arc<List>);

impl Links {
    /// A seat on the first connection that has room, or on a new one for `expected_streams`.
    pub(super) fn reserve(
        &self,
        connector: &Connector,
        uri: &Uri,
        expected_streams: usize,
    ) -> Seat {
        let mut list = lock(&self.0);
        let has_room =
            |link: &&Arc<Link>| link.seats.load(Relaxed) < link.stream_limit.load(Relaxed);
        if let Some(link) = list.iter().find(has_room) {
            link.seats.fetch_add(1, Relaxed);
            link.was_used.store(true, Relaxed);
            return Seat(link.clone());
        }
        let (announce, opened) = watch::channel(None);
        let link = Arc::new(Link {
            list: Arc::downgrade(&self.0),
            opened,
            stream_limit: AtomicUsize::new(expected_streams),
            seats: AtomicUsize::new(1),
            was_used: AtomicBool::new(true),
        });
        list.push(link.clone());
        // A runtime that is shutting down drops the task at once, which takes the lock.
        drop(list);
        let task = Task(Arc::downgrade(&link));
        tokio::spawn(task.run(connector.clone(), uri.clone(), announce));
        Seat(link)
    }

    /// Keeps the seat, unless its connection turned out to take fewer streams than were reserved.
    pub(super) fn confirm(&self, seat: Seat) -> Option<Seat> {
        // Under the lock, so that no more seats are given up than have to be.
        let _list = lock(&self.0);
        if seat.0.seats.load(Relaxed) <= seat.stream_limit() {
            return Some(seat);
        }
        drop(seat);
        None
    }
}

/// One request's share of a connection's limit on streams.
pub(super) struct Seat(Arc<Link>);

impl Seat {
    pub(super) async fn opened(&self) -> Opened {
        let mut opened = self.0.opened.clone();
        let outcome = opened.wait_for(Option::is_some).await.ok();
        outcome
            .and_then(|outcome| outcome.clone())
            .unwrap_or_else(|| Opened::Failed("the runtime that was connecting has ended".into()))
    }

    pub(super) fn stream_limit(&self) -> usize {
        self.0.stream_limit.load(Relaxed)
    }

    /// Sends no new request on this connection. Those that it carries go on.
    pub(super) fn retire_connection(&self) {
        self.0.retire();
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.seats.fetch_sub(1, Relaxed);
    }
}

/// Opens a link's connection and does its I/O. However that ends, the link is retired.
struct Task(Weak<Link>);

impl Task {
    async fn run(self, connector: Connector, uri: Uri, announce: watch::Sender<Option<Opened>>) {
        // Boxed, so that an open connection does not keep the state of its handshake.
        let opening = Box::pin(connect_within(connector.timeout(), open(connector, uri)));
        let (opened, driver) = opening
            .await
            .unwrap_or_else(|error| (Opened::Failed(root_cause(&*error)), None));
        let Some(driver) = driver else {
            // First, so that a retry does not find this outcome again.
            drop(self);
            announce.send_replace(Some(opened));
            return;
        };
        self.note_limit(&driver);
        announce.send_replace(Some(opened));
        // The channel holds a handle that would keep the connection open.
        drop(announce);
        self.drive(driver).await;
    }

    async fn drive(&self, mut driver: Driver) {
        let mut closed = poll_fn(|context| {
            let polled = Pin::new(&mut driver).poll(context);
            self.note_limit(&driver);
            polled
        });
        // Each request is told of an error by its own stream.
        while timeout(IDLE, &mut closed).await.is_err() {
            if let Some(link) = self.0.upgrade()
                && !link.was_used.swap(false, Relaxed)
                && link.seats.load(Relaxed) == 0
            {
                link.retire();
            }
        }
    }

    fn note_limit(&self, driver: &Driver) {
        if let Some(link) = self.0.upgrade() {
            let limit = driver.max_concurrent_send_streams().min(MAX_STREAMS);
            link.stream_limit.store(limit, Relaxed);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some(link) = self.0.upgrade() {
            link.retire();
        }
    }
}

/// Connects, and for HTTP/2 waits until the server has said how many streams it takes.
async fn open(connector: Connector, uri: Uri) -> Result<(Opened, Option<Driver>), BoxError> {
    let connection = connector.connect(uri, Offer::Http2).await?;
    if !connection.connected().is_negotiated_h2() {
        return Ok((Opened::Http1(Spare::new(connection)), None));
    }
    let (sender, mut driver) = h2::client::Builder::new()
        .initial_max_send_streams(0)
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size(MAX_HEADER_BYTES)
        .enable_push(false)
        .handshake(TokioIo::new(connection))
        .await?;
    poll_fn(|context| match Pin::new(&mut driver).poll(context) {
        Poll::Ready(Ok(())) => Poll::Ready(Err(io::Error::other("the server hung up").into())),
        Poll::Ready(Err(error)) => Poll::Ready(Err(BoxError::from(error))),
        Poll::Pending if driver.max_concurrent_send_streams() > 0 => Poll::Ready(Ok(())),
        Poll::Pending => Poll::Pending,
    })
    .await?;
    Ok((Opened::Http2(sender), Some(driver)))
}
