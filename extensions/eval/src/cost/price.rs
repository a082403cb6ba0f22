use foundry_runtime::Usage;

/// One model's rates, in US dollars for a million tokens.
///
/// A rate that is negative or not finite leaves the model unpriced.
#[derive(Clone, Debug, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    reasoning: f64,
    tiers: Vec<(u64, Price)>,
}

impl Price {
    /// Cached tokens cost as input does, and reasoning as output, until they are given rates.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            cache_read: input,
            cache_write: input,
            reasoning: output,
            tiers: Vec::new(),
        }
    }

    /// The rate for input that is read from the provider's cache.
    #[must_use]
    pub fn cache_read(self, cache_read: f64) -> Self {
        Self { cache_read, ..self }
    }

    /// The rate for input that is written to the provider's cache.
    #[must_use]
    pub fn cache_write(self, cache_write: f64) -> Self {
        Self {
            cache_write,
            ..self
        }
    }

    /// The rate for output that is reasoning.
    #[must_use]
    pub fn reasoning(self, reasoning: f64) -> Self {
        Self { reasoning, ..self }
    }

    /// The rates for the whole of a call that reads more than `input_tokens`, cached ones included.
    #[must_use]
    pub fn above(mut self, input_tokens: u64, price: Price) -> Self {
        self.tiers.push((input_tokens, price));
        self
    }

    /// The cost of one call, whose cached and reasoning tokens are within its totals.
    pub(super) fn dollars(&self, usage: Usage) -> Option<f64> {
        let reached = self
            .tiers
            .iter()
            .filter(|(start, _)| usage.input_tokens > *start);
        if let Some((_, tier)) = reached.max_by_key(|(start, _)| start) {
            return tier.dollars(usage);
        }
        let items = [
            (
                self.input,
                usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
            ),
            (self.cache_read, usage.cache_read_tokens),
            (self.cache_write, usage.cache_write_tokens),
            (self.output, usage.output_tokens - usage.reasoning_tokens),
            (self.reasoning, usage.reasoning_tokens),
        ];
        if items.iter().all(|(rate, _)| *rate == 0.0) {
            return Some(0.0);
        }
        let sum: f64 = items
            .iter()
            .map(|&(rate, tokens)| rate * tokens as f64)
            .sum();
        let is_valid = sum.is_finite() && items.iter().all(|(rate, _)| *rate >= 0.0);
        // No real call uses nothing, so its server did not say.
        (is_valid && usage.total_tokens() > 0).then_some(sum / 1e6)
    }
}
