//! The prices that come with `genai-prices`.

use std::time::SystemTime;

use foundry_runtime::{CallUsage, Usage};
use genai_prices::{PriceRequest, UsageKey};

/// The cost of one call. `provider` is the user's word on who bills for it.
pub(super) fn dollars(
    call: &CallUsage,
    usage: Usage,
    provider: Option<&str>,
    at: Option<SystemTime>,
) -> Option<f64> {
    let model = call.model()?;
    let counts = [
        (UsageKey::INPUT_TOKENS, usage.input_tokens),
        (UsageKey::OUTPUT_TOKENS, usage.output_tokens),
        (UsageKey::CACHE_READ_TOKENS, usage.cache_read_tokens),
        (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write_tokens),
        (UsageKey::OUTPUT_REASONING_TOKENS, usage.reasoning_tokens),
    ];
    let counts = genai_prices::Usage::from(counts.map(|(key, count)| (key, count as f64)));
    let mut request = PriceRequest::new(model, &counts);
    let url = call.host().map(|host| format!("https://{host}"));
    request.timestamp = at;
    match (provider, call.provider()?, &url) {
        (Some(id), ..) => request.provider_id = Some(id),
        (_, "azure.ai.openai" | "azure.ai.inference", _) => request.provider_id = Some("azure"),
        (_, "github.copilot", _) => request.provider_id = Some("github-copilot"),
        // Many services and local servers speak OpenAI's protocol, so the host says who bills.
        (.., Some(url)) => request.provider_api_url = Some(url),
        (_, "mistral_ai", None) => request.provider_id = Some("mistral"),
        (_, "x_ai", None) => request.provider_id = Some("x-ai"),
        (_, id, None) => request.provider_id = Some(id),
    }
    let price = genai_prices::calculate(&request).ok()?;
    // The data also lists models whose rates it does not have, and prices those at nothing.
    let is_known =
        price.total_price > 0.0 && usage.total_tokens() > 0 || price.model_id.ends_with(":free");
    is_known.then_some(price.total_price)
}
