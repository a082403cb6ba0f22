/// The provider and model behind a [`ChatClient`](crate::ChatClient). Two are equal when those are.
#[derive(Clone, Debug, Eq)]
#[non_exhaustive]
pub struct ClientInfo {
    /// The provider, as OpenTelemetry's `gen_ai.provider.name` spells it.
    pub provider: String,
    /// The model that is asked for.
    pub model: String,
    /// The host and port that are called, if the client has any.
    pub server: Option<(String, u16)>,
}

impl PartialEq for ClientInfo {
    fn eq(&self, other: &Self) -> bool {
        self.provider == other.provider && self.model == other.model
    }
}

impl ClientInfo {
    /// Describes a client.
    pub fn new(provider: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            model: model.into(),
            server: None,
        }
    }
}
