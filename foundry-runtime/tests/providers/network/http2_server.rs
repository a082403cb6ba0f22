//! A loopback TLS server that offers HTTP/2, and hands each request to the test.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use h2::server::SendResponse;
use h2::{Reason, SendStream};
use hyper::body::Bytes;
use hyper::{Request, Response};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::server::TlsStream;

use super::tls::Identity;
use crate::server::Server;
use crate::support::Wire;

/// What a test can do to a whole connection.
pub(super) enum Order {
    /// Finishes the requests in hand, and takes no more.
    GoAway,
    Cut,
    /// Stays open, and never reads or writes again.
    Freeze,
}

pub(super) struct Call {
    pub(super) request: Request<Vec<u8>>,
    /// The connection's number, from 0.
    pub(super) connection: usize,
    respond: SendResponse<Bytes>,
    orders: mpsc::UnboundedSender<Order>,
}

impl Call {
    pub(super) fn start(&mut self, status: u16) -> SendStream<Bytes> {
        let head = Response::builder().status(status).body(()).unwrap();
        self.respond.send_response(head, false).unwrap()
    }

    pub(super) fn say(mut self, text: &str) {
        let mut stream = self.start(200);
        for event in Wire::Chat.text_events(text) {
            stream
                .send_data(format!("data: {event}\n\n").into(), false)
                .unwrap();
        }
        stream.send_data(Bytes::new(), true).unwrap();
    }

    pub(super) fn reset(mut self, reason: Reason) {
        self.respond.send_reset(reason);
    }

    pub(super) async fn reset_by_client(&mut self) -> Reason {
        poll_fn(|context| self.respond.poll_reset(context))
            .await
            .unwrap()
    }

    pub(super) fn order(&self, order: Order) {
        self.orders.send(order).unwrap();
    }
}

pub(super) struct Http2Server {
    pub(super) url: String,
    /// Answers "old" on connections that ask for HTTP/1.1.
    pub(super) http1: Server,
    calls: mpsc::UnboundedReceiver<Call>,
    accepted: Arc<AtomicUsize>,
    closed: mpsc::UnboundedReceiver<usize>,
}

impl Http2Server {
    pub(super) async fn start(identity: &Identity, max_streams: u32) -> Self {
        let tls = identity.acceptor(&["h2", "http/1.1"], None);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (report, calls) = mpsc::unbounded_channel();
        let (report_closed, closed) = mpsc::unbounded_channel();
        let server = Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            http1: Server::playing([Wire::Chat.saying("old")]).await,
            calls,
            accepted: Arc::default(),
            closed,
        };
        let (http1, accepted) = (server.http1.clone(), server.accepted.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                let number = accepted.fetch_add(1, SeqCst);
                let (accepting, http1) = (tls.accept(stream), http1.clone());
                let (report, report_closed) = (report.clone(), report_closed.clone());
                tokio::spawn(async move {
                    let stream = accepting.await.ok()?;
                    if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
                        return http1.serve(stream).await.ok();
                    }
                    serve(stream, number, max_streams, report).await;
                    report_closed.send(number).ok()
                });
            }
        });
        server
    }

    pub(super) async fn next(&mut self) -> Call {
        self.calls.recv().await.unwrap()
    }

    /// The number of the next HTTP/2 connection that ends.
    pub(super) async fn next_closed(&mut self) -> usize {
        self.closed.recv().await.unwrap()
    }

    pub(super) fn connections(&self) -> usize {
        self.accepted.load(SeqCst)
    }
}

async fn serve(
    stream: TlsStream<TcpStream>,
    connection: usize,
    max_streams: u32,
    report: mpsc::UnboundedSender<Call>,
) -> Option<()> {
    let mut builder = h2::server::Builder::new();
    builder.max_concurrent_streams(max_streams);
    let mut server = builder.handshake(stream).await.ok()?;
    let (orders, mut ordered) = mpsc::unbounded_channel();
    loop {
        let (request, respond) = tokio::select! {
            biased;
            order = ordered.recv() => match order? {
                Order::GoAway => {
                    server.graceful_shutdown();
                    continue;
                }
                Order::Cut => return None,
                Order::Freeze => std::future::pending().await,
            },
            accepted = server.accept() => accepted?.ok()?,
        };
        let (report, orders) = (report.clone(), orders.clone());
        tokio::spawn(async move {
            let (head, mut stream) = request.into_parts();
            let mut body = Vec::new();
            while let Some(bytes) = stream.data().await {
                let bytes = bytes.ok()?;
                stream.flow_control().release_capacity(bytes.len()).ok()?;
                body.extend(bytes);
            }
            let request = Request::from_parts(head, body);
            report
                .send(Call {
                    request,
                    connection,
                    respond,
                    orders,
                })
                .ok()
        });
    }
}
