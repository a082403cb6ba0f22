use std::sync::Arc;

use super::client::Client;
use super::messages::Messages;
use super::quirks::Quirk;
use super::settings::{self, Names, Settings, common_settings};
use crate::chat::{ChatError, ChatRequest, ChatResponse};
use crate::client::{ChatClient, ClientInfo, DeltaSink, WebSearch};
use crate::future::BoxFuture;
use crate::message::Part;

const NAMES: Names = Names {
    provider: "anthropic",
    url: "ANTHROPIC_BASE_URL",
    key: "ANTHROPIC_API_KEY",
    model: "ANTHROPIC_MODEL",
};

/// A client for Anthropic's Messages API, with thinking, prompt caching and hosted web search.
///
/// Clones share their connections.
#[derive(Clone, Debug)]
pub struct Anthropic(Arc<Client>);

/// How much a model thinks before it answers.
///
/// While it is on, a request's temperature and a forced tool choice are not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// The model decides.
    Adaptive,
    /// Up to this many tokens, on top of the reply's own limit. A model that takes no budget thinks
    /// adaptively within the sum.
    Budget(u32),
}

impl Anthropic {
    /// A client from `ANTHROPIC_MODEL`, `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`.
    ///
    /// # Errors
    /// Names what to set if there is no model, or neither a key nor an address.
    pub fn from_env() -> Result<Self, ChatError> {
        Self::builder().env().build()
    }

    /// Starts a client with no settings.
    pub fn builder() -> AnthropicBuilder {
        let codec = Messages {
            thinking: None,
            prompt_caching: true,
        };
        AnthropicBuilder {
            settings: Settings::default(),
            codec,
        }
        .header("anthropic-version", "2023-06-01")
    }
}

impl ChatClient for Anthropic {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            let error = match self.0.complete(request, sink, &[]).await {
                Err(error) if error.status == Some(400) => error,
                outcome => return outcome,
            };
            // A signature may cover all that came before it, which compaction or new tools change.
            let is_stale = error.message.contains("`signature` in `thinking` block");
            match is_stale
                .then(|| without_thinking(request))
                .filter(|fresh| fresh != request)
            {
                Some(request) => Box::pin(self.0.complete(&request, sink, &[])).await,
                None => Err(error),
            }
        })
    }

    fn info(&self) -> ClientInfo {
        self.0.info()
    }

    fn web_search(&self) -> WebSearch {
        self.0.web_search()
    }
}

fn without_thinking(request: &ChatRequest) -> ChatRequest {
    let is_thinking = |part: &Part| {
        matches!(part, Part::Provider(own)
            if matches!(own.data["type"].as_str(), Some("thinking" | "redacted_thinking")))
    };
    let mut request = request.clone();
    request
        .messages
        .iter_mut()
        .for_each(|message| message.parts.retain(|part| !is_thinking(part)));
    request
}

/// The settings of an [`Anthropic`] client.
#[derive(Clone, Debug)]
#[must_use]
pub struct AnthropicBuilder {
    settings: Settings,
    codec: Messages,
}

impl AnthropicBuilder {
    /// Takes what is not set yet from the variables that [`Anthropic::from_env`] reads.
    pub fn env(mut self) -> Self {
        self.settings.fill_from_env(&NAMES);
        self
    }

    /// Sets the key. A server named by [`base_url`](Self::base_url) may need none.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.settings.key = settings::non_blank(key);
        self
    }

    /// Turns thinking on.
    pub fn thinking(mut self, thinking: Thinking) -> Self {
        self.codec.thinking = Some(thinking);
        self
    }

    /// Sets whether the instructions, tools and history are marked for the prompt cache. They are
    /// by default, which costs more only when no request follows.
    pub fn prompt_caching(mut self, enabled: bool) -> Self {
        self.codec.prompt_caching = enabled;
        self
    }

    common_settings!();

    /// Makes the client, without connecting yet.
    ///
    /// # Errors
    /// Names each setting that is missing or invalid.
    pub fn build(self) -> Result<Anthropic, ChatError> {
        let Self { settings, codec } = self;
        let model = settings.require(&NAMES, settings.missing_key(&NAMES))?;
        let base = settings
            .base_url
            .as_deref()
            .unwrap_or("https://api.anthropic.com");
        let uri = settings::join(base, "/v1/messages", NAMES.url)?;
        let endpoint = settings.endpoint(&NAMES, uri, ("x-api-key", ""))?;
        let thinks = codec.thinking.is_some();
        let client = Client::new(Box::new(codec), endpoint, model, &settings);
        if thinks {
            client.assume(Quirk::NoTemperature);
            client.assume(Quirk::NoForcedTool);
        }
        Ok(Anthropic(Arc::new(client)))
    }
}
