//! What the real OpenTelemetry SDK exports.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use foundry_runtime::middleware::Telemetry;
use foundry_runtime::providers::{HttpOptions, OpenAi};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ChatClient, ChatError, ChatErrorKind, Foundry};
use opentelemetry::trace::{SpanId, Status};
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData, ResourceMetrics};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use telemetry::generated::{self, Workflows as _};
use tracing::instrument::WithSubscriber as _;

async fn export(
    model: impl ChatClient,
    settings: Telemetry,
) -> (Vec<SpanData>, Vec<ResourceMetrics>) {
    let (spans, points) = (
        InMemorySpanExporter::default(),
        InMemoryMetricExporter::default(),
    );
    let traces = SdkTracerProvider::builder()
        .with_simple_exporter(spans.clone())
        .build();
    let metrics = SdkMeterProvider::builder()
        .with_view(telemetry::histograms)
        .with_periodic_exporter(points.clone())
        .build();
    let foundry = Foundry::builder(generated::registry())
        .chat_client(model)
        .middleware(settings);
    let foundry = foundry.build().unwrap();
    // Streamed, so that the run is on another thread than its caller.
    let run = async {
        foundry
            .run_review_graph_workflow("secret plans")
            .stream()
            .into_result()
            .await
    };
    let _ = run
        .with_subscriber(telemetry::subscriber(&traces, &metrics))
        .await;
    metrics.force_flush().unwrap();
    (
        spans.get_finished_spans().unwrap(),
        points.get_finished_metrics().unwrap(),
    )
}

fn tree(spans: &[SpanData], parent: SpanId) -> String {
    let mut children: Vec<_> = spans
        .iter()
        .filter(|span| span.parent_span_id == parent)
        .collect();
    children.sort_by_key(|span| &span.name);
    let subtree = |span: &&SpanData| match tree(spans, span.span_context.span_id()).as_str() {
        "" => span.name.to_string(),
        below => format!("{} [{below}]", span.name),
    };
    children.iter().map(subtree).collect::<Vec<_>>().join(", ")
}

fn attribute(spans: &[SpanData], span: &str, key: &str) -> Option<opentelemetry::Value> {
    let span = spans
        .iter()
        .find(|candidate| candidate.name == span)
        .unwrap();
    span.attributes
        .iter()
        .find(|pair| pair.key.as_str() == key)
        .map(|pair| pair.value.clone())
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_branches_nest_under_their_own_agents_without_content() {
    let (spans, metrics) = export(telemetry::scripted_model(), Telemetry::new()).await;
    assert_eq!(
        tree(&spans, SpanId::INVALID),
        "invoke_workflow review [\
         invoke_agent length [chat scripted, chat scripted, execute_tool count_words], \
         invoke_agent tone [chat scripted], invoke_agent writer [chat scripted]]"
    );
    assert_eq!(
        attribute(&spans, "invoke_agent length", "gen_ai.usage.input_tokens"),
        Some(80.into())
    );
    assert_eq!(
        attribute(&spans, "chat scripted", "gen_ai.provider.name"),
        Some("scripted".into())
    );
    let everything = format!("{spans:?}");
    assert!(!everything.contains("secret plans") && !everything.contains("bridge"));

    let all: Vec<_> = metrics
        .iter()
        .flat_map(|m| m.scope_metrics())
        .flat_map(|s| s.metrics())
        .collect();
    let data = |name| {
        all.iter()
            .find(|metric| metric.name() == name)
            .unwrap()
            .data()
    };
    let AggregatedMetrics::U64(MetricData::Histogram(tokens)) = data("gen_ai.client.token.usage")
    else {
        panic!("token usage is not a histogram");
    };
    let mut sums: Vec<_> = tokens.data_points().map(|point| point.sum()).collect();
    sums.sort_unstable();
    assert_eq!(sums, [4 * 8, 4 * 40]);
    let AggregatedMetrics::F64(MetricData::Histogram(time)) =
        data("gen_ai.client.operation.duration")
    else {
        panic!("the duration is not a histogram");
    };
    assert_eq!(
        time.data_points().map(|point| point.count()).sum::<u64>(),
        4
    );

    let mut units: Vec<_> = all.iter().map(|metric| metric.unit()).collect();
    units.sort_unstable();
    assert_eq!(units, ["s", "{token}"]);
    let seconds: Vec<_> = time.data_points().next().unwrap().bounds().collect();
    assert_eq!(
        seconds,
        [
            0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92
        ]
    );
    let counts: Vec<_> = tokens.data_points().next().unwrap().bounds().collect();
    assert_eq!(
        (counts.len(), counts[0], counts[13]),
        (14, 1.0, 67_108_864.0)
    );
    assert_eq!(attribute(&spans, "chat scripted", "server.address"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_names_its_server_and_nothing_else_of_its_address() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let mut options = HttpOptions::default();
    options.total_timeout = std::time::Duration::from_millis(10);
    let model = OpenAi::builder().base_url(format!("http://{address}/v1?key=made-up"));
    let model = model.model("m").http(options).build().unwrap();
    let (spans, metrics) = export(model, Telemetry::new()).await;
    assert_eq!(
        ["server.address", "server.port"].map(|key| attribute(&spans, "chat m", key)),
        [
            Some("127.0.0.1".into()),
            Some(i64::from(address.port()).into())
        ]
    );
    let everything = format!("{spans:?} {metrics:?}");
    assert!(format!("{metrics:?}").contains("server.address") && !everything.contains("made-up"));
}

#[tokio::test(flavor = "multi_thread")]
async fn content_is_recorded_when_asked_for() {
    let (spans, _) = export(
        telemetry::scripted_model(),
        Telemetry::new().record_content(true),
    )
    .await;
    assert_eq!(
        attribute(&spans, "chat scripted", "gen_ai.input.messages"),
        Some(r#"[{"role":"user","parts":[{"type":"text","content":"secret plans"}]}]"#.into())
    );
    assert_eq!(
        attribute(
            &spans,
            "execute_tool count_words",
            "gen_ai.tool.call.result"
        ),
        Some("5".into())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_is_marked_by_its_kind_alone() {
    let refused = Reply::error(ChatError::new(
        ChatErrorKind::RateLimit,
        "quoting secret plans",
    ));
    let (spans, _) = export(
        ScriptedClient::new().script("writer", [refused]),
        Telemetry::new(),
    )
    .await;
    for name in [
        "chat scripted",
        "invoke_agent writer",
        "invoke_workflow review",
    ] {
        assert_eq!(
            attribute(&spans, name, "error.type"),
            Some("rate_limit".into())
        );
    }
    assert!(
        spans
            .iter()
            .all(|span| matches!(span.status, Status::Error { .. }))
    );
    assert!(!format!("{spans:?}").contains("secret plans"));
}

#[test]
fn the_program_posts_traces_and_metrics_to_a_collector() {
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let (sender, posts) = mpsc::channel();
    std::thread::spawn(move || {
        for connection in collector.incoming() {
            let mut reader = BufReader::new(connection.unwrap());
            let head = reader
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty());
            let head: Vec<_> = head.collect();
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            reader.read_exact(&mut body).unwrap();
            sender
                .send(format!("{} {}", head[0], String::from_utf8_lossy(&body)))
                .unwrap();
            let accepted = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
            reader.get_mut().write_all(accepted).unwrap();
        }
    });
    let mut program = Command::new(env!("CARGO_BIN_EXE_telemetry"));
    let output = program
        .env_clear()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let posts: Vec<_> = posts.try_iter().collect();
    let sent = |path: &str, text: &str| {
        posts
            .iter()
            .any(|post| post.starts_with(path) && post.contains(text))
    };
    assert!(sent("POST /v1/traces", "execute_tool count_words"));
    assert!(sent("POST /v1/metrics", "gen_ai.client.token.usage"));
}
