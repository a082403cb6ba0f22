//! Finds the built-in termination conditions in an attribute's expression.

use super::Resolver;
use super::constants;
use super::names::{Definition, Namespace};
use crate::model::{BuiltIn, Trigger};
use syn::Expr;
use syn::visit::{self, Visit};

/// A built-in condition, and whether the scan could read all of its arguments.
type Found = (BuiltIn, bool);

struct Search<'r, 't, 'a> {
    resolver: &'r mut Resolver<'t, 'a>,
    scope: &'r Definition,
    found: Vec<BuiltIn>,
}

impl Visit<'_> for Search<'_, '_, '_> {
    fn visit_expr(&mut self, expression: &Expr) {
        match self.resolver.built_in(self.scope, expression) {
            Some((condition, _)) => self.found.push(condition),
            None => visit::visit_expr(self, expression),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        for argument in constants::arguments(call).iter().flatten() {
            self.visit_expr(argument);
        }
    }
}

impl Resolver<'_, '_> {
    /// The built-in conditions anywhere in `expression`. If it is just one, also that in words.
    pub(super) fn built_ins(
        &mut self,
        scope: &Definition,
        expression: &str,
    ) -> (Vec<BuiltIn>, Option<String>) {
        let Ok(expression) = syn::parse_str(expression) else {
            return (Vec::new(), None);
        };
        if let Some((condition, is_whole)) = self.built_in(scope, &expression) {
            let meaning = condition.in_words().filter(|_| is_whole);
            return (vec![condition], meaning);
        }
        let mut search = Search {
            resolver: self,
            scope,
            found: Vec::new(),
        };
        search.visit_expr(&expression);
        (search.found, None)
    }

    fn built_in(&mut self, scope: &Definition, expression: &Expr) -> Option<Found> {
        let call = match expression {
            Expr::Call(call) => return self.constructed(scope, call),
            Expr::MethodCall(call) => call,
            _ => return None,
        };
        let naming = match (call.method.to_string().as_str(), call.args.first()) {
            ("unwrap" | "expect", _) => return self.built_in(scope, &call.receiver),
            ("for_agent", _) => call,
            // A pattern's constructor gives a `Result`, so its agent is named inside a `map`.
            ("map", Some(Expr::Closure(closure))) => match &*closure.body {
                Expr::MethodCall(inner) if inner.method == "for_agent" => inner,
                _ => return None,
            },
            _ => return None,
        };
        let (mut condition, is_whole) = self.built_in(scope, &call.receiver)?;
        condition.speaker = self.constant(scope, naming.args.first()?);
        let is_whole = is_whole && condition.speaker.is_some();
        Some((condition, is_whole))
    }

    fn constructed(&mut self, scope: &Definition, call: &syn::ExprCall) -> Option<Found> {
        let Expr::Path(syn::ExprPath { path, .. }) = &*call.func else {
            return None;
        };
        let segments = path.segments.iter().map(|part| part.ident.to_string());
        let segments: Vec<_> = segments.collect();
        let (constructor, ty) = segments.split_last()?;
        let is_absolute = path.leading_colon.is_some();
        let ty = self
            .names
            .segments(scope.module, is_absolute, ty, Namespace::Type);
        let trigger = match (self.names.unalias(ty).outside_name()?, constructor.as_str()) {
            ("KeywordTerminationCondition", "new") => Trigger::Keyword,
            ("KeywordTerminationCondition", "verdict") => Trigger::Verdict,
            ("RegexTerminationCondition", "new") => Trigger::Pattern,
            ("ToolCallTerminationCondition", "new") => Trigger::ToolCall,
            _ => return None,
        };
        let subject = self.constant(scope, call.args.first()?);
        let is_whole = subject.is_some();
        Some((
            BuiltIn {
                trigger,
                subject,
                speaker: None,
            },
            is_whole,
        ))
    }
}
