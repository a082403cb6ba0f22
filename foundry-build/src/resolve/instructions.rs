//! An agent's `instructions`, which are a constant and are sent as they are.

use super::Resolver;
use super::arguments::Arguments;
use super::names::{Definition, Namespace};
use crate::finding::Finding;
use crate::model::{Instructions, Name};
use crate::rules::Code;
use crate::scan::outline::Value;
use syn::Expr;

const AT_RUN_TIME: &str = "for text that is made at run time, add `extra_instructions = method`, \
                           with `fn method() -> String` in the agent's `impl`";

impl Resolver<'_, '_> {
    pub(super) fn instructions(
        &mut self,
        agent: &Definition,
        arguments: &mut Arguments<'_>,
    ) -> Option<Instructions> {
        let argument = arguments.keyed("instructions")?;
        let expression = match &argument.value {
            Value::Text(text) => {
                let literal = arguments.name(text, argument.at);
                self.check_placeholders(agent, &literal);
                return Some(Instructions::Literal(literal));
            }
            Value::Path(_) | Value::Code(_) => syn::parse_str(&argument.value.to_string()).ok(),
            _ => {
                let message = "`instructions` must be a constant `&str`".to_owned();
                let help = "write a string, a `const`, `include_str!(…)` or `concat!(…)`";
                arguments.refuse(argument.at, message, help);
                None
            }
        };
        if let Some(expression) = expression {
            if let Some(maker) = self.run_time_call(agent, &expression) {
                let message = format!(
                    "`instructions` must be a constant `&str`, and `{maker}` runs too late for that"
                );
                arguments.refuse(argument.at, message, AT_RUN_TIME);
            } else if let Some(text) = self.constant(agent, &expression) {
                self.check_placeholders(agent, &arguments.name(&text, argument.at));
            }
        }
        Some(Instructions::Expression)
    }

    /// The call in `expression` that surely makes a `String`. Any other may be a `const fn`.
    fn run_time_call(&mut self, scope: &Definition, expression: &Expr) -> Option<String> {
        let words = |path: &syn::Path| -> Vec<_> {
            path.segments
                .iter()
                .map(|part| part.ident.to_string())
                .collect()
        };
        match expression {
            Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. })
            | Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Try(syn::ExprTry { expr, .. }) => self.run_time_call(scope, expr),
            Expr::Binary(sum) => self.run_time_call(scope, &sum.left),
            Expr::Macro(call) => {
                // Another crate's constant formatter may be imported under this name.
                let path = words(&call.mac.path);
                let found = self
                    .names
                    .segments(scope.module, false, &path, Namespace::Macro);
                let is_std = matches!(&path[..], [_]) || ["std", "alloc"].contains(&&*path[0]);
                (is_std && found.outside_name() == Some("format")).then(|| "format!".to_owned())
            }
            Expr::MethodCall(call) => {
                let method = call.method.to_string();
                let allocates =
                    ["into", "join", "replace", "to_owned", "to_string"].contains(&&*method);
                let is_on_text = matches!(*call.receiver, Expr::Array(_))
                    || self.constant(scope, &call.receiver).is_some();
                let inner = self.run_time_call(scope, &call.receiver);
                inner.or((allocates && is_on_text).then_some(method))
            }
            Expr::Call(call) => {
                let Expr::Path(function) = &*call.func else {
                    return None;
                };
                let path = words(&function.path).join("::");
                let path = path.trim_start_matches("std::");
                ["String::from", "env::var", "fs::read_to_string"]
                    .contains(&path)
                    .then(|| path.to_owned())
            }
            _ => None,
        }
    }

    fn check_placeholders(&mut self, agent: &Definition, instructions: &Name) {
        let Some(found) = placeholder(&instructions.text) else {
            return;
        };
        let ty = &self.out.model.types[self.type_ids[&agent.key()]];
        let message = format!(
            "nothing fills in `{found}`: the instructions of `{}` are sent as they are",
            ty.ident.text
        );
        let help =
            format!("{AT_RUN_TIME}; if the model is to see the braces, put them in backticks");
        let finding = Finding::new(Code::Placeholder, &instructions.place, message);
        let finding = finding.help(help).unless(&ty.allowed);
        self.report(finding);
    }
}

/// The first `{name}` that reads as an argument of `format!`. Braces in code, in quotes, in a path,
/// in LaTeX or in another template language are meant for the model.
fn placeholder(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let (mut in_code, mut in_quotes) = (false, false);
    let mut at = 0;
    while at < bytes.len() {
        match bytes[at] {
            // A fence has an odd number of backticks too.
            b'`' => in_code = !in_code,
            b'"' => in_quotes = !in_quotes,
            b'\n' => in_quotes = false,
            b'{' if !in_code && !in_quotes => {
                let is_attached = text[..at]
                    .ends_with(|c: char| c.is_ascii_alphanumeric() || "{}/\\$^_".contains(c));
                let rest = &text[at + 1..];
                let after =
                    rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
                let is_name =
                    after.len() < rest.len() && !rest.starts_with(|c: char| c.is_ascii_digit());
                let after = after.strip_prefix(":?").unwrap_or(after);
                if is_name && !is_attached && after.starts_with('}') {
                    return Some(&text[at..=text.len() - after.len()]);
                }
            }
            _ => {}
        }
        at += 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::placeholder;

    #[test]
    fn only_an_argument_of_format_is_a_placeholder() {
        for (text, found) in [
            ("Today is {date}.", "{date}"),
            ("{user_name} asks", "{user_name}"),
            ("今日は{date}です", "{date}"),
            ("Say \"hi\" to `x` ({user:?})", "{user:?}"),
            ("A 5\" nail.\nFor {user}", "{user}"),
        ] {
            assert_eq!(placeholder(text), Some(found));
        }
        for text in [
            r#"Reply {"a": {"b": 1}}, {a: 1}, {a, b} or {}."#,
            "{{$city}}, {{date}}, {{ date }} and ${HOME}",
            "Call /orders/{id}, and write `{name}` or \"Dear {name}\".",
            "```\nprint(f'{x}')\n```",
            r"\frac{a}{b}, \boxed{answer}, x^{n} and [a-z]{3}",
            "{",
        ] {
            assert_eq!(placeholder(text), None, "{text}");
        }
    }
}
