//! Conditional compilation.

use crate::codec::variants;
use std::collections::BTreeSet;
use syn::Token;
use syn::ext::IdentExt as _;
use syn::parse::ParseStream;

variants! {
    #[derive(Clone)]
    enum Cfg {
        /// `name` or `name = "value"`.
        0 => Set(option: (String, Option<String>)),
        1 => All(of: Vec<Cfg>),
        2 => Any(of: Vec<Cfg>),
        3 => Not(of: Vec<Cfg>),
    }
}

impl Cfg {
    pub(crate) fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let name = input.call(syn::Ident::parse_any)?.unraw().to_string();
        if input.peek(syn::token::Paren) {
            let inside;
            syn::parenthesized!(inside in input);
            let list = Self::parse_list(&inside)?;
            return Ok(match name.as_str() {
                "all" => Self::All(list),
                "any" => Self::Any(list),
                "not" => Self::Not(list),
                _ => return Err(input.error("unknown predicate")),
            });
        }
        if input.parse::<Option<Token![=]>>()?.is_some() {
            return Ok(Self::Set((
                name,
                Some(input.parse::<syn::LitStr>()?.value()),
            )));
        }
        Ok(if name == "true" {
            Self::All(Vec::new())
        } else {
            Self::Set((name, None))
        })
    }

    pub(crate) fn parse_list(input: ParseStream<'_>) -> syn::Result<Vec<Self>> {
        Ok(input
            .parse_terminated(Self::parse, Token![,])?
            .into_iter()
            .collect())
    }
}

/// A subset of the two builds that one run of a build script serves: with and without `cfg(test)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Builds(u8);

impl Builds {
    pub(crate) const NEITHER: Self = Self(0);
    pub(crate) const NORMAL: Self = Self(1);
    pub(crate) const TEST: Self = Self(2);
    pub(crate) const BOTH: Self = Self(3);

    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// The options that are set. Names are in upper case, as Cargo passes them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options(BTreeSet<(String, Option<String>)>);

impl Options {
    pub(crate) fn set(&mut self, name: &str, value: Option<&str>) {
        self.0
            .insert((name.to_uppercase(), value.map(str::to_owned)));
    }

    pub(crate) fn set_from_cargo(&mut self) {
        for (name, values) in std::env::vars_os() {
            let name = name
                .to_str()
                .and_then(|name| name.strip_prefix("CARGO_CFG_"));
            let (Some(name), Some(values)) = (name, values.to_str()) else {
                continue;
            };
            // Cargo writes `unix` and `target_env = ""` alike.
            if values.is_empty() {
                self.set(name, None);
            }
            values
                .split(',')
                .for_each(|value| self.set(name, Some(value)));
        }
    }

    /// The builds in which all of `conditions` hold.
    pub(crate) fn all(&self, conditions: &[Cfg]) -> Builds {
        if conditions.is_empty() {
            return Builds::BOTH;
        }
        conditions
            .iter()
            .fold(Builds::BOTH, |builds, cfg| builds.and(self.holds(cfg)))
    }

    fn holds(&self, cfg: &Cfg) -> Builds {
        match cfg {
            Cfg::Set((name, None)) if name == "test" => Builds::TEST,
            Cfg::Set((name, value)) if self.0.contains(&(name.to_uppercase(), value.clone())) => {
                Builds::BOTH
            }
            Cfg::Set(_) => Builds::NEITHER,
            Cfg::All(all) => self.all(all),
            Cfg::Any(any) => any
                .iter()
                .fold(Builds::NEITHER, |so_far, cfg| so_far.or(self.holds(cfg))),
            Cfg::Not(not) => Builds(self.all(not).0 ^ Builds::BOTH.0),
        }
    }
}
