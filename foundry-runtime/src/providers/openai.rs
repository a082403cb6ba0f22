use std::sync::Arc;

use super::chat_completions::ChatCompletions;
use super::client::Client;
use super::codec::Codec;
use super::responses::Responses;
use super::settings::{self, Names, Settings, common_settings};
use crate::chat::ChatError;

const NAMES: Names = Names {
    provider: "openai",
    url: "OPENAI_BASE_URL",
    key: "OPENAI_API_KEY",
    model: "OPENAI_MODEL",
};

/// A client for OpenAI, and for any server that speaks its protocols: llama.cpp, Ollama, vLLM,
/// Groq, Mistral, DeepSeek, OpenRouter and Gemini among them.
///
/// Clones share their connections.
///
/// ```
/// # use foundry_runtime::providers::OpenAi;
/// let local = OpenAi::builder().base_url("http://127.0.0.1:8080/v1").model("qwen3").build()?;
/// # Ok::<(), foundry_runtime::ChatError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi(Arc<Client>);

impl OpenAi {
    /// A Chat Completions client from `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`.
    ///
    /// # Errors
    /// Names what to set if there is no model, or neither a key nor an address.
    pub fn from_env() -> Result<Self, ChatError> {
        Self::builder().env().build()
    }

    /// Starts a client with no settings.
    pub fn builder() -> OpenAiBuilder {
        OpenAiBuilder {
            settings: Settings::default(),
            responses: false,
        }
    }
}

super::client::delegate_chat_client!(OpenAi);

/// The settings of an [`OpenAi`] client.
#[derive(Clone, Debug)]
#[must_use]
pub struct OpenAiBuilder {
    settings: Settings,
    responses: bool,
}

impl OpenAiBuilder {
    /// Takes what is not set yet from `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`.
    pub fn env(mut self) -> Self {
        self.settings.fill_from_env(&NAMES);
        self
    }

    /// Sets the key. A server named by [`base_url`](Self::base_url) may need none.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.settings.key = settings::non_blank(key);
        self
    }

    /// Speaks Responses in place of Chat Completions. That keeps the model's reasoning across tool
    /// rounds and allows hosted web search. The server is asked to store nothing.
    pub fn responses(mut self) -> Self {
        self.responses = true;
        self
    }

    common_settings!();

    /// Makes the client, without connecting yet.
    ///
    /// # Errors
    /// Names each setting that is missing or invalid.
    pub fn build(self) -> Result<OpenAi, ChatError> {
        let settings = &self.settings;
        let model = settings.require(&NAMES, settings.missing_key(&NAMES))?;
        let base = settings
            .base_url
            .as_deref()
            .unwrap_or("https://api.openai.com/v1");
        let path = if self.responses {
            "/responses"
        } else {
            "/chat/completions"
        };
        let uri = settings::join(base, path, NAMES.url)?;
        let host = uri.host().unwrap_or_default();
        let codec: Box<dyn Codec> = match self.responses {
            true => Box::new(Responses),
            false => Box::new(ChatCompletions::spoken_at(host)),
        };
        let endpoint = settings.endpoint(&NAMES, uri, ("authorization", "Bearer "))?;
        Ok(OpenAi(Arc::new(Client::new(
            codec, endpoint, model, settings,
        ))))
    }
}
