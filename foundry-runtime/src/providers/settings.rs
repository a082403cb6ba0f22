//! The settings that every client's builder has, and their checks.

use std::fmt;

use hyper::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Uri};
use serde_json::{Map, Value};

use super::endpoint::Endpoint;
use super::output::OutputMode;
use super::transport::{HttpOptions, Transport};
use crate::chat::{ChatError, ChatErrorKind};

pub(crate) const PRODUCT: &str = concat!("foundry-runtime/", env!("CARGO_PKG_VERSION"));

/// What a provider and its settings are called, for errors and telemetry.
pub(crate) struct Names {
    pub(crate) provider: &'static str,
    pub(crate) url: &'static str,
    pub(crate) key: &'static str,
    pub(crate) model: &'static str,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) base_url: Option<String>,
    pub(crate) key: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body_fields: Map<String, Value>,
    /// `None` leaves the choice to the client.
    pub(crate) output_mode: Option<OutputMode>,
    pub(crate) http: HttpOptions,
    /// An error waits here for `build`.
    #[cfg(feature = "reqwest")]
    pub(crate) reqwest: Option<Result<super::transport::Reqwest, ChatError>>,
}

impl Settings {
    pub(crate) fn fill_from_env(&mut self, names: &Names) {
        let Self {
            base_url,
            key,
            model,
            ..
        } = self;
        for (setting, name) in [
            (base_url, names.url),
            (key, names.key),
            (model, names.model),
        ] {
            *setting = setting.take().or_else(|| variable(name));
        }
    }

    /// The model's name, unless it or something else that is `missing` has yet to be set.
    pub(crate) fn require(
        &self,
        names: &Names,
        missing: impl IntoIterator<Item = String>,
    ) -> Result<&str, ChatError> {
        let no_model = self
            .model
            .is_none()
            .then(|| format!("{} to a model's name", names.model));
        let missing: Vec<_> = no_model.into_iter().chain(missing).collect();
        match &self.model {
            Some(model) if missing.is_empty() => Ok(model),
            _ => Err(config_error(format!(
                "no model is set up: set {}",
                missing.join(", and ")
            ))),
        }
    }

    /// A key is needed, except for a server of the user's own choice.
    pub(crate) fn missing_key(&self, Names { key, url, .. }: &Names) -> Option<String> {
        let is_missing = self.key.is_none() && self.base_url.is_none();
        is_missing.then(|| format!("{key} to your key or {url} to a server that needs none"))
    }

    /// The endpoint at `uri`. Any key goes into the header `key_header.0`, after `key_header.1`.
    pub(crate) fn endpoint(
        &self,
        names: &'static Names,
        uri: Uri,
        key_header: (&'static str, &str),
    ) -> Result<Endpoint, ChatError> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.insert(USER_AGENT, HeaderValue::from_static(PRODUCT));
        if let Some(key) = &self.key {
            let value = secret_header(key_header.1, key).ok_or_else(|| {
                config_error(format!("{} holds a character that no key has", names.key))
            })?;
            headers.insert(key_header.0, value);
        }
        for (name, value) in &self.headers {
            let invalid = || config_error(format!("the header {name:?} is not valid in HTTP"));
            let name = HeaderName::try_from(name).map_err(|_| invalid())?;
            let mut value = secret_header("", value).ok_or_else(invalid)?;
            let is_secret = ["key", "auth", "token", "secret", "cookie"];
            value.set_sensitive(is_secret.iter().any(|word| name.as_str().contains(word)));
            headers.insert(name, value);
        }
        Ok(Endpoint {
            transport: self.transport()?,
            uri,
            headers,
            tokens: None,
            names,
        })
    }

    fn transport(&self) -> Result<Transport, ChatError> {
        #[cfg(feature = "reqwest")]
        if let Some(reqwest) = self.reqwest.clone() {
            return Ok(Transport::through(reqwest?, self.http.clone()));
        }
        Ok(Transport::new(self.http.clone()))
    }
}

// Keys, headers and the address may all hold a secret.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

/// The text without surrounding space, unless nothing else is there.
pub(crate) fn non_blank(text: impl Into<String>) -> Option<String> {
    Some(text.into().trim().to_owned()).filter(|text| !text.is_empty())
}

pub(crate) fn variable(name: &str) -> Option<String> {
    non_blank(std::env::var(name).ok()?)
}

pub(crate) fn config_error(message: impl Into<String>) -> ChatError {
    ChatError::new(ChatErrorKind::Config, message)
}

pub(crate) fn secret_header(prefix: &str, secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{prefix}{}", secret.trim())).ok()?;
    value.set_sensitive(true);
    secret.is_ascii().then_some(value)
}

/// Adds `path` to `base`, keeping the queries of both. A base that ends with the start of `path`,
/// such as `/v1`, does not get it twice.
pub(crate) fn join(base: &str, path: &str, setting: &str) -> Result<Uri, ChatError> {
    let (base, query) = base.split_once('?').unwrap_or((base, ""));
    let base = base.trim_end_matches('/');
    let own_path = base
        .splitn(4, '/')
        .nth(3)
        .map(|own| format!("/{own}"))
        .unwrap_or_default();
    let mut ends = path
        .match_indices('/')
        .map(|(index, _)| index)
        .chain([path.len()])
        .rev();
    let shared = ends
        .find(|end| own_path.ends_with(&path[..*end]))
        .unwrap_or(0);
    let mut address = format!("{base}{}", &path[shared..]);
    if !query.is_empty() {
        address = format!(
            "{address}{}{query}",
            if path.contains('?') { '&' } else { '?' }
        );
    }
    // The address is not quoted: a key is sometimes pasted into the wrong setting.
    let problem = match address.parse::<Uri>() {
        Ok(uri)
            if uri
                .authority()
                .is_some_and(|host| host.as_str().contains('@')) =>
        {
            "must not hold a user name or a password"
        }
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) => return Ok(uri),
        _ => "must be an address that starts with http:// or https://",
    };
    Err(config_error(format!("{setting} {problem}")))
}

/// The methods of a builder that has a `settings` field.
macro_rules! common_settings {
    () => {
        /// Sets the model to ask for.
        pub fn model(mut self, model: impl Into<String>) -> Self {
            self.settings.model = $crate::providers::settings::non_blank(model);
            self
        }

        /// Sets the server's address.
        pub fn base_url(mut self, url: impl Into<String>) -> Self {
            self.settings.base_url = $crate::providers::settings::non_blank(url);
            self
        }

        /// Sends a header with every request, in place of any that the client would send.
        pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
            self.settings.headers.push((name.into(), value.into()));
            self
        }

        /// Merges a field into the body of every model call. `null` removes the field.
        pub fn body_field(
            mut self,
            name: impl Into<String>,
            value: impl Into<serde_json::Value>,
        ) -> Self {
            self.settings.body_fields.insert(name.into(), value.into());
            self
        }

        /// Sets how a structured reply is asked for.
        pub fn output_mode(mut self, mode: $crate::providers::OutputMode) -> Self {
            self.settings.output_mode = Some(mode);
            self
        }

        /// Sets the timeouts, the size limit and the retries.
        pub fn http(mut self, options: $crate::providers::HttpOptions) -> Self {
            self.settings.http = options;
            self
        }

        /// Sends every request through the application's own reqwest, with its proxies,
        /// certificates and pool. Give a `reqwest::ClientBuilder`, or a
        /// [`Reqwest`](crate::providers::Reqwest) to share one. Redirects are switched off.
        #[cfg(feature = "reqwest")]
        pub fn reqwest(mut self, reqwest: impl $crate::providers::IntoReqwest) -> Self {
            self.settings.reqwest = Some(reqwest.into_reqwest());
            self
        }
    };
}
pub(crate) use common_settings;
