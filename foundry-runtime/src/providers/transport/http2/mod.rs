//! HTTP/2 to one server, over as many connections as its limit on streams makes necessary.
//!
//! hyper's pool keeps one such connection and queues requests past that limit. Model calls last
//! minutes, so the queued ones would time out.

mod link;
mod stream;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use h2::Reason;
use h2::client::SendRequest;
use hyper::Uri;
use hyper::body::Bytes;

use self::link::{Links, Opened, Seat};
use super::connect::Connector;
use super::sender::{Request, Response, SendError, broken};

/// How often a request that the server did not process is sent again, before that counts as a failure.
const MAX_RESENDS: usize = 8;

pub(super) enum Sent {
    Answered(Response),
    /// The server has not processed the request, and wants it by HTTP/1.1.
    NeedsHttp1,
}

pub(super) struct Pool {
    connector: Connector,
    server: Uri,
    links: Links,
    /// The streams that the next connection is expected to take. There is no limit at first, so
    /// that a burst of first requests waits for one connection to say what the server offers.
    expected_streams: AtomicUsize,
    is_offered: AtomicBool,
}

impl Pool {
    pub(super) fn new(connector: Connector, server: Uri) -> Self {
        Self {
            connector,
            server,
            links: Links::default(),
            expected_streams: AtomicUsize::new(usize::MAX),
            is_offered: AtomicBool::new(true),
        }
    }

    /// False once the server has turned HTTP/2 down.
    pub(super) fn is_offered(&self) -> bool {
        self.is_offered.load(Relaxed)
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Sent, SendError> {
        let mut resends = 0;
        while let Some((seat, sender)) = self.seat().await? {
            let failure = match stream::exchange(seat, sender, request).await {
                Ok(response) => return Ok(Sent::Answered(response)),
                Err(failure) => failure,
            };
            if failure.error.reason() == Some(Reason::HTTP_1_1_REQUIRED) {
                break;
            }
            if !failure.is_unprocessed || resends == MAX_RESENDS {
                return Err(SendError::Failed(broken(&failure.error)));
            }
            resends += 1;
        }
        self.is_offered.store(false, Relaxed);
        Ok(Sent::NeedsHttp1)
    }

    /// A place on an open connection, or `None` if the server speaks only HTTP/1.1.
    async fn seat(&self) -> Result<Option<(Seat, SendRequest<Bytes>)>, SendError> {
        loop {
            let expected = self.expected_streams.load(Relaxed);
            let seat = self.links.reserve(&self.connector, &self.server, expected);
            let sender = match seat.opened().await {
                Opened::Http2(sender) => sender,
                Opened::Http1(connection) => {
                    self.connector.hand_over(&self.server, &connection);
                    return Ok(None);
                }
                Opened::Failed(cause) => return Err(SendError::Unreachable(cause)),
            };
            self.expected_streams
                .store(seat.stream_limit().max(1), Relaxed);
            if let Some(seat) = self.links.confirm(seat) {
                return Ok(Some((seat, sender)));
            }
        }
    }
}
