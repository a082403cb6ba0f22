//! What a host and a model's name tell in advance.
//!
//! A name alone never changes the protocol, or weakens how a schema is enforced: another server may
//! take what the model's maker refuses.

use serde_json::{Map, Value};

use super::Quirk::{self, *};
use super::Quirks;

/// Services that show an output schema to the model themselves.
const HOSTED: [&str; 10] = [
    "anthropic.com",
    "azure.com",
    "deepseek.com",
    "githubcopilot.com",
    "googleapis.com",
    "groq.com",
    "mistral.ai",
    "openai.com",
    "openrouter.ai",
    "x.ai",
];

/// Mistral's families, whose templates check ids wherever they run.
const MISTRAL: [&str; 7] = [
    "codestral",
    "devstral",
    "magistral",
    "ministral",
    "mistral",
    "mixtral",
    "pixtral",
];

type Version = (u8, u8);

/// The quirks of `model` at `host`, given the `fields` that the user adds to each request.
pub(crate) fn known(host: &str, model: &str, fields: &Map<String, Value>) -> Quirks {
    let (host, model) = (host.to_ascii_lowercase(), model.to_ascii_lowercase());
    let name = model.rsplit('/').next().unwrap_or_default();
    let field = |key| fields.get(key).unwrap_or(&Value::Null);
    let at = |domain: &str| {
        let subdomain = host.strip_suffix(domain);
        subdomain.is_some_and(|start| start.is_empty() || start.ends_with('.'))
    };
    let is_hosted = HOSTED.into_iter().any(at);

    let gpt = gpt_version(name);
    let effort = field("reasoning_effort")
        .as_str()
        .or(field("reasoning")["effort"].as_str());
    let is_o_series = matches!(name.split('-').next(), Some("o1" | "o3" | "o4"));
    let can_reason = is_o_series || (gpt >= Some((5, 0)) && !name.starts_with("gpt-5-chat"));
    // GPT-5.1 to 5.4 reason only when they are asked to.
    let by_default = !matches!(gpt, Some((5, 1..=4)));
    let reasons = can_reason && effort.map_or(by_default, |effort| effort != "none");

    let claude = claude_version(name);
    let refuses_forcing = match claude {
        _ if name.contains("haiku") => false,
        Some(version) if name.contains("fable") || name.contains("mythos") => version >= (5, 1),
        version => version >= Some((5, 5)),
    };

    // These names belong to DeepSeek's own service, and not to its open weights.
    let aliases = ["deepseek-chat", "deepseek-flash", "deepseek-reasoner"];
    let is_deepseek = at("deepseek.com") || (!is_hosted && aliases.contains(&&*model));
    let deepseek_thinks = is_deepseek
        && match field("thinking")["type"].as_str() {
            Some(switch) => switch != "disabled",
            None => name != "deepseek-chat",
        };
    let signs_calls = (at("googleapis.com") || !is_hosted)
        && name.starts_with("gemini-")
        && !name.starts_with("gemini-1")
        && !name.starts_with("gemini-2");

    let rules: [(Quirk, bool); 14] = [
        (
            ToolsNeedResponses,
            at("openai.com")
                && reasons
                && gpt >= Some((5, 4))
                && (gpt != Some((5, 5)) || effort.is_some()),
        ),
        (NoTemperature, reasons || claude >= Some((4, 7))),
        (NoForcedTool, refuses_forcing || deepseek_thinks),
        (NoSchema, is_deepseek),
        (NoSchemaBesideTools, at("groq.com")),
        (HidesSchema, !is_hosted),
        (NoThinkingBudget, claude >= Some((4, 7))),
        (NoEncryptedReasoning, gpt.is_some() && !can_reason),
        (NoReasoningSummary, !reasons),
        (FreeOrder, at("openai.com") || at("azure.com")),
        (
            ShortIds,
            at("mistral.ai") || MISTRAL.iter().any(|family| name.contains(family)),
        ),
        (NeedsReasoningContent, deepseek_thinks),
        (NeedsSignature, signs_calls),
        (
            NoPdfsInChat,
            is_deepseek || at("groq.com") || at("mistral.ai"),
        ),
    ];
    let held = rules.into_iter().filter(|(_, holds)| *holds);
    held.fold(Quirks::default(), |all, (quirk, _)| all.with(quirk))
}

/// The version in `gpt-5.6-sol`, `gpt-4o` or Azure's `gpt-35-turbo`.
fn gpt_version(name: &str) -> Option<Version> {
    let rest = name.strip_prefix("gpt-")?;
    let mut numbers = rest.split(['-', 'o']).next()?.split('.').map(str::parse);
    match numbers.next()?.ok()? {
        35 => Some((3, 5)),
        major => Some((major, numbers.next().and_then(Result::ok).unwrap_or(0))),
    }
}

/// The version in `claude-opus-4-7`, `claude-opus-4.7` or `us.anthropic.claude-sonnet-4-20250514`.
fn claude_version(name: &str) -> Option<Version> {
    let words = name.split_once("claude-")?.1.split(['-', '.', '@', ':']);
    let mut numbers = words.map(str::parse).skip_while(Result::is_err);
    let major = numbers.next()?.ok()?;
    Some((major, numbers.next().and_then(Result::ok).unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Checks each of `with` and `without`: a host, a model, and perhaps a reasoning effort.
    fn check(quirk: Quirk, with: &[&str], without: &[&str]) {
        for (cases, expected) in [(with, true), (without, false)] {
            for case in cases {
                let words: Vec<_> = case.split(' ').collect();
                let effort = words.get(2).map(|e| ("reasoning_effort".into(), json!(e)));
                let quirks = known(words[0], words[1], &effort.into_iter().collect());
                assert_eq!(quirks.has(quirk), expected, "{quirk:?} of {case}");
            }
        }
    }

    #[test]
    fn only_what_openai_refuses_leaves_chat_completions() {
        let with = [
            "api.openai.com gpt-5.6",
            "eu.api.openai.com gpt-5.6-sol low",
            "api.openai.com gpt-6-astra",
            "api.openai.com gpt-5.10",
            "api.openai.com gpt-5.4-mini high",
            "api.openai.com gpt-5.5 high",
        ];
        let without = [
            "api.openai.com gpt-5.6 none",
            "api.openai.com gpt-5.5",
            "api.openai.com gpt-5.4",
            "api.openai.com gpt-5-2025-08-07",
            "api.openai.com gpt-4o",
            "api.openai.com o3",
            "openrouter.ai openai/gpt-5.6",
            "notopenai.com gpt-5.6",
            "localhost gpt-oss-120b",
        ];
        check(ToolsNeedResponses, &with, &without);
    }

    #[test]
    fn versions_are_read_in_every_spelling() {
        let with = [
            "h claude-opus-4-7",
            "h anthropic/claude-opus-4.8",
            "h us.anthropic.claude-sonnet-5-v1:0",
            "h gpt-5-mini",
            "h gpt-5.2 low",
            "h o4-mini",
        ];
        let without = [
            "h claude-opus-4-20250514",
            "h claude-opus-4-1@20250805",
            "h claude-3-7-sonnet-latest",
            "h claude-sonnet-4-6",
            "h gpt-5.2",
            "h gpt-5.6 none",
            "h gpt-5-chat-latest",
            "h gpt-35-turbo",
            "h gpt-oss-20b high",
            "h olmo-2",
        ];
        check(NoTemperature, &with, &without);
    }

    #[test]
    fn forcing_and_schemas() {
        let with = [
            "h claude-opus-5-5",
            "h claude-sonnet-5.6",
            "h claude-fable-5-1",
            "api.deepseek.com deepseek-v4-flash",
        ];
        let without = [
            "h claude-opus-5",
            "h claude-haiku-5-5",
            "h claude-fable-5",
            "api.deepseek.com deepseek-chat",
        ];
        check(NoForcedTool, &with, &without);
        let open_weights = ["h deepseek-ai/DeepSeek-V4", "openrouter.ai deepseek-chat"];
        check(NoSchema, &["api.deepseek.com any"], &open_weights);
        check(NoSchemaBesideTools, &["api.groq.com m"], &["h m"]);
        check(HidesSchema, &["h m"], &["api.openai.com m"]);
        check(FreeOrder, &["a.openai.azure.com m"], &["h gpt-5"]);
    }
}
