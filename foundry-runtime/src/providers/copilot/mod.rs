//! GitHub Copilot. Its endpoints are not a documented API, and may change without notice.

mod auth;
mod search;

use std::path::PathBuf;
use std::sync::Arc;

use self::search::Search;
pub use self::search::SearchAnswer;
use super::chat_completions::ChatCompletions;
use super::client::Client;
use super::protocols::Protocol;
use super::quirks::Quirk;
use super::settings::{self, Names, PRODUCT, Settings, common_settings};
use crate::chat::{ChatError, ChatRequest, ChatResponse};
use crate::client::{ChatClient, ClientInfo, DeltaSink, WebSearch};
use crate::future::BoxFuture;
use crate::message::{File, Message, Part, Role};

const NAMES: Names = Names {
    provider: "github.copilot",
    url: "`base_url`",
    key: "the GitHub OAuth token and its Copilot access",
    model: "`model`",
};
const GITHUB_NAMES: Names = Names {
    url: "`github_api_url`",
    model: "Copilot access",
    ..NAMES
};

/// A client for GitHub Copilot's chat models and its web search.
///
/// It exchanges a GitHub OAuth token for short-lived ones. These endpoints are not a documented
/// public API. Clones share their connections and their token.
#[derive(Clone, Debug)]
pub struct Copilot {
    client: Arc<Client>,
    search: Arc<Search>,
}

impl Copilot {
    /// Starts a client that calls itself `integration_id`, which GitHub has to know.
    pub fn builder(integration_id: impl Into<String>) -> CopilotBuilder {
        CopilotBuilder {
            settings: Settings::default(),
            integration_id: settings::non_blank(integration_id),
            github_api_url: "https://api.github.com".into(),
            config_dir: None,
        }
    }

    /// Searches the web. [`ChatClient::web_search`] offers the same to an agent, as a tool.
    ///
    /// # Errors
    /// Fails as a model call does, with a rate-limit error when searches come too quickly.
    pub async fn web_search(&self, query: &str) -> Result<SearchAnswer, ChatError> {
        self.search.run(query).await
    }
}

impl ChatClient for Copilot {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        let is_users = request
            .messages
            .last()
            .is_none_or(|last| last.role == Role::User);
        let mut headers = vec![("x-initiator", if is_users { "user" } else { "agent" })];
        let mut parts = request.messages.iter().flat_map(|message| &message.parts);
        let mut files = request.messages.iter().flat_map(Message::files);
        if parts.any(|part| matches!(part, Part::Image(_))) || files.any(File::is_image) {
            headers.push(("copilot-vision-request", "true"));
        }
        Box::pin(async move { self.client.complete(request, sink, &headers).await })
    }

    fn info(&self) -> ClientInfo {
        self.client.info()
    }

    fn web_search(&self) -> WebSearch {
        WebSearch::Tool(self.search.clone())
    }
}

/// The settings of a [`Copilot`] client.
///
/// `Editor-Version` and `Editor-Plugin-Version` name this crate, unless [`header`](Self::header)
/// sets them.
#[derive(Clone, Debug)]
#[must_use]
pub struct CopilotBuilder {
    settings: Settings,
    integration_id: Option<String>,
    github_api_url: String,
    config_dir: Option<PathBuf>,
}

impl CopilotBuilder {
    /// Sets the GitHub OAuth token. Without one, the client takes the first that it finds in
    /// `github-copilot/apps.json` in the user's configuration directory, `GH_TOKEN` and
    /// `GITHUB_TOKEN`.
    pub fn oauth_token(mut self, token: impl Into<String>) -> Self {
        self.settings.key = settings::non_blank(token);
        self
    }

    /// Looks for `github-copilot/apps.json` here, and not in the user's configuration directory.
    pub fn config_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.config_dir = Some(directory.into());
        self
    }

    /// Sets the address of the GitHub API, which exchanges tokens.
    pub fn github_api_url(mut self, url: impl Into<String>) -> Self {
        self.github_api_url = url.into();
        self
    }

    common_settings!();

    /// Makes the client, without connecting yet.
    ///
    /// # Errors
    /// Names each setting that is missing or invalid, or says where it looked for a token.
    pub fn build(self) -> Result<Copilot, ChatError> {
        let Self {
            mut settings,
            integration_id,
            github_api_url,
            config_dir,
        } = self;
        let no_id = integration_id
            .is_none()
            .then(|| "an integration id".to_owned());
        let model = settings.require(&NAMES, no_id)?.to_owned();
        if settings.key.is_none() {
            settings.key = Some(auth::find_oauth_token(config_dir)?);
        }
        let identity = [
            (
                "copilot-integration-id",
                integration_id.as_deref().unwrap_or_default(),
            ),
            ("editor-version", PRODUCT),
            ("editor-plugin-version", PRODUCT),
        ];
        settings.headers.splice(
            ..0,
            identity.map(|(name, value)| (name.into(), value.into())),
        );

        let uri = settings::join(
            &github_api_url,
            "/copilot_internal/v2/token",
            GITHUB_NAMES.url,
        )?;
        let exchange = settings.endpoint(&GITHUB_NAMES, uri, ("authorization", "token "))?;

        let base = settings
            .base_url
            .as_deref()
            .unwrap_or("https://api.githubcopilot.com");
        let uri = settings::join(base, "/mcp/readonly", NAMES.url)?;
        let search = Search::new(settings.endpoint(&NAMES, uri, ("authorization", "Bearer "))?);

        let uri = settings::join(base, "/chat/completions", NAMES.url)?;
        let chat = [
            ("x-github-api-version", "2025-05-01"),
            ("openai-intent", "conversation-agent"),
        ];
        settings
            .headers
            .splice(..0, chat.map(|(name, value)| (name.into(), value.into())));
        let is_personal = settings
            .key
            .take()
            .is_some_and(|key| auth::is_personal(&key));
        let mut endpoint = settings.endpoint(&NAMES, uri, ("authorization", "Bearer "))?;
        endpoint.tokens = Some(auth::exchanged_tokens(
            exchange,
            settings.base_url.is_none(),
            is_personal,
        ));
        let responses = settings::join(base, "/responses", NAMES.url)?;
        let dialect = ChatCompletions::Compatible;
        let client = Protocol::Either.client(dialect, (endpoint, responses), &model, &settings);
        client.assume(Quirk::NoMaxTokens);
        Ok(Copilot {
            client: Arc::new(client),
            search: Arc::new(search),
        })
    }
}
