//! Runs the graph, and exports to the collector at `OTEL_EXPORTER_OTLP_ENDPOINT`, or else to
//! `http://localhost:4318`.

use std::error::Error;

use foundry_runtime::Foundry;
use foundry_runtime::providers::OpenAi;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use telemetry::generated::{self, Workflows as _};

fn main() -> Result<(), Box<dyn Error>> {
    // The exporter's reqwest needs this in a build that also has `foundry-mcp`'s `client-http`.
    #[allow(deprecated, reason = "ring builds far faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let resource = Resource::builder()
        .with_service_name("foundry-telemetry-example")
        .build();
    let traces = SdkTracerProvider::builder()
        .with_resource(resource.clone())
        .with_batch_exporter(SpanExporter::builder().with_http().build()?)
        .build();
    let metrics = SdkMeterProvider::builder()
        .with_resource(resource)
        .with_view(telemetry::histograms)
        .with_periodic_exporter(MetricExporter::builder().with_http().build()?)
        .build();
    tracing::subscriber::set_global_default(telemetry::subscriber(&traces, &metrics))?;

    let reviewed = review();
    // Also after a failure, which is when the trace matters most.
    let exported = traces.shutdown().and(metrics.shutdown());
    reviewed?;
    exported.map_err(|error| {
        format!("nothing was exported; set OTEL_EXPORTER_OTLP_ENDPOINT to a collector ({error})")
    })?;
    Ok(())
}

#[tokio::main]
async fn review() -> Result<(), foundry_runtime::Error> {
    let foundry = Foundry::builder(generated::registry());
    let settings = ["OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"];
    let foundry = if settings.iter().any(|name| std::env::var_os(name).is_some()) {
        foundry.chat_client(OpenAi::from_env()?)
    } else {
        eprintln!("No OPENAI_* variable is set, so a scripted model answers.");
        foundry.chat_client(telemetry::scripted_model())
    };
    let result = foundry
        .build()?
        .run_review_graph_workflow("Announce the new bridge.")
        .await?;
    println!("{}", result.text());
    Ok(())
}
