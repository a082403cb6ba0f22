//! Any schema goes out as one that its target accepts, and that accepts the same values.

use std::sync::Arc;

use fastrand::Rng;
use foundry_runtime::providers::OpenAi;
use foundry_runtime::{ChatClient, ChatRequest, OutputSchema, ToolSpec};
use serde_json::{Value, json};

use super::generate::{case, sample};
use super::rules::{self, Target};
use crate::server::Server;
use crate::support::{KEY, Wire, question};

pub(super) const TARGETS: [Target; 4] = [
    Target::OpenAi,
    Target::Anthropic,
    Target::Gemini,
    Target::LlamaCpp,
];

/// A validator that shares no code with the runtime. Compiling checks the schema against its draft.
pub(super) fn validator(schema: &Value) -> impl Fn(&Value) -> bool + use<> {
    let (mut compiled, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", schema.clone()).unwrap();
    let index = compiler.compile("urn:schema", &mut compiled);
    let index = index.unwrap_or_else(|error| panic!("{error:#} in {schema}"));
    move |value| compiled.validate(value, index).is_ok()
}

pub(super) struct Sender {
    target: Target,
    server: Server,
    client: Arc<dyn ChatClient>,
}

pub(super) struct Sent {
    pub(super) parameters: Value,
    /// The output schema and whether it is strict, unless it went into the instructions.
    pub(super) output: Option<(Value, bool)>,
}

impl Sender {
    pub(super) async fn new(target: Target, requests: usize) -> Self {
        let wire = match target {
            Target::OpenAi => Wire::Responses,
            Target::Anthropic => Wire::Messages,
            Target::Gemini | Target::LlamaCpp => Wire::Chat,
        };
        let server = Server::playing((0..2 * requests).map(|_| wire.saying("ok"))).await;
        let gemini = OpenAi::builder().base_url(&server.url).api_key(KEY);
        let client = match target {
            Target::Gemini => Arc::new(gemini.model("gemini-2.5-flash").build().unwrap()),
            _ => wire.client(&server),
        };
        Self {
            target,
            server,
            client,
        }
    }

    async fn body(&self, request: &ChatRequest) -> Value {
        self.client.complete(request, None).await.unwrap();
        self.server.last().body
    }

    /// Sends a schema as parameters and as an output schema, and checks both against the rules.
    pub(super) async fn send(&self, schema: &Value) -> Sent {
        let mut request = question();
        request.tools = vec![Arc::new(ToolSpec::new("f", "", schema.clone()))];
        let with_tool = self.body(&request).await;
        request.tools.clear();
        request.output = Some(Arc::new(OutputSchema::new("a", schema.clone())));
        let with_output = self.body(&request).await;
        let (parameters, format) = match self.target {
            Target::OpenAi => ("/tools/0/parameters", "/text/format"),
            Target::Anthropic => ("/tools/0/input_schema", "/output_config/format"),
            _ => (
                "/tools/0/function/parameters",
                "/response_format/json_schema",
            ),
        };
        let parameters = with_tool.pointer(parameters).unwrap().clone();
        let format = with_output.pointer(format);
        let output = format.map(|it| (it["schema"].clone(), it["strict"] != false));
        let mut checked = rules::parameters(&parameters, self.target);
        if let Some((output, is_strict)) = &output {
            checked = checked.and(rules::output(output, *is_strict, self.target));
        }
        assert_eq!(checked, Ok(()), "{:?} for {schema}", self.target);
        Sent { parameters, output }
    }
}

/// An optional parameter is offered without `null`, since leaving it out says the same.
pub(super) fn has_null_field(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|it| it.is_null() || has_null_field(it)),
        Value::Array(items) => items.iter().any(has_null_field),
        _ => false,
    }
}

#[tokio::test]
async fn any_schema_goes_out_acceptable_and_with_its_meaning() {
    let seeds = std::env::var("FOUNDRY_SCHEMA_SEEDS").map_or(25, |count| count.parse().unwrap());
    let (mut accepted, mut refused, mut strict) = (0, 0, 0);
    for (target, first) in TARGETS.into_iter().zip((0..).step_by(seeds)) {
        let sender = Sender::new(target, seeds).await;
        for seed in (first..).take(seeds) {
            let (case, mut rng) = (case(seed), Rng::with_seed(seed));
            let (meant, sent) = (&case.meant, sender.send(&case.written).await);
            let (is_meant, parameters) = (validator(meant), validator(&sent.parameters));
            let output = sent
                .output
                .as_ref()
                .map(|(schema, is_strict)| (schema, *is_strict, validator(schema)));
            let is_exact = !case.is_inexact && target != Target::Gemini;
            for _ in 0..20 {
                let value = sample(&mut rng, meant, meant, 8);
                let fits = is_meant(&value);
                *(if fits { &mut accepted } else { &mut refused }) += 1;
                let arguments = match meant["type"] == "array" {
                    true => json!({ "value": value }),
                    false => value.clone(),
                };
                let context = || format!("seed {seed}, {target:?}: {value}\n{meant}");
                if (fits || is_exact) && !has_null_field(&value) {
                    assert_eq!(
                        parameters(&arguments),
                        fits,
                        "{}\n{}",
                        context(),
                        sent.parameters
                    );
                }
                match &output {
                    Some((schema, false, accepts)) if fits || is_exact => {
                        assert_eq!(accepts(&value), fits, "{}\n{schema}", context());
                    }
                    // Strict mode says less, so what counts is that all it allows is right.
                    Some((schema, true, accepts)) if is_exact && !case.is_inexact_if_strict => {
                        let written = sample(&mut rng, schema, schema, 8);
                        strict += usize::from(accepts(&written));
                        assert!(
                            !accepts(&written) || is_meant(&written),
                            "{written}\n{schema}\n{}",
                            context()
                        );
                    }
                    _ => {}
                }
            }
        }
    }
    assert!(
        accepted > 500 && refused > 200 && strict > 20,
        "{accepted} {refused} {strict}"
    );
}
