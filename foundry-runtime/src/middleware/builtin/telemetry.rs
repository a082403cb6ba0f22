use std::time::Instant;

use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Instrument as _, Level, Span};

use super::content;
use crate::chat::{ChatResponse, Usage};
use crate::client::ClientInfo;
use crate::error::Error;
use crate::future::BoxFuture;
use crate::middleware::model_call::redact_request;
use crate::middleware::{
    Layer, Middleware, ModelCall, NextModelCall, NextToolCall, ToolInvocation, TurnEnd,
};
use crate::tool::{ToolContext, ToolError};
use crate::turn::Turn;

const SPANS: &str = "foundry_runtime::telemetry";
const METRICS: &str = "foundry_runtime::metrics";

/// Spans and metrics through `tracing`, by version 1.41.0 of the OpenTelemetry GenAI conventions.
///
/// Every agent has one, which costs next to nothing without a subscriber. Add your own to replace
/// it. Metrics are `TRACE` events in the form that `tracing-opentelemetry`'s `MetricsLayer` reads.
///
/// | Span | Has |
/// |---|---|
/// | `invoke_workflow {name}` | `gen_ai.workflow.name` |
/// | `invoke_agent {name}` | The agent, provider, model, session id and the turn's tokens |
/// | `chat {model}` | `server.address` and `server.port`, the request's settings, the reply's id, model and finish reason, and its tokens, cached and reasoning ones too |
/// | `execute_tool {tool}` | The tool and the call's id |
///
/// Parallel branches nest under their own agents. Both histograms have `server.address` and
/// `server.port`. Recorded content gives a file's name, type and size.
#[derive(Clone, Debug, Default)]
pub struct Telemetry {
    record_content: bool,
    source: Option<String>,
    agent_id: Option<String>,
}

impl Telemetry {
    /// The name to remove it by.
    pub const NAME: &'static str = "telemetry";

    /// Records no content.
    pub fn new() -> Self {
        Self::default()
    }

    /// The unit and the bucket boundaries that the conventions give the histogram called `name`.
    ///
    /// `tracing` cannot carry either, so set them in a view of your meter provider.
    pub fn histogram(name: &str) -> Option<(&'static str, Vec<f64>)> {
        let series = |first: f64, factor: f64| {
            let bounds = std::iter::successors(Some(first), move |bound| Some(bound * factor));
            bounds.take(14).collect()
        };
        match name {
            "gen_ai.client.operation.duration" => Some(("s", series(0.01, 2.0))),
            "gen_ai.client.token.usage" => Some(("{token}", series(1.0, 4.0))),
            _ => None,
        }
    }

    /// Whether spans hold instructions, messages, and tools' arguments and results.
    #[must_use]
    pub fn record_content(self, record: bool) -> Self {
        Self {
            record_content: record,
            ..self
        }
    }

    /// Marks the spans with `foundry.source`, to tell one part of an application from another.
    #[must_use]
    pub fn source(self, source: impl Into<String>) -> Self {
        Self {
            source: Some(source.into()),
            ..self
        }
    }

    /// Sets `gen_ai.agent.id` on the agent's span.
    #[must_use]
    pub fn agent_id(self, id: impl Into<String>) -> Self {
        Self {
            agent_id: Some(id.into()),
            ..self
        }
    }

    pub(crate) fn is_heard() -> bool {
        tracing::level_filters::LevelFilter::current() >= Level::INFO
    }

    fn chat_span(&self, turn: &Turn, call: &ModelCall, client: &ClientInfo) -> Span {
        let (request, content) = (&call.request, self.record_content.then_some(&call.request));
        tracing::info_span!(
            target: SPANS,
            "chat",
            otel.name = format!("chat {}", client.model),
            otel.kind = "client",
            otel.status_code = Empty,
            "error.type" = Empty,
            foundry.source = self.source,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = client.provider,
            server.address = address(client),
            server.port = port(client),
            gen_ai.conversation.id = conversation(turn),
            gen_ai.request.model = client.model,
            gen_ai.request.temperature = request.temperature,
            gen_ai.request.max_tokens = request.max_output_tokens.map(i64::from),
            "gen_ai.output.type" = request.output.as_ref().map(|_| "json"),
            gen_ai.system_instructions = content.map(content::instructions),
            gen_ai.input.messages = content.map(content::input),
            gen_ai.output.messages = Empty,
            gen_ai.response.id = Empty,
            gen_ai.response.model = Empty,
            gen_ai.response.finish_reasons = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            gen_ai.usage.reasoning.output_tokens = Empty,
        )
    }

    fn record_response(&self, span: &Span, response: &ChatResponse) {
        let reasons = json!([content::finish_reason(&response.finish_reason)]).to_string();
        span.record("gen_ai.response.id", response.id.as_deref());
        span.record("gen_ai.response.model", response.model.as_deref());
        span.record("gen_ai.response.finish_reasons", reasons);
        span.record(
            "gen_ai.output.messages",
            self.record_content.then(|| content::output(response)),
        );
        record_usage(span, response.usage);
    }
}

fn conversation(turn: &Turn) -> Option<&str> {
    turn.session().key().map(|key| key.id())
}

fn address(client: &ClientInfo) -> Option<&str> {
    client.server.as_ref().map(|(address, _)| address.as_str())
}

fn port(client: &ClientInfo) -> Option<i64> {
    client.server.as_ref().map(|(_, port)| i64::from(*port))
}

fn record_usage(span: &Span, usage: Usage) {
    // OpenTelemetry has no unsigned integers.
    let count = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
    let if_any = |tokens: u64| (tokens > 0).then(|| count(tokens));
    span.record("gen_ai.usage.input_tokens", count(usage.input_tokens));
    span.record("gen_ai.usage.output_tokens", count(usage.output_tokens));
    span.record(
        "gen_ai.usage.cache_read.input_tokens",
        if_any(usage.cache_read_tokens),
    );
    span.record(
        "gen_ai.usage.cache_creation.input_tokens",
        if_any(usage.cache_write_tokens),
    );
    span.record(
        "gen_ai.usage.reasoning.output_tokens",
        if_any(usage.reasoning_tokens),
    );
}

fn record_error(span: &Span, error_type: &str) {
    span.record("otel.status_code", "error")
        .record("error.type", error_type);
}

fn record_metrics(client: &ClientInfo, started: Instant, ended: &Result<ChatResponse, Error>) {
    tracing::event!(
        target: METRICS,
        Level::TRACE,
        histogram.gen_ai.client.operation.duration = started.elapsed().as_secs_f64(),
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = client.provider,
        gen_ai.request.model = client.model,
        server.address = address(client),
        server.port = port(client),
        "error.type" = ended.as_ref().err().map(Error::type_name),
    );
    let Ok(ChatResponse { usage, .. }) = ended else {
        return;
    };
    for (kind, tokens) in [
        ("input", usage.input_tokens),
        ("output", usage.output_tokens),
    ] {
        tracing::event!(
            target: METRICS,
            Level::TRACE,
            histogram.gen_ai.client.token.usage = tokens,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = client.provider,
            gen_ai.request.model = client.model,
            server.address = address(client),
            server.port = port(client),
            "gen_ai.token.type" = kind,
        );
    }
}

impl Middleware for Telemetry {
    fn name(&self) -> Option<&str> {
        Some(Self::NAME)
    }

    fn layer(&self) -> Layer {
        Layer::Telemetry
    }

    fn around_run<'a>(
        &'a self,
        turn: &'a Turn,
        run: BoxFuture<'a, Result<TurnEnd, Error>>,
    ) -> BoxFuture<'a, Result<TurnEnd, Error>> {
        if !Self::is_heard() {
            return run;
        }
        Box::pin(async move {
            let client = turn.agent().map(|agent| agent.client().info());
            let span = tracing::info_span!(
                target: SPANS,
                "invoke_agent",
                otel.name = format!("invoke_agent {}", turn.name()),
                otel.status_code = Empty,
                "error.type" = Empty,
                foundry.source = self.source,
                gen_ai.operation.name = "invoke_agent",
                gen_ai.agent.name = turn.name(),
                gen_ai.agent.id = self.agent_id,
                gen_ai.provider.name = client.as_ref().map(|client| &client.provider),
                gen_ai.request.model = client.as_ref().map(|client| &client.model),
                gen_ai.conversation.id = conversation(turn),
                gen_ai.usage.input_tokens = Empty,
                gen_ai.usage.output_tokens = Empty,
            );
            let ended = run.instrument(span.clone()).await;
            record_usage(&span, turn.usage());
            ended.inspect_err(|error| record_error(&span, &error.type_name()))
        })
    }

    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        if !Self::is_heard() {
            return next.run(call);
        }
        Box::pin(async move {
            if let Some(redaction) = turn.redaction().filter(|_| self.record_content) {
                redact_request(&mut call.request, redaction);
            }
            let (client, started) = (call.client.info(), Instant::now());
            let span = self.chat_span(turn, &call, &client);
            let ended = next.run(call).instrument(span.clone()).await;
            match &ended {
                Ok(response) => self.record_response(&span, response),
                Err(error) => record_error(&span, &error.type_name()),
            }
            record_metrics(&client, started, &ended);
            ended
        })
    }

    fn around_tool_call<'a>(
        &'a self,
        _: &'a ToolContext,
        call: ToolInvocation,
        next: NextToolCall<'a>,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        let name = &call.tool.spec().name;
        let span = tracing::info_span!(
            target: SPANS,
            "execute_tool",
            otel.name = format!("execute_tool {name}"),
            otel.status_code = Empty,
            "error.type" = Empty,
            foundry.source = self.source,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = name,
            "gen_ai.tool.type" = "function",
            gen_ai.tool.call.id = call.call_id,
            gen_ai.tool.call.arguments = self.record_content.then(|| call.arguments.to_string()),
            gen_ai.tool.call.result = Empty,
        );
        if span.is_disabled() {
            return next.run(call);
        }
        Box::pin(async move {
            let ended = next.run(call).instrument(span.clone()).await;
            match &ended {
                Ok(result) if self.record_content => {
                    span.record("gen_ai.tool.call.result", result.to_string());
                }
                Err(error) if !error.is_suspension() => record_error(&span, "tool"),
                _ => {}
            }
            ended
        })
    }
}
