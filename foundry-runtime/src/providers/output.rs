//! The ways of asking for a structured reply.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::codec::{Call, Format, Function, SchemaSupport};
use super::json::Lenient;
use super::schema;
use crate::chat::{ChatResponse, FinishReason, OutputSchema, ToolChoice};
use crate::message::Part;

/// How a client asks for a reply that follows a schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputMode {
    /// Through the protocol's own field, in strict mode where the schema allows. A schema that the
    /// provider would refuse goes into the instructions.
    #[default]
    Native,
    /// As the arguments of an extra tool, for servers that lack that field or cannot combine it
    /// with tools. The caller still gets text, in one piece.
    Tool,
    /// In the instructions alone, so that nothing enforces the schema.
    Instructions,
}

/// The tool whose arguments stand for the reply in [`OutputMode::Tool`].
pub(crate) struct AnswerTool {
    name: String,
    /// Arguments are always an object, so any other value is the argument `value`.
    wraps_value: bool,
}

/// Makes `call` ask for `output`.
pub(crate) fn ask_for<'a>(
    output: &'a OutputSchema,
    mode: OutputMode,
    support: SchemaSupport,
    call: &mut Call<'a>,
) -> Option<AnswerTool> {
    match mode {
        OutputMode::Tool => return Some(AnswerTool::add(output, call)),
        OutputMode::Native => call.format = native(output, support),
        OutputMode::Instructions => {}
    }
    if call.format.is_none() {
        instruct(call, &schema::instruction(&output.schema));
    }
    None
}

fn native(output: &OutputSchema, support: SchemaSupport) -> Option<Format<'_>> {
    let OutputSchema { name, schema } = output;
    let strict = |enforces_limits| {
        let schema = Cow::Owned(schema::strict(schema, enforces_limits)?);
        Some(Format {
            name,
            schema,
            strict: true,
        })
    };
    #[cfg(feature = "openai")]
    let loose = || {
        Some(Format {
            name,
            schema: Cow::Borrowed(schema),
            strict: false,
        })
    };
    match support {
        #[cfg(feature = "openai")]
        SchemaSupport::Any => strict(true).or_else(loose),
        #[cfg(feature = "openai")]
        SchemaSupport::Objects if schema["type"] != "object" => None,
        #[cfg(feature = "openai")]
        SchemaSupport::Objects => strict(false).or_else(loose),
        #[cfg(feature = "anthropic")]
        SchemaSupport::Strict => strict(false),
    }
}

fn instruct(call: &mut Call<'_>, instruction: &str) {
    let instructions = call.instructions.to_mut();
    if !instructions.is_empty() {
        instructions.push_str("\n\n");
    }
    instructions.push_str(instruction);
}

impl AnswerTool {
    fn add<'a>(output: &'a OutputSchema, call: &mut Call<'a>) -> Self {
        let mut name = String::from("final_answer");
        while call.tools.iter().any(|tool| tool.name == name) {
            name.push('_');
        }
        let wraps_value = output.schema["type"] != "object";
        let parameters = if wraps_value {
            let mut value = output.schema.clone();
            let definitions = value
                .as_object_mut()
                .and_then(|value| value.remove("$defs"));
            let mut wrapper =
                json!({"type": "object", "properties": {"value": value}, "required": ["value"]});
            if let Some(definitions) = definitions {
                wrapper["$defs"] = definitions;
            }
            Cow::Owned(schema::portable(&wrapper).into_owned())
        } else {
            schema::portable(&output.schema)
        };
        let description = "Gives the final answer.";
        call.tools.push(Function {
            name: name.clone().into(),
            description,
            parameters,
        });
        match call.tool_choice {
            ToolChoice::Auto => call.tool_choice = ToolChoice::Required,
            ToolChoice::None => call.tool_choice = ToolChoice::Named(name.clone()),
            ToolChoice::Required | ToolChoice::Named(_) => {}
        }
        instruct(call, &format!("Give your final answer by calling {name}."));
        Self { name, wraps_value }
    }

    /// Turns the call of this tool into the reply's text. Beside other calls it came too early.
    pub(crate) fn extract(&self, response: &mut ChatResponse) {
        let message = &mut response.message;
        let answer = message
            .tool_calls()
            .find(|call| call.name == self.name)
            .cloned();
        message
            .parts
            .retain(|part| !matches!(part, Part::ToolCall(call) if call.name == self.name));
        let Some(answer) = answer.filter(|_| message.tool_calls().next().is_none()) else {
            return;
        };
        let text = match serde_json::from_str::<Value>(&answer.arguments) {
            Ok(mut arguments) if self.wraps_value => arguments.take_field("value").to_string(),
            _ => answer.arguments,
        };
        message.parts.retain(|part| !matches!(part, Part::Text(_)));
        message.parts.push(Part::Text(text));
        if !answer.truncated {
            response.finish_reason = FinishReason::Stop;
        }
    }
}
