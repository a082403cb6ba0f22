//! Takes a marker's arguments apart, and reports what is malformed.

use crate::finding::{Finding, Place};
use crate::marker::Marker;
use crate::model::{Keyword, Name};
use crate::position::Position;
use crate::rules::Code;
use crate::scan::outline::{Argument, ItemPath, Mark, Value};
use crate::suggest;
use std::ops::RangeInclusive;
use std::str::FromStr;

pub(super) struct Arguments<'m> {
    marker: Marker,
    mark: &'m Mark,
    /// The name of the item, for findings that have no argument to stand on.
    item: Place,
    left: Vec<&'m Argument>,
    /// The keys and flags that have been asked for.
    known: Vec<&'static str>,
    findings: Vec<Finding>,
}

impl<'m> Arguments<'m> {
    pub(super) fn new(marker: Marker, mark: &'m Mark, item: Place) -> Self {
        let left = mark.arguments.iter().collect();
        Self {
            marker,
            mark,
            item,
            left,
            known: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub(super) fn place(&self, at: Position) -> Place {
        Place {
            file: self.item.file.clone(),
            at,
        }
    }

    pub(super) fn name(&self, text: &str, at: Position) -> Name {
        Name {
            text: text.to_owned(),
            place: self.place(at),
        }
    }

    pub(super) fn refuse(&mut self, at: Position, message: String, help: impl Into<String>) {
        self.findings
            .push(Finding::new(Code::Malformed, &self.place(at), message).help(help));
    }

    fn show_example(&mut self, at: Position, message: String) {
        self.refuse(
            at,
            message,
            format!("for example, `{}`", self.marker.example()),
        );
    }

    /// Reports a missing argument, unless it may only be hidden behind a syntax error.
    fn lacks(&mut self, what: &str) {
        if self.mark.malformed.is_none() && self.findings.is_empty() {
            let at = self.mark.arguments.first().map_or(self.item.at, |first| {
                first.key.as_ref().map_or(first.at, |key| key.0)
            });
            self.show_example(at, format!("`#[{}]` needs {what}", self.marker.name()));
        }
    }

    /// The next argument without a key.
    pub(super) fn positional(&mut self, what: &str) -> Option<&'m Argument> {
        let index = self.left.iter().position(|argument| argument.key.is_none());
        if index.is_none() {
            self.lacks(what);
        }
        index.map(|index| self.left.remove(index))
    }

    pub(super) fn rest(&mut self) -> Vec<&'m Argument> {
        self.left
            .extract_if(.., |argument| argument.key.is_none())
            .collect()
    }

    /// The leading string, such as a graph's name.
    pub(super) fn subject(&mut self, what: &str) -> Option<Name> {
        let argument = self.positional(what)?;
        self.as_text(argument, what)
    }

    pub(super) fn target(&mut self) -> Option<&'m ItemPath> {
        let argument = self.positional("a target")?;
        self.as_path(argument, "the target")
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.place_of_key(key).is_some()
    }

    pub(super) fn place_of_key(&self, key: &str) -> Option<Place> {
        let mut keys = self
            .left
            .iter()
            .filter_map(|argument| argument.key.as_ref());
        keys.find(|(_, own)| own == key)
            .map(|(at, _)| self.place(*at))
    }

    pub(super) fn keyed(&mut self, key: &'static str) -> Option<&'m Argument> {
        self.known.push(key);
        let has_key = |argument: &&Argument| matches!(&argument.key, Some((_, own)) if own == key);
        self.left
            .iter()
            .position(has_key)
            .map(|index| self.left.remove(index))
    }

    fn as_text(&mut self, argument: &Argument, what: &str) -> Option<Name> {
        match &argument.value {
            Value::Text(text) => return Some(self.name(text, argument.at)),
            Value::Path(path) => self.refuse(
                argument.at,
                format!("{what} must be a string literal"),
                format!(
                    "write it in quotes, as in `\"{}\"`: constants are not evaluated here",
                    path.last()
                ),
            ),
            _ => self.show_example(argument.at, format!("{what} must be a string literal")),
        }
        None
    }

    fn as_path(&mut self, argument: &'m Argument, what: &str) -> Option<&'m ItemPath> {
        let message = format!("{what} must be a path");
        match &argument.value {
            Value::Path(path) => return Some(path),
            Value::Text(text) => self.refuse(
                argument.at,
                message,
                format!("write `{text}` without quotes"),
            ),
            _ => self.show_example(argument.at, message),
        }
        None
    }

    pub(super) fn text(&mut self, key: &'static str) -> Option<Name> {
        let argument = self.keyed(key)?;
        self.as_text(argument, &format!("`{key}`"))
    }

    /// A method of the declaring type, written `name`, `Self::name` or `Type::name`.
    pub(super) fn method(&mut self, key: &'static str, owner: &str) -> Option<Name> {
        let argument = self.keyed(key)?;
        let path = self.as_path(argument, &format!("`{key}`"))?;
        match &path.segments[..] {
            [name] => return Some(self.name(name, argument.at)),
            [ty, name] if ty == "Self" || ty == owner => return Some(self.name(name, argument.at)),
            _ => self.refuse(
                argument.at,
                format!("`{key}` must name an associated function of `{owner}`"),
                format!(
                    "put the function in `impl {owner}`, and write `{key} = {}`",
                    path.last()
                ),
            ),
        }
        None
    }

    fn list(&mut self, key: &'static str) -> Option<&'m [Argument]> {
        let argument = self.keyed(key)?;
        if let Value::List(list) = &argument.value {
            return Some(list);
        }
        self.refuse(
            argument.at,
            format!("`{key}` must be a list"),
            format!("write `{key} = […]`"),
        );
        Some(&[])
    }

    pub(super) fn texts(&mut self, key: &'static str) -> Option<Vec<Name>> {
        let what = format!("an entry of `{key}`");
        Some(
            self.list(key)?
                .iter()
                .filter_map(|entry| self.as_text(entry, &what))
                .collect(),
        )
    }

    pub(super) fn paths(&mut self, key: &'static str) -> Option<Vec<&'m ItemPath>> {
        let what = format!("an entry of `{key}`");
        Some(
            self.list(key)?
                .iter()
                .filter_map(|entry| self.as_path(entry, &what))
                .collect(),
        )
    }

    pub(super) fn number<T>(
        &mut self,
        key: &'static str,
        range: RangeInclusive<T>,
        what: &str,
    ) -> Option<(T, Place)>
    where
        T: FromStr + PartialOrd,
    {
        let argument = self.keyed(key)?;
        if let Value::Number(digits) = &argument.value
            && let Some(number) = digits.parse().ok().filter(|number| range.contains(number))
        {
            return Some((number, self.place(argument.at)));
        }
        self.refuse(
            argument.at,
            format!("`{key}` must be {what}"),
            "write it as a literal, without quotes",
        );
        None
    }

    /// A bound. One of 0 is left for the checks, which know what it bounds.
    pub(super) fn bound(&mut self, key: &'static str) -> Option<(u32, Place)> {
        self.number(key, 0..=u32::MAX, "a whole number from 1 up")
    }

    pub(super) fn order(&mut self, is_required: bool) -> Option<(i64, Place)> {
        let order = self.number("order", i64::MIN..=i64::MAX, "a whole number");
        // A misspelt key is reported as that.
        if order.is_none() && is_required && self.left.is_empty() {
            self.lacks("an `order`");
        }
        order
    }

    pub(super) fn keyword<K: Keyword>(&mut self, key: &'static str) -> Option<K> {
        let argument = self.keyed(key)?;
        let written = self
            .as_path(argument, &format!("`{key}`"))?
            .segments
            .join("::");
        let found = K::ALL
            .iter()
            .copied()
            .find(|keyword| keyword.word() == written);
        if found.is_none() {
            let words: Vec<_> = K::ALL.iter().map(|keyword| keyword.word()).collect();
            let help = suggest::nearest_or(&written, words.clone(), one_of(&words));
            self.refuse(
                argument.at,
                format!("`{written}` is not a kind of `{key}`"),
                help,
            );
        }
        found
    }

    /// `key`, `key = true` or `key = false`.
    pub(super) fn switch(&mut self, key: &'static str) -> Option<(bool, Place)> {
        if let Some(argument) = self.keyed(key) {
            if let Value::Bool(value) = argument.value {
                return Some((value, self.place(argument.at)));
            }
            self.refuse(
                argument.at,
                format!("`{key}` must be `true` or `false`"),
                format!("write `{key} = true`"),
            );
            return None;
        }
        let index = self
            .left
            .iter()
            .position(|argument| word(argument) == Some(key))?;
        let at = self.left.remove(index).at;
        Some((true, self.place(at)))
    }

    pub(super) fn flag(&mut self, key: &'static str) -> Option<Place> {
        self.switch(key)
            .and_then(|(is_set, place)| is_set.then_some(place))
    }

    /// Reports whatever nobody asked for, and gives all findings.
    pub(super) fn finish(mut self) -> Vec<Finding> {
        let marker = self.marker.name();
        for argument in std::mem::take(&mut self.left) {
            let key = argument.key.as_ref().map(|(at, key)| (*at, key.as_str()));
            match key.or_else(|| Some((argument.at, word(argument)?))) {
                Some((at, name)) if self.known.contains(&name) => {
                    let is_named = |other: &&Argument| {
                        other.key.as_ref().map(|key| &*key.1).or(word(other)) == Some(name)
                    };
                    if self.mark.arguments.iter().filter(is_named).count() > 1 {
                        self.refuse(at, format!("`{name}` is given twice"), "remove one");
                    } else {
                        self.refuse(
                            at,
                            format!("`{name}` needs a value"),
                            format!("write `{name} = …`"),
                        );
                    }
                }
                Some((at, name)) if !self.known.is_empty() => {
                    let help = suggest::nearest_or(name, self.known.clone(), one_of(&self.known));
                    self.refuse(at, format!("`#[{marker}]` has no argument `{name}`"), help);
                }
                other => {
                    let at = other.map_or(argument.at, |(at, _)| at);
                    self.show_example(at, format!("unexpected argument in `#[{marker}]`"));
                }
            }
        }
        if let Some((at, cause)) = &self.mark.malformed {
            self.show_example(
                *at,
                format!("cannot read the arguments of `#[{marker}]`: {cause}"),
            );
        }
        self.findings
    }
}

/// The argument as a bare word.
pub(super) fn word(argument: &Argument) -> Option<&str> {
    match (&argument.key, &argument.value) {
        (None, Value::Path(path)) => path.as_word(),
        _ => None,
    }
}

fn one_of(words: &[&str]) -> String {
    format!("use one of `{}`", words.join("`, `"))
}
