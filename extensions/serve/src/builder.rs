use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::request::Parts;
use foundry_runtime::{BoxFuture, CancellationToken, Runner, Sessions};

use crate::admission::Admission;
use crate::cache::Cache;
use crate::disclosure::Disclosure;
use crate::guard::Guard;
use crate::server::Host;
use crate::titles::Titles;
use crate::{Caller, Error, Failure, Page, Rejection, Server, ToolDetail, Upload};

type Answer<T> = BoxFuture<'static, Result<T, Rejection>>;
pub(crate) type AuthenticateHook = Box<dyn Fn(Parts) -> Answer<Caller> + Send + Sync>;
pub(crate) type UploadHook = Box<dyn Fn(Caller, Upload) -> Answer<String> + Send + Sync>;
pub(crate) type RemovalHook = Box<dyn Fn(Caller, String) -> Answer<()> + Send + Sync>;
pub(crate) type FailureHook = Box<dyn Fn(Failure<'_>) + Send + Sync>;

#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) body_bytes: usize,
    pub(crate) upload_bytes: usize,
    runs: usize,
    runs_per_owner: usize,
    cached_threads: usize,
    cached_bytes: usize,
    pub(crate) run_timeout: Duration,
    pub(crate) token_budget: Option<u64>,
    pub(crate) requests_expire_in: Option<Duration>,
    pub(crate) shutdown_grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 8 << 20,
            upload_bytes: 16 << 20,
            runs: 1024,
            runs_per_owner: 32,
            cached_threads: 1024,
            cached_bytes: 256 << 20,
            run_timeout: Duration::from_secs(30 * 60),
            token_budget: None,
            requests_expire_in: None,
            shutdown_grace: Duration::from_secs(20),
        }
    }
}

/// Sets up a [`Server`].
#[must_use]
pub struct ServerBuilder {
    runner: Runner,
    sessions: Sessions,
    authenticate: Option<AuthenticateHook>,
    uploads: Option<UploadHook>,
    on_upload_removed: Option<RemovalHook>,
    on_failure: Option<FailureHook>,
    routes: Router,
    page: Option<Page>,
    hosts: Vec<String>,
    origins: Vec<String>,
    disclosure: Disclosure,
    has_untrusted_input: bool,
    limits: Limits,
}

impl ServerBuilder {
    pub(crate) fn new(runner: Runner) -> Self {
        Self {
            runner,
            sessions: Sessions::in_memory(),
            authenticate: None,
            uploads: None,
            on_upload_removed: None,
            on_failure: None,
            routes: Router::new(),
            page: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            disclosure: Disclosure::default(),
            has_untrusted_input: false,
            limits: Limits::default(),
        }
    }

    /// Where conversations are kept. By default they stay in memory until the process ends.
    pub fn sessions(mut self, sessions: Sessions) -> Self {
        self.sessions = sessions;
        self
    }

    /// Names the [`Caller`] of each request, or refuses it, before its body is read.
    ///
    /// Without a hook every request is the owner `local`'s, and the server answers only on
    /// loopback.
    pub fn authenticate<F>(mut self, hook: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Caller, Rejection>> + Send + 'static,
    {
        self.authenticate = Some(Box::new(move |request| Box::pin(hook(request))));
        self
    }

    /// Takes files at `POST /uploads`, and gives the page a button for them.
    ///
    /// The hook keeps the file, and returns the text that tells the agent about it. The page adds
    /// that to the user's next message, so a tool must still check whose file it is asked for.
    pub fn uploads<F>(mut self, hook: impl Fn(Caller, Upload) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Rejection>> + Send + 'static,
    {
        self.uploads = Some(Box::new(move |caller, file| Box::pin(hook(caller, file))));
        self
    }

    /// Takes `DELETE /uploads?name=…`, which the page sends when the user removes an attachment
    /// before sending it. The hook deletes the caller's [upload](Self::uploads) of that name, if
    /// there is one.
    pub fn on_upload_removed<F>(
        mut self,
        hook: impl Fn(Caller, String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Rejection>> + Send + 'static,
    {
        self.on_upload_removed = Some(Box::new(move |caller, name| Box::pin(hook(caller, name))));
        self
    }

    /// Is told the cause of each failure, of which a client gets only a code and a fixed sentence.
    /// Those that a run [recovered](Failure::recovered) from follow when it ends or pauses.
    pub fn on_failure(mut self, hook: impl Fn(Failure<'_>) + Send + Sync + 'static) -> Self {
        self.on_failure = Some(Box::new(hook));
        self
    }

    /// Adds routes behind the same `Host` and `Origin` checks, authentication and body limit. Their
    /// handlers can take a [`Caller`].
    ///
    /// # Panics
    /// As [`Router::merge`] does, here or in [`build`](Self::build), if two routes overlap.
    pub fn routes(mut self, routes: Router) -> Self {
        self.routes = self.routes.merge(routes);
        self
    }

    /// Serves `page` at `/`.
    pub fn page(mut self, page: Page) -> Self {
        self.page = Some(page);
        self
    }

    /// Answers requests for this host, on any port, besides `localhost` and loopback addresses.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets the pages of another origin, such as `https://app.example.com`, call the server with
    /// the user's credentials.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// How much a client sees of each tool call. By default it sees arguments and no results.
    pub fn tool_detail(mut self, detail: ToolDetail) -> Self {
        self.disclosure.tools = detail;
        self
    }

    /// Streams models' visible reasoning, which can quote instructions and tool results. It is off
    /// by default.
    pub fn show_reasoning(mut self, show: bool) -> Self {
        self.disclosure.reasoning = show;
        self
    }

    /// Passes on what tools and middleware [report](foundry_runtime::Turn::report) under `name`, as
    /// `CUSTOM` events. Other reports stay on the server.
    pub fn show_report(mut self, name: impl Into<String>) -> Self {
        self.disclosure.reports.push(name.into());
        self
    }

    /// Marks every message as [untrusted](foundry_runtime::Run::untrusted_input). An agent that has
    /// seen one then asks before each call of a tool that is not harmless.
    pub fn untrusted_input(mut self) -> Self {
        self.has_untrusted_input = true;
        self
    }

    /// Has each request for approval, and each question, [expire](foundry_runtime::Run::requests_expire_in)
    /// this long after it is made. By default they wait for ever.
    pub fn requests_expire_in(mut self, time: Duration) -> Self {
        self.limits.requests_expire_in = Some(time);
        self
    }

    /// The largest request body: 8 MiB by default, since most clients send the whole conversation.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.limits.body_bytes = bytes;
        self
    }

    /// The largest file, uploaded or in a message: 16 MiB by default. A message must also fit
    /// [`max_body_bytes`](Self::max_body_bytes).
    pub fn max_upload_bytes(mut self, bytes: usize) -> Self {
        self.limits.upload_bytes = bytes;
        self
    }

    /// The most runs at once: 1024 by default. One more gets a 503.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.limits.runs = runs;
        self
    }

    /// The most runs of one owner at once: 32 by default. One more gets a 429.
    pub fn max_runs_per_owner(mut self, runs: usize) -> Self {
        self.limits.runs_per_owner = runs;
        self
    }

    /// The most threads that stay in memory between requests: 1024 by default. Any other is read
    /// whole from the store when it is next used.
    pub fn max_cached_threads(mut self, threads: usize) -> Self {
        self.limits.cached_threads = threads;
        self
    }

    /// About how much memory those threads may take together: 256 MiB by default.
    pub fn max_cached_bytes(mut self, bytes: usize) -> Self {
        self.limits.cached_bytes = bytes;
        self
    }

    /// How long a run may take: 30 minutes by default. Waiting for an answer does not count.
    pub fn run_timeout(mut self, timeout: Duration) -> Self {
        self.limits.run_timeout = timeout;
        self
    }

    /// Gives each run this [token budget](foundry_runtime::Run::token_budget).
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.limits.token_budget = Some(tokens);
        self
    }

    /// How long runs may go on after a shutdown begins: 20 seconds by default.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.limits.shutdown_grace = grace;
        self
    }

    /// The server.
    ///
    /// # Errors
    /// If a host or origin is malformed, or a host that is not loopback is allowed without an
    /// [`authenticate`](Self::authenticate) hook.
    pub fn build(self) -> Result<Server, Error> {
        let guard = Guard::new(self.hosts, self.origins)?;
        if let (Some(host), None) = (guard.public_host(), &self.authenticate) {
            return Err(Error::NeedsAuthentication(host.clone()));
        }
        let host = Host {
            runner: self.runner,
            sessions: self.sessions,
            authenticate: self.authenticate,
            uploads: self.uploads,
            on_upload_removed: self.on_upload_removed,
            on_failure: self.on_failure,
            disclosure: self.disclosure,
            has_untrusted_input: self.has_untrusted_input,
            admission: Admission::new(self.limits.runs, self.limits.runs_per_owner),
            threads: Cache::new(self.limits.cached_threads, self.limits.cached_bytes),
            titles: Titles::default(),
            limits: self.limits,
            stop_runs: CancellationToken::new(),
        };
        Ok(Server::new(Arc::new(host), guard, self.page, self.routes))
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder")
            .field("runner", &self.runner.name())
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
