//! Finds the user's OAuth token, and exchanges it for Copilot's own.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use hyper::Uri;
use serde_json::Value;

use crate::chat::{ChatError, ChatErrorKind};
use crate::providers::endpoint::{Endpoint, Exchange};
use crate::providers::failure;
use crate::providers::json::Lenient;
use crate::providers::settings::{config_error, join, non_blank, variable};
use crate::providers::token::{AccessToken, TokenCache};
use crate::providers::transport::Decoder;

const PERSONAL_TOKEN: &str = "Copilot takes no personal access token: sign in to Copilot in an \
    editor, or give an OAuth token (gho_… or ghu_…)";

pub(super) fn find_oauth_token(config_dir: Option<PathBuf>) -> Result<String, ChatError> {
    let directory = config_dir.or_else(user_config_dir);
    let file = directory.map(|directory| directory.join("github-copilot").join("apps.json"));
    let stored = file
        .ok_or("there is no home directory".to_owned())
        .and_then(|file| {
            stored_token(&file).map_err(|problem| format!("{} {problem}", file.display()))
        });
    stored.or_else(|problem| {
        variable("GH_TOKEN")
            .or_else(|| variable("GITHUB_TOKEN"))
            .ok_or_else(|| {
                let advice = "sign in to Copilot in an editor, or set GH_TOKEN";
                config_error(format!(
                    "no GitHub OAuth token was found ({problem}): {advice}"
                ))
            })
    })
}

/// Where Copilot's editor plug-ins keep their settings, which is `~/.config` on macOS too.
fn user_config_dir() -> Option<PathBuf> {
    let named = variable("XDG_CONFIG_HOME").or(variable("LOCALAPPDATA").filter(|_| cfg!(windows)));
    named
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
}

fn stored_token(file: &Path) -> Result<String, &'static str> {
    let text = std::fs::read_to_string(file).map_err(|error| match error.kind() {
        ErrorKind::NotFound => "does not exist",
        _ => "cannot be read",
    })?;
    let apps: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|_| "is not JSON")?;
    let mut apps = apps.as_object().into_iter().flatten();
    apps.find_map(|(_, app)| non_blank(app.text("oauth_token")))
        .ok_or("holds none")
}

/// Whether `token` is a personal access token, classic or fine-grained.
pub(super) fn is_personal(token: &str) -> bool {
    token.starts_with("ghp_") || token.starts_with("github_pat_")
}

/// With `follows_server`, each token is used at the server that GitHub names for the user's plan.
pub(super) fn exchanged_tokens(
    github: Endpoint,
    follows_server: bool,
    is_personal: bool,
) -> TokenCache {
    let github = Arc::new(github);
    TokenCache::new(Arc::new(move || {
        let github = github.clone();
        Box::pin(async move {
            let exchange = Exchange {
                body: None,
                headers: &[("accept", "application/json")],
                streamed: true,
                decoder: &|| Box::new(Grant(None)),
                // The model call that needs the token does the retrying.
                may_retry: &|_| false,
            };
            let mut token = github.call(&exchange).await.map_err(|mut error| {
                if is_personal && matches!(error.status, Some(400 | 401 | 403 | 404)) {
                    error.kind = ChatErrorKind::Auth;
                    error.message = format!("{PERSONAL_TOKEN}; {}", error.message);
                }
                error
            })?;
            // A token that came encrypted is not sent on in the clear.
            let is_safe = |server: &Uri| {
                server.scheme_str() == Some("https") || server.scheme() == github.uri.scheme()
            };
            token
                .server
                .take_if(|server| !follows_server || !is_safe(server));
            Ok(token)
        })
    }))
}

struct Grant(Option<AccessToken>);

impl Decoder<AccessToken> for Grant {
    fn event(&mut self, data: &str) -> Result<bool, ChatError> {
        self.whole(data).map(|()| true)
    }

    fn whole(&mut self, body: &str) -> Result<(), ChatError> {
        // The body is never quoted: it may hold a token.
        let grant = failure::parse(body).unwrap_or_default();
        let expiry = grant["expires_at"].as_u64().map(Duration::from_secs);
        let expires_at = expiry.and_then(|since_epoch| UNIX_EPOCH.checked_add(since_epoch));
        self.0 = grant
            .owned("token")
            .zip(expires_at)
            .map(|(token, at)| AccessToken::new(token, at));
        if let Some(token) = &mut self.0 {
            token.server = join(grant["endpoints"].text("api"), "/", "").ok();
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<AccessToken, ChatError> {
        let problem = "the reply lacks a `token` or its `expires_at`";
        self.0
            .ok_or_else(|| ChatError::new(ChatErrorKind::Protocol, problem))
    }
}
