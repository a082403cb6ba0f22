//! The page: static files, and one route that tells them what is hosted.

mod markdown;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use foundry_runtime::Runner;
use serde_json::{Value, json};

use crate::Caller;
use crate::server::Host;

/// Only the page's own files run, and the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const DELETE_NOTICE: &str = "What its tools did or saved, and any files that you attached, remain.";

macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        [$($((concat!("/page/", $name), $media_type, include_str!($name))),+),+]
    };
}

const FILES: &[(&str, &str, &str)] = &files! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "markdown.css", "page.css";
    "text/javascript; charset=utf-8": "account.js", "api.js", "approvals.js", "attachments.js",
        "chat.js", "composer.js", "conversation.js", "conversations.js", "dom.js", "fields.js",
        "layout.js", "main.js", "markdown.js", "panels.js", "progress.js", "saved.js",
        "timeline.js", "topology.js", "unsaved.js", "words.js";
};

/// A page to chat with the hosted runner, answer its requests and watch its topology.
///
/// Its files are part of the program, and hold nothing about the application, so they need no
/// authentication. All that they fetch does.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Page {
    title: Option<String>,
    greeting: Option<String>,
    labels: BTreeMap<String, String>,
    panels: Vec<Value>,
    delete_notice: Option<String>,
    sign_out_url: Option<String>,
}

impl Page {
    /// A page with the runner's name as its title.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its heading.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// What an empty conversation shows. No model sees it.
    pub fn greeting(mut self, greeting: impl Into<String>) -> Self {
        self.greeting = Some(greeting.into());
        self
    }

    /// Shows `text` in place of the name of an agent, a node or a tool. Events keep the name.
    pub fn label(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.labels.insert(name.into(), text.into());
        self
    }

    /// Adds a button that shows the Markdown at `path`, which is one of the server's
    /// [`routes`](crate::ServerBuilder::routes). The page asks for it as the signed-in user, with
    /// `?thread=` and the id of the conversation on view.
    pub fn panel(mut self, title: impl Into<String>, path: impl Into<String>) -> Self {
        let panel = json!({ "title": title.into(), "path": path.into() });
        self.panels.push(panel);
        self
    }

    /// Tells a user who deletes a conversation what remains of it. By default the page says that
    /// attached files and the effects of tools do.
    pub fn delete_notice(mut self, notice: impl Into<String>) -> Self {
        self.delete_notice = Some(notice.into());
        self
    }

    /// Where Sign out goes once it has cleared the page. Set it if users sign in with a cookie,
    /// which only your application can end. A bearer token needs none.
    pub fn sign_out_url(mut self, url: impl Into<String>) -> Self {
        self.sign_out_url = Some(url.into());
        self
    }

    pub(crate) fn settings_route(&self, host: &Host) -> Router<Arc<Host>> {
        let settings = json!({
            "title": self.title.as_deref().unwrap_or(host.runner.name()),
            "greeting": self.greeting,
            "labels": self.labels,
            "panels": self.panels,
            "deleteNotice": self.delete_notice.as_deref().unwrap_or(DELETE_NOTICE),
            "removesUploads": host.on_upload_removed.is_some(),
            "shape": drawing(&host.runner),
            "signOutUrl": self.sign_out_url,
            "maxUploadBytes": host.uploads.as_ref().map(|_| host.limits.upload_bytes),
        });
        let has_users = host.authenticate.is_some();
        let for_caller = async move |caller: Caller| {
            let mut settings = settings.clone();
            if has_users {
                settings["user"] = json!({ "id": caller.id(), "name": caller.owner() });
            }
            Json(settings)
        };
        Router::new()
            .route("/page/markdown", post(markdown::parse_texts))
            .route("/page/settings", get(for_caller))
    }

    pub(crate) fn file_routes() -> Router {
        let mut routes = Router::new().route("/", get(index));
        for &(path, media_type, content) in FILES {
            let file = async move || ([(header::CONTENT_TYPE, media_type)], content);
            routes = routes.route(path, get(file));
        }
        routes
    }
}

/// The runner's shape, in which each member that is a workflow has its own as `inside`.
fn drawing(runner: &Runner) -> Value {
    let mut shape = json!(runner.shape());
    for (at, node) in runner.shape().nodes.iter().enumerate() {
        if let Some(nested) = runner.nested(&node.name) {
            shape["nodes"][at]["inside"] = drawing(&nested);
        }
    }
    shape
}

async fn index(OriginalUri(uri): OriginalUri) -> impl IntoResponse {
    // Nested at `/chat`, the page must find its files in `chat/page`, relative to itself.
    let mut folder = String::from(".");
    if let Some((_, last)) = uri
        .path()
        .rsplit_once('/')
        .filter(|(_, last)| !last.is_empty())
    {
        folder.push('/');
        for letter in last.chars() {
            match letter {
                '"' | '&' | '<' | '>' => folder.push_str(&format!("&#{};", u32::from(letter))),
                _ => folder.push(letter),
            }
        }
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        // Browsers otherwise look up the host of each link, whose name can carry data out.
        (header::X_DNS_PREFETCH_CONTROL, "off"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    let html = include_str!("index.html").replace("{folder}", &folder);
    (headers, Html(html))
}
