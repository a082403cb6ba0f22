//! A server in a child process.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io, process};

use foundry_runtime::BoxFuture;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode};
use rmcp::transport::{TokioChildProcess, which_command};

use super::failure::Fault;
use super::transport::{Caller, STATELESS, Session, Transport, handshake};
use super::{McpClient, McpClientBuilder};
use crate::Error;

/// The transport of [`McpClient::stdio`].
pub struct Stdio {
    program: OsString,
    label: String,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    is_quiet: bool,
}

impl McpClient {
    /// A server that runs as a child process. A bare name is looked up on this process's `PATH`.
    ///
    /// The child's environment starts empty, so it sees none of this process's keys. Many
    /// servers, and launchers such as `npx` and `uvx`, need `.inherit_env(["PATH", "HOME"])`.
    pub fn stdio(program: impl Into<OsString>) -> McpClientBuilder<Stdio> {
        let program = program.into();
        McpClientBuilder::new(Stdio {
            label: program.to_string_lossy().into_owned(),
            program,
            arguments: Vec::new(),
            environment: Vec::new(),
            folder: None,
            is_quiet: false,
        })
    }
}

impl McpClientBuilder<Stdio> {
    /// Adds arguments. No shell reads them.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let arguments = arguments.into_iter().map(Into::into);
        self.transport.arguments.extend(arguments);
        self
    }

    /// Gives the child an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.transport.environment.push((name.into(), value.into()));
        self
    }

    /// Gives the child those of these variables that this process has.
    pub fn inherit_env(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let names = names.into_iter().map(Into::into);
        let set = names.filter_map(|name| std::env::var_os(&name).map(|value| (name, value)));
        self.transport.environment.extend(set);
        self
    }

    /// Sets the child's working directory.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.transport.folder = Some(folder.into());
        self
    }

    /// Discards the child's standard error, which otherwise goes to this process's.
    pub fn discard_stderr(mut self) -> Self {
        self.transport.is_quiet = true;
        self
    }

    /// Starts the server and lists its tools.
    ///
    /// # Errors
    /// If it cannot be started, does not answer in time, or lacks a tool that a setting names.
    pub async fn connect(self) -> Result<McpClient, Error> {
        self.connect_over(Ok).await
    }
}

impl Stdio {
    fn spawn(&self) -> io::Result<TokioChildProcess> {
        let mut command = which_command(&self.program)?;
        command.args(&self.arguments).kill_on_drop(true);
        command.env_clear().envs(self.environment.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        let mut child = TokioChildProcess::builder(command);
        if self.is_quiet {
            child = child.stderr(process::Stdio::null());
        }
        Ok(child.spawn()?.0)
    }
}

impl Transport for Stdio {
    fn server(&self) -> &str {
        &self.label
    }

    fn open<'a>(&'a self, _: &'a Caller) -> BoxFuture<'a, Result<Session, Error>> {
        Box::pin(async {
            let start = || {
                self.spawn().map_err(|cause| Error::Start {
                    program: self.label.clone(),
                    cause,
                })
            };
            // Not the SDK's probe: it gives up after 10 s and sends `initialize`, which a server
            // that was only slow to start then refuses, having seen the probe.
            let mut session = handshake(start()?, ClientLifecycleMode::Initialize).await;
            if let Err(ClientInitializeError::JsonRpcError(_)) = session {
                let stateless = ClientLifecycleMode::Discover {
                    preferred_versions: vec![STATELESS],
                };
                session = handshake(start()?, stateless).await.or(session);
            }
            session.map_err(|error| {
                let mut fault = Fault::of_handshake(&error);
                if !self.environment.iter().any(|(name, _)| name == "PATH") {
                    fault.reason += " (it was given no PATH, which `inherit_env` can pass on)";
                }
                fault.into_error(&self.label)
            })
        })
    }
}

impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdio")
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}
