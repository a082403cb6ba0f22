//! Puts the parts together.

use std::net::Ipv4Addr;
use std::path::Path;

use axum::extract::Path as Segment;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use foundry_runtime::{Foundry, Runner, Sessions, ToolError};
use foundry_serve::{Caller, Page, Rejection, Server, ToolDetail};
use foundry_store::SqliteStore;
use serde_json::json;
use tokio::net::TcpListener;

use crate::agents::Coach;
use crate::briefing::Briefing;
use crate::config::{Config, Mode};
use crate::database::Database;
use crate::documents::{self, Documents, NO_CONVERTER};
use crate::generated::{self, Workflows as _};
use crate::records::{self, RecordsClient};
use crate::users::Users;
use crate::{Error, Flags};

const GREETING: &str = "Practise a job interview. Say which role you are going for, and add your \
    CV and the job description if you have them.";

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
    let sessions = SqliteStore::open(config.data.join("conversations.db")).await?;
    let database = Database::open(&config.data.join("interviews.db"))?;
    let records = RecordsClient::connect(records::serve(database.clone()).await?).await?;
    let markitdown = documents::connect_markitdown(&config.markitdown).await;
    let markitdown = markitdown
        .inspect_err(|error| {
            eprintln!("{NO_CONVERTER}\n  {error}\n  To install it: pip install markitdown-mcp")
        })
        .ok();
    let documents = Documents::new(database, markitdown.as_ref());

    let foundry = Foundry::builder(generated::registry())
        .chat_client(model)
        .provide(documents.clone())
        .external_tools("interview_data", records.tools())
        .middleware(Briefing {
            records: records.clone(),
            can_read_files: markitdown.is_some(),
        })
        .build()?;
    let runner: Runner = match config.mode {
        Mode::Single => foundry.agent::<Coach>().into(),
        Mode::Handoff => foundry.create_triage_handoff_workflow().into(),
    };

    let greeting = match markitdown {
        Some(_) => GREETING.to_owned(),
        None => format!("{GREETING} {NO_CONVERTER}"),
    };
    let mut server = Server::builder(runner)
        .sessions(Sessions::new(sessions))
        .page(Page::new().title("Interview coach").greeting(greeting))
        .uploads(move |caller, file| documents.clone().keep(caller, file))
        .max_upload_bytes(documents::MAX_FILE_BYTES)
        // A result holds only what the caller owns.
        .tool_detail(ToolDetail::Results)
        .routes(record_routes(records));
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

/// Lets users take their records away.
fn record_routes(records: RecordsClient) -> Router {
    let one = records.clone();
    let list = async move |caller: Caller| {
        let found = records
            .call(caller.owner(), "list_interviews", json!({}))
            .await;
        found.map(Json).map_err(internal)
    };
    let read = async move |caller: Caller, Segment(id): Segment<i64>| {
        let found = one
            .call(caller.owner(), "get_interview", json!({ "id": id }))
            .await;
        found.map(Json).map_err(|error| match error.message() {
            records::NOT_FOUND => Rejection::new(StatusCode::NOT_FOUND, records::NOT_FOUND),
            _ => internal(error),
        })
    };
    Router::new()
        .route("/interviews", get(list))
        .route("/interviews/{id}", get(read))
}

pub(crate) fn internal(error: ToolError) -> Rejection {
    tracing::error!(?error, "a request failed");
    Rejection::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        "The coach could not reach its data.",
    )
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
