//! Puts the built-in termination conditions into words.

use super::Resolver;
use super::names::Namespace;
use crate::scan::tree::ModuleId;
use syn::Expr;

/// The one argument of a call, if it is a string literal.
fn literal<'e>(mut arguments: impl Iterator<Item = &'e Expr>) -> Option<String> {
    match (arguments.next()?, arguments.next()) {
        (
            Expr::Lit(syn::ExprLit {
                lit: syn::Lit::Str(text),
                ..
            }),
            None,
        ) => Some(text.value()),
        _ => None,
    }
}

impl Resolver<'_, '_> {
    pub(super) fn meaning(&mut self, module: ModuleId, expression: &str) -> Option<String> {
        if !expression.contains("TerminationCondition::new") {
            return None;
        }
        let (call, speaker) = match syn::parse_str(expression).ok()? {
            Expr::MethodCall(call) if call.method == "for_agent" => (
                *call.receiver,
                format!(" by {}", literal(call.args.iter())?),
            ),
            other => (other, String::new()),
        };
        let Expr::Call(call) = call else { return None };
        let Expr::Path(function) = &*call.func else {
            return None;
        };
        let segments = function
            .path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        let segments: Vec<_> = segments.collect();
        let (_, ty) = segments.split_last().filter(|(name, _)| *name == "new")?;
        let is_absolute = function.path.leading_colon.is_some();
        let ty = self
            .names
            .segments(module, is_absolute, ty, Namespace::Type);
        let what = match ty.outside_name()? {
            "KeywordTerminationCondition" => "the word",
            "RegexTerminationCondition" => "a match of",
            "ToolCallTerminationCondition" => "a call of",
            _ => return None,
        };
        Some(format!("{what} “{}”{speaker}", literal(call.args.iter())?))
    }
}
