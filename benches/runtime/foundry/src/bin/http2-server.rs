//! `bench-server COUNT` over HTTP/2 and TLS, with 100 streams to a connection.
//!
//! It writes its certificate to the file that `SSL_CERT_FILE` names, and prints its port. It then
//! prints a line for each request, and answers all that it holds when it reads a line.

use std::sync::Arc;

use bench_foundry::Error;
use bytes::Bytes;
use h2::server::SendResponse;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_rustls::{Accept, TlsAcceptor};

const MAX_STREAMS: u32 = 100;
const ANSWER: &str = r#"{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"It rains in Oslo."}}]}"#;

fn acceptor() -> Result<TlsAcceptor, Error> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    std::fs::write(std::env::var("SSL_CERT_FILE")?, made.cert.pem())?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "the back end that the client uses")]
    let mut config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

/// Holds requests until the release, answers them, and closes the connection.
async fn serve(tls: Accept<TcpStream>, mut release: watch::Receiver<()>) -> Result<(), Error> {
    let mut server = h2::server::Builder::new()
        .max_concurrent_streams(MAX_STREAMS)
        .initial_connection_window_size(1 << 20)
        .data_frame_budget(1 << 20)
        .handshake(tls.await?)
        .await?;
    let mut held: Vec<(_, SendResponse<Bytes>)> = Vec::new();
    loop {
        tokio::select! {
            request = server.accept() => held.push(request.ok_or("the client left")??),
            _ = release.changed() => break,
        }
        println!("held");
    }
    for (_, mut respond) in held {
        let mut reply = respond.send_response(http::Response::new(()), false)?;
        reply.send_data(ANSWER.into(), true)?;
    }
    server.graceful_shutdown();
    while server.accept().await.transpose()?.is_some() {}
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let (tls, listener) = (acceptor()?, TcpListener::bind("127.0.0.1:0").await?);
    println!("{}", listener.local_addr()?.port());
    let release = watch::Sender::new(());
    let releaser = release.clone();
    std::thread::spawn(move || {
        for _ in std::io::stdin().lines() {
            releaser.send_replace(());
        }
        std::process::exit(0)
    });
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(serve(tls.accept(stream), release.subscribe()));
    }
}
