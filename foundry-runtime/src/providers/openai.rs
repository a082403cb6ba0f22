use std::sync::Arc;

use super::chat_completions::ChatCompletions;
use super::client::Client;
use super::protocols::Protocol;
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
/// It speaks Chat Completions, and Responses where the model takes a request only there, as GPT-5.6
/// does one with tools. Clones share their connections.
///
/// ```
/// # use foundry_runtime::providers::OpenAi;
/// let local = OpenAi::builder().base_url("http://127.0.0.1:8080/v1").model("qwen3").build()?;
/// # Ok::<(), foundry_runtime::ChatError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi(Arc<Client>);

impl OpenAi {
    /// A client from `OPENAI_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`.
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
            protocol: Protocol::default(),
        }
    }
}

super::client::delegate_chat_client!(OpenAi);

/// The settings of an [`OpenAi`] client.
#[derive(Clone, Debug)]
#[must_use]
pub struct OpenAiBuilder {
    settings: Settings,
    protocol: Protocol,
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
    pub fn build(self) -> Result<OpenAi, ChatError> {
        let settings = &self.settings;
        let model = settings.require(&NAMES, settings.missing_key(&NAMES))?;
        let base = settings
            .base_url
            .as_deref()
            .unwrap_or("https://api.openai.com/v1");
        let responses = settings::join(base, "/responses", NAMES.url)?;
        let uri = match self.protocol {
            Protocol::Responses => responses.clone(),
            _ => settings::join(base, "/chat/completions", NAMES.url)?,
        };
        let dialect = ChatCompletions::spoken_at(uri.host().unwrap_or_default());
        let endpoint = settings.endpoint(&NAMES, uri, ("authorization", "Bearer "))?;
        let client = self
            .protocol
            .client(dialect, (endpoint, responses), model, settings);
        Ok(OpenAi(Arc::new(client)))
    }
}
