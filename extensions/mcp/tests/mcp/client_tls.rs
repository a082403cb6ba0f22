//! The client over HTTPS. The roots to trust come from a variable, which only a child can be given.

use std::sync::Arc;
use std::{env, fs, io};

use foundry_mcp::{McpClient, McpServer};
use foundry_runtime::FunctionTool;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio_rustls::TlsAcceptor;

use crate::support::{call, host};

#[tokio::test]
#[ignore = "the other test here runs it"]
async fn child() {
    let url = env::var("MCP_URL").unwrap();
    match McpClient::http(url).connect().await {
        Ok(client) => println!("{}", call(&client, "ping", json!({})).await.unwrap()),
        Err(error) => println!("{error}"),
    }
}

async fn ping(url: &str, roots: &NamedTempFile) -> String {
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", "client_tls::child", "--ignored", "--nocapture"])
        .env_clear()
        .env("MCP_URL", url)
        .env("SSL_CERT_FILE", roots.path())
        .output();
    String::from_utf8(output.await.unwrap().stdout).unwrap()
}

/// A certificate for 127.0.0.1 in a file, and an acceptor that presents it.
fn certificate() -> (NamedTempFile, TlsAcceptor) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, made.cert.pem()).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "the back end that the client uses")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key);
    (file, Arc::new(config.unwrap()).into())
}

/// Ends TLS in front of the endpoint at `url`, and returns the new URL.
async fn behind(tls: TlsAcceptor, url: &str) -> String {
    let plain = url.split('/').nth(2).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut outer) = tls.accept(stream).await {
                let mut inner = TcpStream::connect(&plain).await?;
                tokio::spawn(
                    async move { tokio::io::copy_bidirectional(&mut outer, &mut inner).await },
                );
            }
        }
        io::Result::Ok(())
    });
    url
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux reads SSL_CERT_FILE")]
async fn a_server_is_reached_only_if_its_certificate_is_trusted() {
    let tool = FunctionTool::new("ping", "Answers.", async |_: Value, _| Ok("pong"));
    let server = McpServer::builder("secure").tools([tool]).build().unwrap();
    let ((trusted, tls), (stranger, _)) = (certificate(), certificate());
    let url = behind(tls, &host(server.http().into_router()).await).await;

    let answered = ping(&url, &trusted).await;
    assert!(answered.contains("\"pong\""), "{answered}");
    let refused = ping(&url, &stranger).await;
    assert!(refused.contains("invalid peer certificate"), "{refused}");
}

#[tokio::test]
async fn the_applications_reqwest_brings_its_own_certificates() {
    let tool = FunctionTool::new("ping", "Answers.", async |_: Value, _| Ok("pong"));
    let server = McpServer::builder("secure").tools([tool]).build().unwrap();
    let (trusted, tls) = certificate();
    let url = behind(tls, &host(server.http().into_router()).await).await;

    #[allow(deprecated, reason = "the back end that the client uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let root = reqwest::Certificate::from_pem(&fs::read(trusted).unwrap()).unwrap();
    let own = reqwest::Client::builder().no_proxy().tls_certs_only([root]);
    let client = McpClient::http(url).reqwest(own).connect().await.unwrap();
    assert_eq!(call(&client, "ping", json!({})).await.unwrap(), "pong");
}
