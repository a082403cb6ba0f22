//! The coach's own reqwest, which reaches the model from behind a company's proxy.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};

use crate::Error;

pub(crate) fn builder(proxy: Option<&str>, roots: Option<&Path>) -> Result<ClientBuilder, Error> {
    #[allow(deprecated, reason = "ring builds far faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder();
    if let Some(url) = proxy {
        // The cause is dropped, since it quotes the address with any password in it.
        let proxy = Proxy::all(url).map_err(|_| Error::Proxy)?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_env()));
    }
    if let Some(path) = roots {
        let pem = std::fs::read(path).map_err(|cause| Error::File {
            path: path.into(),
            cause,
        })?;
        let certificates = Certificate::from_pem_bundle(&pem).unwrap_or_default();
        if certificates.is_empty() {
            return Err(Error::Certificates(path.into()));
        }
        builder = builder.tls_certs_merge(certificates);
    }
    Ok(builder)
}
