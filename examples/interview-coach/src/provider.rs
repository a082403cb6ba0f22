use std::sync::Arc;

use clap::ValueEnum;
use foundry_runtime::providers::{Anthropic, AzureOpenAi, Copilot, OpenAi};
use foundry_runtime::{ChatClient, ChatError};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Provider {
    /// OpenAI, or any server that speaks its Chat Completions.
    Openai,
    /// Azure OpenAI.
    Azure,
    /// Anthropic.
    Anthropic,
    /// GitHub Copilot, with the integration id in COPILOT_INTEGRATION_ID.
    Copilot,
}

impl Provider {
    pub(crate) fn client(
        self,
        model: Option<&str>,
        http: reqwest::ClientBuilder,
    ) -> Result<Arc<dyn ChatClient>, ChatError> {
        // A blank model counts as unset, so that the environment's is taken.
        let model = model.unwrap_or_default();
        Ok(match self {
            Self::Openai => Arc::new(OpenAi::builder().model(model).env().reqwest(http).build()?),
            Self::Azure => Arc::new(
                AzureOpenAi::builder()
                    .model(model)
                    .env()
                    .reqwest(http)
                    .build()?,
            ),
            Self::Anthropic => Arc::new(
                Anthropic::builder()
                    .model(model)
                    .env()
                    .reqwest(http)
                    .build()?,
            ),
            Self::Copilot => {
                let id = std::env::var("COPILOT_INTEGRATION_ID").unwrap_or_default();
                Arc::new(Copilot::builder(id).model(model).reqwest(http).build()?)
            }
        })
    }
}
