//! Prices. The bundled rates are read at a fixed time, so newer data gives the same.

use std::time::{Duration, UNIX_EPOCH};

use foundry_eval::{Cost, Price, Prices, Recording, ReplayMode};
use foundry_runtime::providers::{Anthropic, OpenAi};
use foundry_runtime::{
    AgentOptions, CallUsage, ChatClient, ChatResponse, ClientInfo, Foundry, Message, Registry,
    Usage,
};
use serde_json::json;

use crate::replay::server::serve;

fn bundled() -> Prices {
    Prices::bundled().at(UNIX_EPOCH + Duration::from_secs(1_767_225_600))
}

/// A call to `provider@host/model`, or to `…/asked>answered`.
fn call(to: &str, [input, read, written, output, reasoning]: [u64; 5]) -> CallUsage {
    let (provider, rest) = to.split_once('@').unwrap();
    let (host, models) = rest.split_once('/').unwrap();
    let (asked, answered) = models.split_once('>').unwrap_or((models, models));
    let (mut info, mut response) = (
        ClientInfo::new(provider, asked),
        ChatResponse::new(Message::assistant("")),
    );
    info.server = (!host.is_empty()).then(|| (host.into(), 443));
    (response.model, response.usage) = (Some(answered.into()), Usage::new(input, output));
    let usage = &mut response.usage;
    (
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.reasoning_tokens,
    ) = (read, written, reasoning);
    CallUsage::new("agent", info, &response)
}

/// In millionths of a dollar, which is tokens times their rate.
fn micros(cost: Cost) -> Option<u64> {
    cost.dollars().map(|dollars| (dollars * 1e6).round() as u64)
}

#[test]
fn the_bundled_prices_know_who_bills_and_for_what() {
    let tokens = [1000, 400, 0, 100, 60];
    for (to, expected) in [
        // 600 × 1.25 + 400 × 0.125 + 100 × 10
        ("openai@api.openai.com/gpt-5>gpt-5-2025-08-07", Some(1800)),
        ("openai@/gpt-5", Some(1800)),
        (
            "azure.ai.openai@gateway.test/my-deployment>gpt-5-2025-08-07",
            Some(1800),
        ),
        // 1000 × 0.59 + 100 × 0.79
        ("openai@api.groq.com/llama-3.3-70b-versatile", Some(669)),
        // 1000 × 2 + 40 × 8 + 60 × 3
        ("openai@api.perplexity.ai/sonar-deep-research", Some(2500)),
        (
            "openai@openrouter.ai/agentica-org/deepcoder-14b-preview:free",
            Some(0),
        ),
        ("openai@127.0.0.1/gpt-5", None),
        ("openai@api.openai.com/no-such-model", None),
        ("scripted@/scripted", None),
        // Listed, without rates.
        ("openai@api.cerebras.ai/qwen-3-coder-480b", None),
    ] {
        assert_eq!(
            micros(bundled().cost([&call(to, tokens)])),
            expected,
            "{to}"
        );
    }
    let unreported = call("openai@api.openai.com/gpt-5", [0; 5]);
    assert_eq!(bundled().cost([&unreported]).dollars(), None);
    assert_eq!(
        Prices::empty()
            .cost([&call("openai@/gpt-5", tokens)])
            .dollars(),
        None
    );
}

#[test]
fn a_tier_depends_on_one_calls_size() {
    let sonnet = |input| {
        call(
            "anthropic@api.anthropic.com/claude-sonnet-4-5",
            [input, 0, 0, 0, 0],
        )
    };
    let own = Price::per_million(3.0, 15.0).above(500_000, Price::per_million(9.0, 0.0));
    let own = own.above(200_000, Price::per_million(6.0, 22.5));
    for prices in [bundled(), Prices::empty().model("claude-sonnet-4-5", own)] {
        assert_eq!(
            micros(prices.cost(&[sonnet(200_000), sonnet(100_000)])),
            Some(900_000)
        );
        assert_eq!(micros(prices.cost(&[sonnet(300_000)])), Some(1_800_000));
    }
}

#[test]
fn the_users_table_comes_first() {
    let price = Price::per_million(10.0, 100.0)
        .cache_read(1.0)
        .cache_write(20.0)
        .reasoning(200.0);
    let prices = bundled()
        .model("gpt-5", price)
        .model("local", Price::per_million(0.0, 0.0));
    let prices = prices
        .model("wrong", Price::per_million(-1.0, 1.0))
        .model("nan", Price::per_million(f64::NAN, 1.0));
    let cost = |to: &str, tokens| {
        micros(prices.cost([&call(&format!("openai@api.openai.com/{to}"), tokens)]))
    };
    assert_eq!(
        cost("gpt-5>gpt-5-2025-08-07", [100, 30, 20, 10, 4]),
        Some(500 + 30 + 400 + 600 + 800)
    );
    // A server that counts cached and reasoning tokens apart from the totals.
    assert_eq!(cost("gpt-5", [5, 30, 0, 1, 4]), Some(50 + 30 + 100 + 800));
    assert!(cost("gpt-5", [u64::MAX; 5]).is_some());
    assert_eq!(cost("gpt-5", [0; 5]), None);
    assert_eq!(cost("local>weights.gguf", [0; 5]), Some(0));
    assert_eq!([cost("wrong", [1; 5]), cost("nan", [1; 5])], [None; 2]);
}

#[test]
fn an_unknown_part_makes_the_whole_unknown() {
    let prices = Prices::empty().model("known", Price::per_million(1.0, 1.0));
    let cost = |to, input| prices.cost([&call(to, [input, 0, 0, 0, 0])]);
    assert_eq!(cost("p@/known", 1_230_000).to_string(), "$1.2300");
    assert_eq!(cost("p@/known", 12).to_string(), "$0.000012");
    assert_eq!(cost("p@/new", 1).to_string(), "unknown (no price for new)");
    let mixed = cost("p@/known", 12_300) + cost("p@/new", 1) + cost("p@/new", 2);
    assert_eq!(
        (mixed.dollars(), mixed.to_string()),
        (None, "at least $0.0123 (no price for new)".into())
    );
    assert_eq!(serde_json::from_value::<Cost>(json!(mixed)).unwrap(), mixed);
}

/// What one run with `live` costs as `provider`'s, which is the same when it is replayed.
async fn billed(provider: &str, live: impl ChatClient + Clone) -> Option<u64> {
    let (folder, prices, mut costs) = (
        tempfile::tempdir().unwrap(),
        bundled().host("127.0.0.1", provider),
        Vec::new(),
    );
    for mode in [ReplayMode::Record, ReplayMode::Replay] {
        let recording = Recording::open(folder.path().join("calls.json"), mode).unwrap();
        let client = recording.client("model", || Ok(live.clone())).unwrap();
        let foundry = Foundry::builder(Registry::default())
            .chat_client(client)
            .build()
            .unwrap();
        let result = foundry
            .create_agent(AgentOptions::new("a"))
            .unwrap()
            .run("Hi")
            .await;
        costs.push(micros(prices.cost(result.unwrap().usage_by_call())));
    }
    assert_eq!(costs[0], costs[1]);
    costs[0]
}

#[tokio::test]
async fn each_protocols_counts_are_priced_as_its_provider_means_them() {
    let openai = |reply: serde_json::Value| {
        OpenAi::builder()
            .base_url(serve(vec![(200, reply.to_string())]))
            .api_key("test")
    };
    let chat = openai(json!({
        "choices": [{ "message": { "content": "Hi" }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100,
            "prompt_tokens_details": { "cached_tokens": 400 },
            "completion_tokens_details": { "reasoning_tokens": 60 } },
    }));
    assert_eq!(
        billed(
            "openai",
            chat.model("gpt-5").chat_completions().build().unwrap()
        )
        .await,
        Some(1800)
    );

    let responses = openai(json!({
        "status": "completed",
        "output": [{ "type": "message", "content": [{ "type": "output_text", "text": "Hi" }] }],
        "usage": { "input_tokens": 1000, "output_tokens": 100,
            "input_tokens_details": { "cached_tokens": 400 },
            "output_tokens_details": { "reasoning_tokens": 60 } },
    }));
    assert_eq!(
        billed(
            "openai",
            responses.model("gpt-5").responses().build().unwrap()
        )
        .await,
        Some(1800)
    );

    // Here the cached tokens are not among the input tokens.
    let reply = json!({
        "type": "message", "content": [{ "type": "text", "text": "Hi" }], "stop_reason": "end_turn",
        "usage": { "input_tokens": 1000, "output_tokens": 100,
            "cache_read_input_tokens": 400, "cache_creation_input_tokens": 200 },
    });
    let messages = Anthropic::builder()
        .base_url(serve(vec![(200, reply.to_string())]))
        .api_key("test");
    let messages = messages.model("claude-sonnet-4-5").build().unwrap();
    assert_eq!(
        billed("anthropic", messages).await,
        Some(3000 + 120 + 750 + 1500)
    );
}
