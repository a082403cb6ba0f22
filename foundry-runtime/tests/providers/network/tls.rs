//! Certificates for 127.0.0.1, and a TLS server that can act as a proxy.

use std::sync::Arc;
use std::{fs, io};

use tempfile::NamedTempFile;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject as _;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

use crate::server::{Received, Server};

#[allow(deprecated, reason = "the back end that the client uses")]
pub(crate) fn ring() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}

/// A self-signed certificate and its key.
pub(crate) struct Identity {
    pub(crate) pem: String,
}

impl Identity {
    pub(crate) fn new() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self {
            pem: made.cert.pem() + &made.signing_key.serialize_pem(),
        }
    }

    pub(crate) fn file(&self) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, &self.pem).unwrap();
        file
    }

    pub(crate) fn certificate(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(self.pem.as_bytes()).unwrap()
    }

    /// Presents the certificate and offers `protocols`. With a `client`, it lets only that one in.
    pub(crate) fn acceptor(&self, protocols: &[&str], client: Option<&Self>) -> TlsAcceptor {
        let clients = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
            let mut roots = RootCertStore::empty();
            roots.add(client.certificate()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), ring().into())
                .build()
                .unwrap()
        });
        let key = PrivateKeyDer::from_pem_slice(self.pem.as_bytes()).unwrap();
        let mut config = ServerConfig::builder_with_provider(ring().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![self.certificate()], key)
            .unwrap();
        config.alpn_protocols = protocols.iter().map(|&name| name.into()).collect();
        Arc::new(config).into()
    }
}

/// Serves TLS on a new port. With `tunnels`, it first acts as a proxy and reports the `CONNECT`.
pub(crate) async fn listen(
    server: Server,
    tls: TlsAcceptor,
    tunnels: Option<mpsc::Sender<Received>>,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let mut stream = BufReader::new(stream);
            if let Some(tunnels) = &tunnels {
                tunnels
                    .try_send(Received::read(&mut stream).await?)
                    .map_err(io::Error::other)?;
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            }
            if let Ok(stream) = tls.accept(stream).await {
                tokio::spawn(server.clone().serve(stream));
            }
        }
        io::Result::Ok(())
    });
    address
}
