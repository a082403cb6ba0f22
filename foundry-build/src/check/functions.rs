//! What a model needs to know about a function, and names that collide within one.

use super::names::is_blank;
use super::{Checker, collisions};
use crate::model::{Function, FunctionKind, Name};
use crate::rules::Code;

impl Checker<'_> {
    pub(super) fn functions(&mut self) {
        let functions = &self.model.functions;
        functions
            .iter()
            .for_each(|function| self.function(function));
        // Free agent functions only collide in an agent that has both.
        let siblings = functions
            .iter()
            .filter(|f| !is_blank(&f.name))
            .filter_map(|function| {
                let owner = match function.kind {
                    FunctionKind::Agent => Ok(function.owner?),
                    FunctionKind::Kernel => Err(&function.plugin),
                };
                Some(((owner, &function.name.text), function))
            });
        for (first, again) in collisions(siblings) {
            self.taken(
                &format!("two functions of `{}`", again.plugin),
                &first.name,
                &again.name,
            );
        }
    }

    fn function(&mut self, function: &Function) {
        let (ident, allowed) = (&function.ident.text, &function.allowed);
        if function.description.trim().is_empty() {
            let help = "add a doc comment that tells the model when to call it";
            let message = format!("`{ident}` has no description");
            self.lint(
                Code::UndescribedFunction,
                allowed,
                &function.ident.place,
                message,
                help,
            );
        }
        for parameter in function.parameters() {
            let Name { text: name, place } = &parameter.name;
            if parameter.description.trim().is_empty() {
                let message = format!("parameter `{name}` of `{ident}` has no description");
                self.lint(
                    Code::UndescribedParameter,
                    allowed,
                    place,
                    message,
                    "put a doc comment on the parameter",
                );
            }
            if parameter.is_string && carries_json(name, &parameter.description) {
                let message = format!("parameter `{name}` of `{ident}` carries JSON in a string");
                let help = "take a struct or a `Vec` instead, so that the model gets its schema";
                self.lint(Code::JsonInString, allowed, place, message, help);
            }
        }
        let names = function.parameters().map(|parameter| &parameter.name);
        let names = names.filter(|name| !is_blank(name) && name.text != "_");
        for (first, again) in collisions(names.map(|name| (&name.text, name))) {
            self.taken(&format!("two parameters of `{ident}`"), first, again);
        }
    }

    fn taken(&mut self, who: &str, first: &Name, again: &Name) {
        let message = format!(
            "{who} publish the name `{}`; the first is at {}",
            again.text, first.place
        );
        self.error(
            Code::DuplicateFunctionName,
            &again.place,
            message,
            "give one of them another `name`",
        );
    }
}

fn carries_json(name: &str, description: &str) -> bool {
    let description = description.to_ascii_lowercase();
    name.to_ascii_lowercase().ends_with("_json")
        || description.split("json").skip(1).any(|after| {
            let noun = after.trim_start();
            noun.len() < after.len() && (noun.starts_with("object") || noun.starts_with("array"))
        })
}
