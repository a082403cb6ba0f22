//! What every marker does: keep the item, show the findings on it, add its hidden items.

use crate::arguments::Arguments;
use crate::helpers::Helpers;
use crate::item::{Item, without_parameter_attributes};
use crate::scan::{Kind, Scan};
use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::quote_spanned;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Names nothing that has to be compiled.
    Plain,
    Function,
    Agent,
    Step,
    Workflow,
    /// A place in a sequence or a graph, with the name of its hidden item.
    Member(&'static str),
    Handoff,
    Edge,
    Reducer,
    /// A termination condition, with the name of its hidden item.
    Stop(&'static str),
}

pub(crate) fn expand(
    role: Role,
    arguments: proc_macro::TokenStream,
    tokens: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let (arguments, tokens) = (TokenStream::from(arguments), TokenStream::from(tokens));
    let scan = Scan::load();
    let item = Item::read(tokens.clone());
    if let Some(item) = item.as_ref().filter(|_| !scan.has_run) {
        crate::unmarked::warn_of_no_build_script(&item.name);
    }
    let mut errors = TokenStream::new();
    let mut is_faulty = false;
    if scan.has_errors {
        is_faulty = show_findings(&scan, arguments.clone(), &mut errors);
        show_findings(&scan, tokens.clone(), &mut errors);
    }
    let is_name_faulty = item
        .as_ref()
        .is_some_and(|item| !scan.at(item.name.span(), Kind::Error).is_empty());
    if let Some(item) = item
        .as_ref()
        .filter(|item| !is_name_faulty && scan.has_missed(&item.name))
    {
        let message = format!(
            "FDRYRS004: the build script cannot see `{}`, so it would be left out of the registry\n\
             help: declare it directly in a module, outside any macro, function or `include!`; \
             if it depends on a `cfg` that build.rs sets, pass that to `Config::cfg`",
            item.name,
        );
        // Of several markers on one item, the first speaks.
        if scan.claim_missed(&item.name) {
            errors.extend(error(item.name.span(), &message));
        }
    }
    let mut output = if matches!(role, Role::Function) {
        without_parameter_attributes(tokens)
    } else {
        tokens
    };
    if let Some(item) = item.filter(|item| item.is_plain_struct) {
        let arguments = Arguments::read(arguments);
        let runtime = scan.runtime().parse().unwrap_or_default();
        let helpers = Helpers {
            scan: &scan,
            runtime,
            name: &item.name,
            arguments: &arguments,
        };
        if matches!(role, Role::Agent | Role::Step | Role::Workflow) {
            output.extend(helpers.typed_node(item.is_private));
        }
        output.extend(helpers.emit(role, is_faulty || is_name_faulty));
    }
    errors.extend(output);
    errors.into()
}

/// Adds an error for each finding on one of `tokens`, and tells whether there is any.
fn show_findings(scan: &Scan, tokens: TokenStream, errors: &mut TokenStream) -> bool {
    let mut found = false;
    for token in tokens {
        for record in scan.at(token.span(), Kind::Error) {
            found = true;
            if record.claim() {
                errors.extend(error(token.span(), &record.text));
            }
        }
        if let TokenTree::Group(group) = token {
            found |= show_findings(scan, group.stream(), errors);
        }
    }
    found
}

pub(crate) fn error(span: Span, message: &str) -> TokenStream {
    let mut message = Literal::string(message);
    message.set_span(span);
    quote_spanned!(span=> ::core::compile_error! { #message })
}
