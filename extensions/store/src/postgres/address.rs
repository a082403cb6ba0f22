//! From a connection string to a server's address and the way to trust it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::store::StoreError;
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt as _;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::PostgresStoreBuilder;

const KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) fn wrong(reason: impl Into<String>) -> StoreError {
    StoreError::Settings {
        reason: reason.into(),
    }
}

pub(super) fn parse(settings: &PostgresStoreBuilder) -> Result<(Config, ClientConfig), StoreError> {
    let (url, root_file) = take_tls_parameters(settings.url.trim());
    let mut config = parse_url(&url)?;
    let roots = match (&settings.root_certificates, root_file.as_deref()) {
        (Some(pem), _) => Some(pem.clone()),
        (None, None | Some("system")) => None,
        (None, Some(path)) => Some(
            std::fs::read(path).map_err(|error| wrong(format!("sslrootcert {path}: {error}")))?,
        ),
    };
    // The driver's default falls back to plain text, which anyone on the way can bring about.
    if config.get_ssl_mode() == SslMode::Prefer {
        let plain = is_local(&config) && roots.is_none() && root_file.is_none();
        config.ssl_mode(if plain {
            SslMode::Disable
        } else {
            SslMode::Require
        });
    }
    if config.get_application_name().is_none() {
        config.application_name("foundry-store");
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(KEEPALIVE);
    }
    let tls = tls(config.get_ssl_mode(), roots.as_deref())?;
    Ok((config, tls))
}

/// Takes out of a URL what libpq knows and the driver does not. Returns the rest, and `sslrootcert`.
fn take_tls_parameters(url: &str) -> (String, Option<String>) {
    let credentials = url.find('@').unwrap_or(0);
    let query = url[credentials..].find('?').filter(|_| url.contains("://"));
    let Some(query) = query else {
        return (url.to_owned(), None);
    };
    let (address, query) = url.split_at(credentials + query + 1);
    let (mut kept, mut root_file) = (Vec::new(), None);
    for parameter in query.split('&') {
        match parameter.split_once('=') {
            Some(("sslmode", "verify-ca" | "verify-full")) => kept.push("sslmode=require"),
            Some(("sslrootcert", path)) => {
                root_file = Some(percent_decode_str(path).decode_utf8_lossy().into_owned());
            }
            _ => kept.push(parameter),
        }
    }
    (format!("{address}{}", kept.join("&")), root_file)
}

fn parse_url(url: &str) -> Result<Config, StoreError> {
    let invalid = |detail: &str| {
        wrong(format!(
            "the connection string {detail}; write it as postgres://user:password@host:port/database, \
             with the password percent-encoded"
        ))
    };
    let config: Config = url.parse().map_err(|error| {
        // The driver's other messages quote the string, and so perhaps a piece of the password.
        let cause = std::error::Error::source(&error).map(ToString::to_string);
        match cause.filter(|cause| cause.starts_with("invalid value for option")) {
            Some(cause) => invalid(&format!("has an {cause}")),
            None => invalid("is malformed, or has an unknown option"),
        }
    })?;
    let hosts = config.get_hosts();
    if hosts.is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("names no host"));
    }
    // An unescaped `@` in a password puts the rest of it in the host name, which would go to a DNS
    // server.
    let in_host = |host: &Host| matches!(host, Host::Tcp(name) if name.contains('@'));
    if hosts.iter().any(in_host) || config.get_dbname().is_some_and(|name| name.contains('@')) {
        return Err(invalid("has a second `@`"));
    }
    Ok(config)
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn tls(mode: SslMode, pem: Option<&[u8]>) -> Result<ClientConfig, StoreError> {
    let failed = |error: rustls::Error| wrong(format!("TLS cannot be set up: {error}"));
    // An application that wants post-quantum ciphers installs a provider that has them.
    #[allow(deprecated)]
    let provider = rustls::crypto::CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()));
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    let mut roots = RootCertStore::empty();
    let builder = match pem {
        Some(pem) => {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
            if roots.is_empty() {
                return Err(wrong("the root certificates hold no PEM certificate"));
            }
            builder.with_root_certificates(roots)
        }
        // A machine without roots can still reach its own server.
        None if mode == SslMode::Disable => builder.with_root_certificates(roots),
        None => builder.with_platform_verifier().map_err(failed)?,
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PostgresStore;

    #[test]
    fn only_a_local_server_or_an_explicit_setting_goes_without_tls() {
        for (url, mode) in [
            ("postgres://u@localhost/d", SslMode::Disable),
            ("postgres://u@[::1]:5/d?sslmode=prefer", SslMode::Disable),
            ("host=127.0.0.1 user=u", SslMode::Disable),
            (
                "postgres://u@db.invalid/d?sslmode=disable",
                SslMode::Disable,
            ),
            ("postgres://u@db.invalid/d", SslMode::Require),
            ("postgres://u@localhost,db.invalid/d", SslMode::Require),
            ("host=localhost hostaddr=192.0.2.1", SslMode::Require),
            (
                "postgres://u:a?b@localhost/d?sslmode=verify-full",
                SslMode::Require,
            ),
            (
                "postgres://u@localhost/d?sslrootcert=system",
                SslMode::Require,
            ),
        ] {
            let (config, _) = parse(&PostgresStore::builder(url)).unwrap();
            assert_eq!(config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_malformed_string_is_refused_without_its_password() {
        for url in [
            "postgres://u:hunter2@localhost:port/d",
            "postgres://u:a@hunter2@localhost/d",
            "postgres://u:a@b/hunter2@localhost/d",
            "postgres://u:a@b?hunter2=x@localhost/d",
            "host=localhost password=a hunter2=b",
            "mysql://u:hunter2@localhost/d",
            "password=hunter2",
        ] {
            let error = parse(&PostgresStore::builder(url)).unwrap_err();
            assert!(matches!(error, StoreError::Settings { .. }), "{url}");
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{url}");
        }
    }
}
