//! Two critics read one draft at the same time, and every span lands under the right parent.

use std::time::Duration;

use foundry_runtime::Usage;
use foundry_runtime::middleware::Telemetry;
use foundry_runtime::prelude::*;
use foundry_runtime::testing::{Reply, ScriptedClient};
use opentelemetry::trace::TracerProvider as _;
use opentelemetry_sdk::metrics::{Aggregation, Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::json;
use tracing::{Level, Subscriber};
use tracing_opentelemetry::MetricsLayer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

/// Counts the words in a text.
#[agent_function]
fn count_words(
    /// The text to count.
    text: &str,
) -> usize {
    text.split_whitespace().count()
}

#[foundry_agent(name = "writer", instructions = "Write one short sentence.", functions = [])]
#[agent_graph_entry("review")]
#[agent_graph_edge("review", LengthCritic)]
#[agent_graph_edge("review", ToneCritic)]
struct Writer;

#[foundry_agent(
    name = "length",
    instructions = "Count the words, then judge the length."
)]
struct LengthCritic;

#[foundry_agent(name = "tone", instructions = "Judge the tone in a few words.", functions = [])]
struct ToneCritic;

/// Sends Foundry's spans to `traces`, and its metrics to `metrics`.
pub fn subscriber(
    traces: &SdkTracerProvider,
    metrics: &SdkMeterProvider,
) -> impl Subscriber + Send + Sync + use<> {
    let spans = tracing_opentelemetry::layer().with_tracer(traces.tracer("foundry"));
    // The filter is on the span layer alone, because metrics are `TRACE` events.
    tracing_subscriber::registry()
        .with(spans.with_filter(Targets::new().with_target("foundry_runtime", Level::INFO)))
        .with(MetricsLayer::new(metrics.clone()))
}

/// A view that gives Foundry's histograms the conventions' units and buckets.
pub fn histograms(instrument: &Instrument) -> Option<Stream> {
    let (unit, boundaries) = Telemetry::histogram(instrument.name())?;
    let buckets = Aggregation::ExplicitBucketHistogram {
        boundaries,
        record_min_max: true,
    };
    Stream::builder()
        .with_unit(unit)
        .with_aggregation(buckets)
        .build()
        .ok()
}

/// A model for when none is set. Its delays make the two critics overlap.
pub fn scripted_model() -> ScriptedClient {
    let draft = "The bridge opens on Monday.";
    let slow = |reply: Reply| {
        reply
            .after(Duration::from_millis(20))
            .with_usage(Usage::new(40, 8))
    };
    let count = Reply::tool_call("count_words", json!({ "text": draft }));
    ScriptedClient::new()
        .script("writer", [slow(Reply::text(draft))])
        .script(
            "length",
            [slow(count), slow(Reply::text("Five words: short enough."))],
        )
        .script("tone", [slow(Reply::text("Plain and calm."))])
}
