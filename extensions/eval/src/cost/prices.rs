use std::collections::HashMap;
use std::time::SystemTime;

use foundry_runtime::{CallUsage, Usage};

use super::{Cost, Price, bundled};

/// Prices model calls by your own table, and then by the data of the `genai-prices` crate.
///
/// Only tokens are priced, at list prices: not hosted searches, discounts or subscriptions.
#[derive(Clone, Debug)]
pub struct Prices {
    table: HashMap<String, Price>,
    providers: HashMap<String, String>,
    uses_bundled: bool,
    at: Option<SystemTime>,
}

impl Prices {
    /// The prices that `genai-prices` was published with. Nothing is downloaded.
    pub fn bundled() -> Self {
        Self {
            uses_bundled: true,
            ..Self::empty()
        }
    }

    /// No prices but those that are added with [`model`](Self::model).
    pub fn empty() -> Self {
        Self {
            table: HashMap::new(),
            providers: HashMap::new(),
            uses_bundled: false,
            at: None,
        }
    }

    /// Sets the price of the model that a reply names, or else that a client asks for.
    #[must_use]
    pub fn model(mut self, name: impl Into<String>, price: Price) -> Self {
        self.table.insert(name.into(), price);
        self
    }

    /// Prices the calls to `host`, such as a gateway, as the provider with this id in
    /// `genai-prices`, such as `openai`. Calls to a host that it does not know are otherwise unpriced.
    #[must_use]
    pub fn host(mut self, host: impl Into<String>, provider: impl Into<String>) -> Self {
        self.providers.insert(host.into(), provider.into());
        self
    }

    /// Uses the bundled prices of this moment, and not of now. Some change by date or by the hour.
    #[must_use]
    pub fn at(self, moment: SystemTime) -> Self {
        Self {
            at: Some(moment),
            ..self
        }
    }

    /// What the calls cost, such as a result's [`usage_by_call`](foundry_runtime::RunResult::usage_by_call).
    pub fn cost<'a>(&self, calls: impl IntoIterator<Item = &'a CallUsage>) -> Cost {
        let cost = |call: &CallUsage| {
            Cost::of_call(
                call.model().unwrap_or(CallUsage::UNKNOWN_MODEL),
                self.dollars(call),
            )
        };
        calls.into_iter().map(cost).sum()
    }

    fn dollars(&self, call: &CallUsage) -> Option<f64> {
        let usage = consistent(call.usage());
        let mut names = [call.model(), call.requested_model()].into_iter().flatten();
        match names.find_map(|name| self.table.get(name)) {
            Some(price) => price.dollars(usage),
            None if self.uses_bundled => {
                let provider = call.host().and_then(|host| self.providers.get(host));
                bundled::dollars(call, usage, provider.map(String::as_str), self.at)
            }
            None => None,
        }
    }
}

impl Default for Prices {
    fn default() -> Self {
        Self::bundled()
    }
}

/// A server that reports a part as larger than its whole has counted the part separately.
fn consistent(mut usage: Usage) -> Usage {
    usage.cache_write_tokens = usage
        .cache_write_tokens
        .min(u64::MAX - usage.cache_read_tokens);
    let cached = usage.cache_read_tokens + usage.cache_write_tokens;
    for (whole, part) in [
        (&mut usage.input_tokens, cached),
        (&mut usage.output_tokens, usage.reasoning_tokens),
    ] {
        if part > *whole {
            *whole = whole.saturating_add(part);
        }
    }
    usage
}
