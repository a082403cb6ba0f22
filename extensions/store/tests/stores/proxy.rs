//! A loopback proxy in front of the test's PostgreSQL server, which can lose its connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};

use crate::place::postgres_url;

/// Opens every record.
const RECORD: &[u8] = br#"{"version":"#;

#[derive(Default)]
pub(crate) struct Faults {
    /// Counts down twice for each record, as it is sent and as it is confirmed. At 1 it cuts.
    pub(crate) cut_in: AtomicUsize,
    /// Swallows everything.
    pub(crate) silent: AtomicBool,
}

impl Faults {
    fn cuts_now(&self) -> bool {
        self.cut_in
            .fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1))
            == Ok(1)
    }
}

/// Returns the URL that leads through it.
pub(crate) async fn start() -> (String, Arc<Faults>) {
    let url = postgres_url();
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
    let faults = Arc::<Faults>::default();
    let shared = Arc::clone(&faults);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(relay(client, server, Arc::clone(&shared)));
        }
    });
    (url, faults)
}

async fn relay(mut client: TcpStream, mut server: TcpStream, faults: Arc<Faults>) -> Option<()> {
    let (mut up, mut down, mut is_writing) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    client
        .set_nodelay(true)
        .and(server.set_nodelay(true))
        .ok()?;
    loop {
        let (bytes, to, counts) = tokio::select! {
            read = client.read(&mut up) => {
                let bytes = &up[..read.ok()?];
                is_writing = bytes.windows(RECORD.len()).any(|window| window == RECORD);
                (bytes, &mut server, is_writing)
            }
            read = server.read(&mut down) => {
                (&down[..read.ok()?], &mut client, std::mem::take(&mut is_writing))
            }
        };
        if bytes.is_empty() || (counts && faults.cuts_now()) {
            return None;
        }
        if !faults.silent.load(SeqCst) {
            to.write_all(bytes).await.ok()?;
        }
    }
}
