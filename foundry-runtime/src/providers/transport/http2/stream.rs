//! One request and its response, on an open HTTP/2 connection.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use h2::client::{ResponseFuture, SendRequest};
use h2::{Reason, RecvStream};
use http_body_util::BodyExt as _;
use hyper::body::{Body, Bytes, Frame};
use hyper::header::CONTENT_LENGTH;

use super::link::Seat;
use crate::chat::ChatError;
use crate::providers::transport::sender::{Request, Response, broken};

pub(super) struct Failure {
    pub(super) error: h2::Error,
    /// The server cannot have acted on the request (RFC 9113, section 8.7).
    pub(super) is_unprocessed: bool,
}

/// A seat that retires its connection if the request fails, or is given up while the server is
/// silent. The connection may be dead, and a retry must not land on it.
struct Watched {
    seat: Seat,
    is_suspect: bool,
}

impl Drop for Watched {
    fn drop(&mut self) {
        if self.is_suspect {
            self.seat.retire_connection();
        }
    }
}

pub(super) async fn exchange(
    seat: Seat,
    sender: SendRequest<Bytes>,
    request: &Request,
) -> Result<Response, Failure> {
    let mut watched = Watched {
        seat,
        is_suspect: true,
    };
    let response = start(sender, request).map_err(|error| Failure {
        error,
        is_unprocessed: true,
    })?;
    let response = response.await.map_err(|error| Failure {
        // Only streams after the last one that a GOAWAY accepts get it as their error.
        is_unprocessed: error.is_remote()
            && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM)),
        error,
    })?;
    watched.is_suspect = false;
    Ok(response.map(|stream| Incoming { stream, watched }.boxed_unsync()))
}

fn start(mut sender: SendRequest<Bytes>, request: &Request) -> Result<ResponseFuture, h2::Error> {
    let (mut head, body) = request.clone().into_parts();
    if !body.is_empty() {
        head.headers.insert(CONTENT_LENGTH, body.len().into());
    }
    let head = hyper::Request::from_parts(head, ());
    let (response, mut stream) = sender.send_request(head, body.is_empty())?;
    if !body.is_empty() {
        // This fails only on a stream that has ended already, and the response says why it has.
        let _ = stream.send_data(body, true);
    }
    Ok(response)
}

struct Incoming {
    stream: RecvStream,
    watched: Watched,
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = ChatError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, ChatError>>> {
        self.watched.is_suspect = true;
        let frame = match ready!(self.stream.poll_data(context)) {
            Some(Ok(bytes)) => {
                // This fails only for more bytes than were received.
                let _ = self.stream.flow_control().release_capacity(bytes.len());
                Some(Ok(Frame::data(bytes)))
            }
            Some(Err(error)) if error.reason() != Some(Reason::NO_ERROR) => {
                return Poll::Ready(Some(Err(broken(&error))));
            }
            // A reset without an error ends a reply whose request was not read to its end.
            Some(Err(_)) | None => None,
        };
        self.watched.is_suspect = false;
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_end_stream()
    }
}
