use std::fmt;
use std::sync::Arc;

use super::chat_completions::ChatCompletions;
use super::client::Client;
use super::protocols::Protocol;
use super::settings::{self, Names, Settings, common_settings, config_error};
use super::token::{AccessToken, TokenCache, TokenSource};
use crate::chat::{ChatError, ChatErrorKind};

const NAMES: Names = Names {
    provider: "azure.ai.openai",
    url: "AZURE_OPENAI_ENDPOINT",
    key: "AZURE_OPENAI_API_KEY",
    model: "AZURE_OPENAI_DEPLOYMENT",
};
const NAMES_WITH_TOKENS: Names = Names {
    key: "the token's scope and role",
    ..NAMES
};

/// A client for Azure OpenAI and Microsoft Foundry.
///
/// The base URL is the endpoint of a resource or of a Foundry project, and the model is the name of
/// a deployment. Clones share their connections and their token.
#[derive(Clone, Debug)]
pub struct AzureOpenAi(Arc<Client>);

impl AzureOpenAi {
    /// A client from `AZURE_OPENAI_ENDPOINT`, `AZURE_OPENAI_DEPLOYMENT` and
    /// `AZURE_OPENAI_API_KEY`.
    ///
    /// # Errors
    /// Names each variable that is missing or invalid.
    pub fn from_env() -> Result<Self, ChatError> {
        Self::builder().env().build()
    }

    /// Starts a client with no settings.
    pub fn builder() -> AzureOpenAiBuilder {
        let settings = Settings::default();
        AzureOpenAiBuilder {
            settings,
            protocol: Protocol::default(),
            api_version: None,
            tokens: None,
        }
    }
}

super::client::delegate_chat_client!(AzureOpenAi);

/// The settings of an [`AzureOpenAi`] client.
#[derive(Clone)]
#[must_use]
pub struct AzureOpenAiBuilder {
    settings: Settings,
    protocol: Protocol,
    api_version: Option<String>,
    tokens: Option<TokenSource>,
}

impl AzureOpenAiBuilder {
    /// Takes what is not set yet from the variables that [`AzureOpenAi::from_env`] reads.
    pub fn env(mut self) -> Self {
        self.settings.fill_from_env(&NAMES);
        self
    }

    /// Sets the resource's key.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.settings.key = settings::non_blank(key);
        self
    }

    /// Uses bearer tokens, such as Microsoft Entra ID's, in place of any key.
    ///
    /// `source` is called when there is no token, within 60 s of its expiry, and after a 401. Calls
    /// that need a token at the same time share one.
    pub fn token_source<F, E>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<AccessToken, E>> + Send + 'static,
        E: fmt::Display,
    {
        self.tokens = Some(Arc::new(move || {
            let token = source();
            Box::pin(async move {
                token.await.map_err(|error| {
                    ChatError::new(
                        ChatErrorKind::Auth,
                        format!("the token source failed: {error}"),
                    )
                })
            })
        }));
        self
    }

    /// Uses a dated version of the API, such as `2024-10-21`, in place of `v1`.
    pub fn api_version(mut self, version: impl Into<String>) -> Self {
        self.api_version = settings::non_blank(version);
        self
    }

    /// Speaks Responses in place of Chat Completions.
    pub fn responses(mut self) -> Self {
        self.protocol = Protocol::Responses;
        self
    }

    /// Speaks Chat Completions even where the model refuses a request there.
    pub fn chat_completions(mut self) -> Self {
        self.protocol = Protocol::ChatCompletions;
        self
    }

    common_settings!();

    /// Makes the client, without connecting yet.
    ///
    /// # Errors
    /// Names each setting that is missing or invalid.
    pub fn build(mut self) -> Result<AzureOpenAi, ChatError> {
        let names = if self.tokens.is_some() {
            &NAMES_WITH_TOKENS
        } else {
            &NAMES
        };
        self.settings.key.take_if(|_| self.tokens.is_some());
        let settings = &self.settings;
        let no_url = settings
            .base_url
            .is_none()
            .then(|| format!("{} to its address", NAMES.url));
        let no_key = (settings.key.is_none() && self.tokens.is_none())
            .then(|| format!("{} to its key (or give a token source)", NAMES.key));
        let model = settings.require(names, no_url.into_iter().chain(no_key))?;
        let base = settings.base_url.as_deref().unwrap_or_default();
        let uri = settings::join(base, &self.path(model)?, NAMES.url)?;
        let mut endpoint = settings.endpoint(names, uri, ("api-key", ""))?;
        endpoint.tokens = self.tokens.map(TokenCache::new);
        // Most dated versions have no Responses.
        let responses = settings::join(base, "/openai/v1/responses", NAMES.url)?;
        let dialect = ChatCompletions::OpenAi;
        let client = self
            .protocol
            .client(dialect, (endpoint, responses), model, settings);
        Ok(AzureOpenAi(Arc::new(client)))
    }

    fn path(&self, deployment: &str) -> Result<String, ChatError> {
        let is_responses = self.protocol == Protocol::Responses;
        let operation = if is_responses {
            "responses"
        } else {
            "chat/completions"
        };
        let Some(version) = &self.api_version else {
            return Ok(format!("/openai/v1/{operation}"));
        };
        for text in [deployment, version] {
            if !text
                .bytes()
                .all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c))
            {
                return Err(config_error(format!(
                    "{text:?} is not a deployment or an API version"
                )));
            }
        }
        Ok(match is_responses {
            true => format!("/openai/{operation}?api-version={version}"),
            false => format!("/openai/deployments/{deployment}/{operation}?api-version={version}"),
        })
    }
}

impl fmt::Debug for AzureOpenAiBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AzureOpenAiBuilder")
            .field(&self.settings)
            .finish_non_exhaustive()
    }
}
