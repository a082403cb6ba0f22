//! What an agent function says about approval and trust.

use super::arguments::Arguments;
use crate::model::{Approval, Function};
use crate::scan::outline::Value;
use crate::suggest;

pub(super) fn read(function: &mut Function, arguments: &mut Arguments<'_>) {
    function.approval = approval(arguments);
    function.is_untrusted = arguments.flag("untrusted").is_some();
    let harmless = arguments.flag("harmless");
    function.is_harmless = harmless.is_some();
    if let (Some(place), Approval::IfUntrusted) = (harmless, function.approval) {
        let message = "a `harmless` function is never held for untrusted text".to_owned();
        arguments.refuse(
            place.at,
            message,
            "remove `harmless`, or `requires_approval = if_untrusted`",
        );
    }
    let mut editable = Vec::new();
    for path in arguments.paths("editable").unwrap_or_default() {
        let written = path.segments.join("::");
        let found = function.parameters().find(|own| own.ident == written);
        match found.or_else(|| function.parameters().find(|own| own.name.text == written)) {
            Some(parameter) => editable.push(parameter.name.text.clone()),
            None => {
                let names = function.parameters().map(|own| own.ident.as_str());
                let help = suggest::nearest_or(
                    &written,
                    names,
                    "name a parameter that the model supplies",
                );
                let message = format!("`{}` has no parameter `{written}`", function.ident.text);
                arguments.refuse(path.at, message, help);
            }
        }
    }
    function.editable = editable;
}

fn approval(arguments: &mut Arguments<'_>) -> Approval {
    const KEY: &str = "requires_approval";
    if !arguments.has(KEY) {
        return arguments
            .flag(KEY)
            .map_or(Approval::Never, |_| Approval::Always);
    }
    match arguments
        .keyed(KEY)
        .map(|argument| (argument.at, &argument.value))
    {
        None | Some((_, Value::Bool(false))) => Approval::Never,
        Some((_, Value::Bool(true))) => Approval::Always,
        Some((_, Value::Path(path))) if path.as_word() == Some("if_untrusted") => {
            Approval::IfUntrusted
        }
        Some((at, _)) => {
            let message = format!("`{KEY}` must be `true`, `false` or `if_untrusted`");
            arguments.refuse(
                at,
                message,
                format!("write `{KEY}` alone to ask every time"),
            );
            // Keeps FDRYRS017 from following.
            Approval::Always
        }
    }
}
