use foundry_harness::{HarnessConfig, HarnessFeatureSelections};
use tracing::field::Field;
use tracing::instrument::WithSubscriber as _;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::{Ran, Rig, call};

/// Notes each field of each span and event as `name=value`.
struct Fields(Ran);

impl Fields {
    fn visitor(&self) -> impl FnMut(&Field, &dyn std::fmt::Debug) {
        |field, value| self.0.note(format!("{field}={value:?}"))
    }
}

impl Subscriber for Fields {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut self.visitor());
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut self.visitor());
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut self.visitor());
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

async fn fields(
    features: HarnessFeatureSelections,
    configure: impl FnOnce(HarnessConfig) -> HarnessConfig,
) -> Vec<String> {
    // With one subscriber, tracing lets a test on another thread decide that a span is unwanted.
    let _second = tracing::Dispatch::new(Fields(Ran::default()));
    let noted = Ran::default();
    let rig = Rig::new(features, |c| configure(c.tool(Ran::default().tool("look"))));
    let turn = rig.script([call("look"), "Done.".into()]).say("Private.");
    turn.with_subscriber(Fields(noted.clone())).await;
    noted.all()
}

#[tokio::test]
async fn one_round_yields_one_agent_two_chat_and_one_tool_span_without_prompts() {
    let fields = fields(on!(enable_open_telemetry), |c| c).await;
    let names = fields
        .iter()
        .filter_map(|field| field.strip_prefix("otel.name="));
    let names: Vec<_> = names.map(|name| name.trim_matches('"')).collect();
    let chat = "chat scripted";
    assert_eq!(
        names,
        ["invoke_agent helper", chat, "execute_tool look", chat]
    );
    let all = fields.concat();
    assert!(
        all.contains("gen_ai.client.operation.duration")
            && all.contains("gen_ai.client.token.usage")
    );
    assert!(!all.contains("Private"));
}

#[tokio::test]
async fn content_source_and_id_are_opted_into() {
    let set = |c: HarnessConfig| {
        c.record_content(true)
            .telemetry_source("desk")
            .id("agent-7")
    };
    let all = fields(on!(enable_open_telemetry), set).await.concat();
    for expected in [
        "Private.",
        "foundry.source=\"desk\"",
        "gen_ai.agent.id=\"agent-7\"",
    ] {
        assert!(all.contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn with_the_switch_off_there_is_nothing() {
    assert_eq!(fields(on!(), |c| c).await, [""; 0]);
}
