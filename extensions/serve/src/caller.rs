use std::fmt;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{Extensions, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use foundry_runtime::Run;
use foundry_runtime::store::SessionKey;

use crate::Rejection;
use crate::server::Host;

/// Who made a request, as the [`authenticate`](crate::ServerBuilder::authenticate) hook found.
///
/// A tool gets it with `context.get::<Caller>()`, and a handler among the server's
/// [`routes`](crate::ServerBuilder::routes) as an argument.
#[derive(Clone)]
pub struct Caller {
    owner: String,
    values: Extensions,
    /// For each value, a function that knows its type and gives it to a run.
    givers: Vec<fn(&Extensions, Run) -> Run>,
}

impl Caller {
    /// The caller whose conversations are stored under `owner`: 1 to 256 bytes, without control
    /// characters.
    pub fn new(owner: impl Into<String>) -> Self {
        Self {
            owner: owner.into(),
            values: Extensions::new(),
            givers: Vec::new(),
        }
    }

    /// Adds a value that the run's tools, steps and middleware look up by its type. It is never
    /// stored: a resumed run gets the values of the request that resumes it.
    #[must_use]
    pub fn with_value<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.values.insert(value);
        self.givers.push(|values, run| match values.get::<T>() {
            Some(value) => run.value(value.clone()),
            None => run,
        });
        self
    }

    /// Whose conversations the caller sees.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// The value of this type.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.values.get()
    }

    /// The owner, in a form that any header can carry.
    pub(crate) fn id(&self) -> String {
        let digits = self.owner.bytes().map(|byte| format!("{byte:02x}"));
        digits.collect()
    }

    pub(crate) fn give_to(&self, run: Run) -> Run {
        let run = run.value(self.clone());
        self.givers
            .iter()
            .fold(run, |run, give| give(&self.values, run))
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller")
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Rejection> {
        parts.extensions.get().cloned().ok_or_else(|| {
            let message = "This route takes a `Caller`, so it must be given to `routes`.";
            Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, message)
        })
    }
}

/// The owner of every conversation on a server without a hook.
const LOCAL_OWNER: &str = "local";

/// The page says whose screen it shows, since another tab can change the cookie that it sends.
const EXPECTED_USER: &str = "foundry-user";

pub(crate) async fn authenticate(
    State(host): State<Arc<Host>>,
    request: Request,
    next: Next,
) -> Result<Response, Rejection> {
    let (mut parts, body) = request.into_parts();
    let caller = match &host.authenticate {
        Some(hook) => hook(parts.clone()).await?,
        None => Caller::new(LOCAL_OWNER),
    };
    if let Err(error) = SessionKey::new(caller.owner(), "any") {
        return Err(host.reject(&error.into(), &caller, None));
    }
    let expected = parts.headers.get(EXPECTED_USER);
    if expected.is_some_and(|id| *id != caller.id()) {
        let message = "Another user has signed in.";
        return Err(Rejection::new(StatusCode::PRECONDITION_FAILED, message));
    }
    parts.extensions.insert(caller);
    Ok(next.run(Request::from_parts(parts, body)).await)
}
