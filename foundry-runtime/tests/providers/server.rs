//! A loopback HTTP server that plays scripted replies, faults included, and records requests.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{future, io};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// What the server does once it has sent a reply's bytes.
#[derive(Clone, Debug)]
pub(crate) enum Then {
    Finish,
    /// Closes the connection in the middle of the body.
    Cut,
    Stall,
    /// Sends these bytes again and again.
    Repeat(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    /// `None` sends no response head at all.
    status: Option<u16>,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    chunk_size: usize,
    then: Then,
}

impl Reply {
    pub(crate) fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: Some(status),
            headers: vec![("content-type", content_type.to_owned())],
            body: body.into(),
            chunk_size: usize::MAX,
            then: Then::Finish,
        }
    }

    pub(crate) fn json(body: Value) -> Self {
        Self::error(200, body)
    }

    pub(crate) fn error(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub(crate) fn sse(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/event-stream", body)
    }

    pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::sse(
            events
                .into_iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect::<String>(),
        )
    }

    pub(crate) fn nothing(then: Then) -> Self {
        Self {
            status: None,
            then,
            ..Self::sse("")
        }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    /// Sends each byte as an HTTP chunk of its own, which the client then reads alone.
    pub(crate) fn byte_by_byte(self) -> Self {
        Self {
            chunk_size: 1,
            ..self
        }
    }

    pub(crate) fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }

    /// Writes the reply, and says whether the connection stays open.
    async fn write(&self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<bool> {
        let chunk =
            |bytes: &[u8]| [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
        let mut bytes = Vec::new();
        if let Some(status) = self.status {
            bytes.extend(format!("HTTP/1.1 {status} \r\ntransfer-encoding: chunked\r\n").bytes());
            for (name, value) in &self.headers {
                bytes.extend(format!("{name}: {value}\r\n").bytes());
            }
            bytes.extend(b"\r\n");
            bytes.extend(self.body.chunks(self.chunk_size).flat_map(chunk));
        }
        if let Then::Finish = self.then {
            bytes.extend(chunk(b""));
        }
        stream.write_all(&bytes).await?;
        stream.flush().await?;
        match self.then {
            Then::Finish => Ok(true),
            Then::Cut => Ok(false),
            Then::Stall => future::pending().await,
            Then::Repeat(text) => loop {
                stream
                    .write_all(&chunk(text.repeat(100).as_bytes()))
                    .await?;
            },
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Received {
    /// The method and the target, such as `POST /v1/messages`.
    pub(crate) line: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
}

impl Received {
    pub(crate) async fn read(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let (line, headers) = head.split_once(" HTTP/1.1\r\n").unwrap();
        let headers = headers.lines().filter_map(|header| header.split_once(": "));
        let headers: HashMap<_, _> = headers
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            .collect();
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |n| n.parse().unwrap())
        ];
        stream.read_exact(&mut body).await?;
        let body = if body.is_empty() {
            Value::Null
        } else {
            serde_json::from_slice(&body).unwrap()
        };
        Ok(Self {
            line: line.to_owned(),
            headers,
            body,
        })
    }
}

struct State {
    respond: Box<dyn Fn(&Received) -> Reply + Send + Sync>,
    received: Mutex<Vec<Received>>,
    connections: AtomicUsize,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) url: String,
    state: Arc<State>,
}

impl Server {
    /// Plays `replies` in order, and then the last one again.
    pub(crate) async fn playing(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        let played = AtomicUsize::new(0);
        let next = move || played.fetch_add(1, Ordering::SeqCst);
        Self::responding(move |_| replies[next().min(replies.len() - 1)].clone()).await
    }

    pub(crate) async fn responding(
        respond: impl Fn(&Received) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(State {
                respond: Box::new(respond),
                received: Mutex::default(),
                connections: AtomicUsize::new(0),
            }),
        };
        let acceptor = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(acceptor.clone().serve(stream));
            }
        });
        server
    }

    pub(crate) async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        self.state.connections.fetch_add(1, Ordering::SeqCst);
        let mut stream = BufReader::new(stream);
        loop {
            let request = Received::read(&mut stream).await?;
            let reply = (self.state.respond)(&request);
            self.state.received.lock().unwrap().push(request);
            if !reply.write(&mut stream).await? {
                return Ok(());
            }
        }
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.state.received.lock().unwrap().clone()
    }

    pub(crate) fn last(&self) -> Received {
        self.received().pop().expect("the server got no request")
    }

    pub(crate) fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }
}
