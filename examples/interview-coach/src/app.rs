//! Puts the parts together.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::{Foundry, Runner, Sessions};
use foundry_serve::{Caller, Rejection, Server, ToolDetail};
use foundry_store::SqliteStore;
use tokio::net::TcpListener;

use crate::agents::Coach;
use crate::briefing::Briefing;
use crate::config::{Config, Mode};
use crate::database::Database;
use crate::documents::{self, Documents, MarkItDown, NO_CONVERTER};
use crate::generated::{self, Workflows as _};
use crate::records::{self, RecordsClient};
use crate::users::Users;
use crate::{Error, Flags};

/// Serves the coach until Ctrl-C.
///
/// # Errors
/// If a setting is missing or invalid, or the port or the data folder cannot be used.
pub async fn run(flags: Flags) -> Result<(), Error> {
    let config = Config::load(flags)?;
    let users = Users::from_env()?;
    let http = crate::network::builder(config.proxy.as_deref(), config.certificates.as_deref())?;
    let model = config.provider.client(config.model.as_deref(), http)?;
    let port = config.port;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.map_err(|cause| Error::Listen { port, cause })?;

    create_private_folder(&config.data)?;
    let sessions = Sessions::new(SqliteStore::open(config.data.join("conversations.db")).await?);
    let database = Database::open(&config.data.join("interviews.db"))?;
    let records = RecordsClient::connect(records::serve(database.clone()).await?).await?;
    let limit = Duration::from_secs(config.markitdown_timeout.get().into());
    let markitdown = MarkItDown::start(config.markitdown, limit)
        .await
        .map(Arc::new)
        .inspect_err(|error| {
            eprintln!("{NO_CONVERTER}\n  {error}\n  To install it: pip install markitdown-mcp")
        })
        .ok();
    let documents = Documents::new(database.clone(), markitdown.clone());

    let foundry = Foundry::builder(generated::registry())
        .chat_client(model)
        .provide(documents.clone())
        .external_tools("interview_data", records.tools())
        .middleware(Briefing {
            records,
            has_converter: markitdown.is_some(),
        })
        .build()?;
    let runner: Runner = match config.mode {
        Mode::Single => foundry.agent::<Coach>().into(),
        Mode::Handoff => foundry.create_triage_handoff_workflow().into(),
    };

    let kept = documents.clone();
    let mut server = Server::builder(runner)
        .sessions(sessions.clone())
        .page(crate::page::page(markitdown.is_some()))
        .uploads(move |caller, file| documents.clone().keep(caller, file))
        .on_upload_removed(move |caller, name| kept.clone().remove(caller, name))
        .max_upload_bytes(documents::MAX_FILE_BYTES)
        // A result holds only what the caller owns.
        .tool_detail(ToolDetail::Results)
        .routes(records::routes(database, sessions));
    if let Some(users) = users {
        server = server.authenticate(move |request| {
            let caller = users.identify(&request.headers).map(Caller::new);
            async { caller.ok_or_else(Rejection::unauthorized) }
        });
    }
    let server = server.build()?;

    println!("The coach is at http://{}/", listener.local_addr()?);
    server.serve(listener, stop_signal()).await?;
    if let Some(markitdown) = markitdown {
        markitdown.close().await;
    }
    Ok(())
}

fn create_private_folder(path: &Path) -> Result<(), Error> {
    let mut folder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    let created = folder.recursive(true).create(path);
    created.map_err(|cause| Error::File {
        path: path.into(),
        cause,
    })
}

async fn stop_signal() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let Ok(mut terminate) = signal(SignalKind::terminate()) {
            return tokio::select! {
                _ = terminate.recv() => {}
                Ok(()) = tokio::signal::ctrl_c() => {}
            };
        }
    }
    tokio::signal::ctrl_c().await.ok();
}
