//! The sender that goes through the application's own reqwest.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::BodyExt as _;
use reqwest::{Client, ClientBuilder, redirect};
use tower_service::Service;

use super::sender::{
    BoxError, Request, Response, SendError, Sender, broken, connect_within, root_cause,
};
use crate::chat::{ChatError, ChatErrorKind as Kind};
use crate::future::BoxFuture;

/// The application's reqwest, with its proxies, certificates and pool, and with redirects off.
///
/// Clones share one pool, among model clients and with the application's own requests.
///
/// ```no_run
/// # #[cfg(feature = "openai")] {
/// use foundry_runtime::providers::{OpenAi, Reqwest};
///
/// let proxy = reqwest::Proxy::all("http://proxy.example.com:3128")?;
/// let http = Reqwest::new(reqwest::Client::builder().proxy(proxy))?;
/// let model = OpenAi::builder().env().reqwest(&http).build()?;
/// let for_my_own_requests: reqwest::Client = http.client().clone();
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Reqwest(Client);

impl Reqwest {
    /// Builds the client, in place of `builder.build()`.
    ///
    /// It takes the builder because only a builder can switch redirects off. A finished client
    /// follows them with headers such as `x-api-key`, before its caller sees any response.
    ///
    /// # Errors
    /// If reqwest refuses the builder's settings.
    pub fn new(builder: ClientBuilder) -> Result<Self, ChatError> {
        let builder = builder
            .redirect(redirect::Policy::none())
            .connector_layer(tower_layer::layer_fn(Timed));
        builder.build().map(Self).map_err(refused)
    }

    /// The client, for the application's own requests. They follow no redirects either.
    pub fn client(&self) -> &Client {
        &self.0
    }
}

// The builders that hold one were released with both, and a feature must not take them away.
impl UnwindSafe for Reqwest {}
impl RefUnwindSafe for Reqwest {}

// reqwest would print its default headers, which may hold a secret.
impl fmt::Debug for Reqwest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reqwest").finish_non_exhaustive()
    }
}

/// What a builder's `reqwest` method takes: a `reqwest::ClientBuilder`, or a shared [`Reqwest`].
#[diagnostic::on_unimplemented(
    message = "a model client cannot send through `{Self}`",
    note = "give the `reqwest::ClientBuilder` (version 0.13) before its `build()`: a finished client would follow a redirect with your key",
    note = "to share one pool, make a `Reqwest::new(builder)`, and use its `client()` for your own requests"
)]
pub trait IntoReqwest {
    /// The client to send through.
    ///
    /// # Errors
    /// If reqwest refuses the settings.
    fn into_reqwest(self) -> Result<Reqwest, ChatError>;
}

impl IntoReqwest for ClientBuilder {
    fn into_reqwest(self) -> Result<Reqwest, ChatError> {
        Reqwest::new(self)
    }
}

impl IntoReqwest for Reqwest {
    fn into_reqwest(self) -> Result<Reqwest, ChatError> {
        Ok(self)
    }
}

impl IntoReqwest for &Reqwest {
    fn into_reqwest(self) -> Result<Reqwest, ChatError> {
        Ok(self.clone())
    }
}

pub(super) struct ReqwestSender {
    pub(super) reqwest: Reqwest,
    pub(super) connect_timeout: Duration,
}

impl Sender for ReqwestSender {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, SendError>> {
        let response = request
            .try_into()
            .map(|request| self.reqwest.0.execute(request));
        Box::pin(CONNECT_TIMEOUT.scope(self.connect_timeout, async {
            match async { response?.await }.await {
                Ok(response) => {
                    Ok(hyper::Response::from(response)
                        .map(|body| body.map_err(failed).boxed_unsync()))
                }
                Err(error) if error.is_connect() => Err(unreachable(error)),
                Err(error) => Err(SendError::Failed(failed(error))),
            }
        }))
    }
}

// Each of these drops the error's URL, whose query may hold a key.

fn unreachable(error: reqwest::Error) -> SendError {
    let cause = root_cause(&error.without_url());
    // How a reqwest without TLS answers an https:// address. It has no typed error for that.
    if cause.ends_with("scheme is not http") {
        let problem = "your reqwest has no TLS: turn on its `rustls` or `native-tls` feature";
        return SendError::Failed(ChatError::new(Kind::Config, problem));
    }
    SendError::Unreachable(cause)
}

fn failed(error: reqwest::Error) -> ChatError {
    if error.is_builder() {
        refused(error)
    } else if error.is_timeout() {
        ChatError::new(Kind::Timeout, "a timeout of your reqwest client passed")
    } else {
        broken(&error.without_url())
    }
}

fn refused(error: reqwest::Error) -> ChatError {
    let cause = root_cause(&error.without_url());
    ChatError::new(Kind::Config, format!("reqwest refused a setting: {cause}"))
}

tokio::task_local! {
    /// The limit of the model client that is sending. reqwest's own is one for all who share it.
    static CONNECT_TIMEOUT: Duration;
}

/// reqwest's connector, limited by [`CONNECT_TIMEOUT`] where a model client is the caller.
#[derive(Clone)]
struct Timed<S>(S);

impl<S, Target> Service<Target> for Timed<S>
where
    S: Service<Target, Error = BoxError, Future: Send + 'static, Response: 'static>,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, target: Target) -> Self::Future {
        let connecting = self.0.call(target);
        match CONNECT_TIMEOUT.try_with(|limit| *limit) {
            Ok(limit) => Box::pin(connect_within(limit, connecting)),
            Err(_) => Box::pin(connecting),
        }
    }
}
