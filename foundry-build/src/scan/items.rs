//! Splits a file into items, and hands the parts that matter to `syn`.

use super::attributes;
use super::header::{has_long_chain, shape, tail};
use super::lexer::{Kind, Lexer, Token};
use super::outline::{Attributes, Fault, Function, Impl, Item, ItemKind, ItemPath, Outline};
use super::outline::{Receiver, TypeUse, Value, Visibility};
use super::survey::{attribute_names, may_be_marker};
use super::syntax;
use crate::digest::HashSet;
use crate::limits::MAX_CHAIN;
use crate::marker::Marker;
use crate::position::{Lines, Position};
use std::ops::Range;
use std::rc::Rc;
use syn::parse::{Parse, ParseStream, Parser};

pub(super) fn outline(text: &str) -> Outline {
    let mut splitter = Splitter {
        text,
        lines: Lines::new(text),
        faults: Vec::new(),
        named_methods: HashSet::default(),
    };
    let mut outline = splitter.scope(Lexer::file(text));
    outline.faults = splitter.faults;
    outline
}

struct Splitter<'a> {
    text: &'a str,
    lines: Lines<'a>,
    faults: Vec<Fault>,
    /// The methods that `each` and `extra_instructions` have named so far.
    named_methods: HashSet<String>,
}

/// What stands before an item's keyword.
struct Head {
    attributes: Attributes,
    visibility: Visibility,
    is_async: bool,
    /// The offset just after the visibility.
    start: usize,
}

impl Head {
    fn item(&self, name: &str, at: Position, kind: ItemKind) -> Rc<Item> {
        Rc::new(Item {
            name: name.trim_start_matches("r#").to_owned(),
            at,
            visibility: self.visibility.clone(),
            attributes: self.attributes.clone(),
            kind,
        })
    }
}

impl<'a> Splitter<'a> {
    fn scope(&mut self, mut lexer: Lexer<'a>) -> Outline {
        let mut outline = Outline::default();
        loop {
            let mut ahead = lexer.clone();
            if !(ahead.eat("#") && ahead.eat("!") && ahead.peek().is_some_and(|t| t.text == "[")) {
                break;
            }
            let matters = matches!(attribute_names(ahead.clone()).first(),
                Some(name) if name.text.starts_with("cfg"));
            ahead.next();
            ahead.skip_group();
            if matters {
                let inner = self.attributes(lexer.at..ahead.at, syn::Attribute::parse_inner);
                outline.cfg.extend(inner.cfg);
            }
            lexer = ahead;
        }
        while self.item(&mut lexer, &mut outline.items).is_some() {}
        outline
    }

    /// Parses a fragment, and gives the position at which it starts.
    fn parse<T>(
        &mut self,
        range: Range<usize>,
        parser: impl FnOnce(ParseStream<'_>) -> syn::Result<T>,
    ) -> Option<(T, Position)> {
        let origin = self.lines.position(range.start);
        if range.len() > MAX_CHAIN && has_long_chain(Lexer::new(self.text, range.clone())) {
            let cause = format!("a path, a type or an expression runs past {MAX_CHAIN} tokens");
            self.faults.push(Fault::Limit((origin, cause)));
            return None;
        }
        let parsed = parser.parse_str(&self.text[range]);
        let parsed =
            parsed.map_err(|error| self.faults.push(Fault::Syntax(origin.of(error.span()))));
        Some((parsed.ok()?, origin))
    }

    fn attributes(
        &mut self,
        range: Range<usize>,
        parser: fn(ParseStream<'_>) -> syn::Result<Vec<syn::Attribute>>,
    ) -> Attributes {
        self.parse(range, parser)
            .map(|(parsed, origin)| attributes::read(&parsed, origin))
            .unwrap_or_default()
    }

    fn head(&mut self, lexer: &mut Lexer<'a>) -> Option<(Head, Token<'a>)> {
        let mut token = lexer.next()?;
        let (first, mut matters) = (token.start, false);
        while token.kind == Kind::Doc || token.is(b'#') {
            if token.is(b'#') {
                matters |= attribute_names(lexer.clone()).first().is_some_and(|name| {
                    matches!(name.text, "cfg" | "cfg_attr" | "path" | "test")
                        || may_be_marker(name.text)
                });
                if lexer.eat("[") {
                    lexer.skip_group();
                }
            }
            token = lexer.next()?;
        }
        let attributes = if matters {
            self.attributes(first..token.start, syn::Attribute::parse_outer)
        } else {
            Attributes::default()
        };
        for argument in attributes.marks.iter().flat_map(|mark| &mark.arguments) {
            if let (Some((_, key)), Value::Path(method)) = (&argument.key, &argument.value)
                && (key == "each" || key == "extra_instructions")
            {
                self.named_methods.insert(method.last().to_owned());
            }
        }
        let mut visibility = Visibility::Private;
        if token.text == "pub" {
            visibility = Visibility::Crate;
            if lexer.eat("(") {
                let inside = lexer.skip_group().inside;
                let words = self.words(inside).filter(|word| *word != "in");
                visibility = Visibility::In(words.map(str::to_owned).collect());
            }
            token = lexer.next()?;
        }
        let mut head = Head {
            attributes,
            visibility,
            is_async: false,
            start: token.start,
        };
        loop {
            let is_qualifier = match token.text {
                "async" | "unsafe" | "safe" | "default" | "auto" => !lexer.peek()?.is(b'!'),
                "const" => matches!(lexer.peek()?.text, "fn" | "async" | "unsafe" | "extern"),
                "extern" => lexer.peek()?.text != "crate",
                _ => token.kind == Kind::Literal,
            };
            if !is_qualifier {
                return Some((head, token));
            }
            head.is_async |= token.text == "async";
            token = lexer.next()?;
        }
    }

    fn words(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut lexer = Lexer::new(self.text, range);
        std::iter::from_fn(move || lexer.next())
            .filter(|token| token.kind == Kind::Word)
            .map(|token| token.text.trim_start_matches("r#"))
    }

    /// Reads one item into `items`, and gives `None` at the end of the scope.
    fn item(&mut self, lexer: &mut Lexer<'a>, items: &mut Vec<Rc<Item>>) -> Option<()> {
        let (head, keyword) = self.head(lexer)?;
        let mut after_name = lexer.clone();
        let mut name = after_name.next()?;
        if keyword.text == "static" && name.text == "mut" {
            name = after_name.next()?;
        }
        let ends_at_brace = !matches!(keyword.text, "use" | "const" | "static" | "type");
        lexer.at = keyword.start;
        let tail = tail(lexer, ends_at_brace);
        let header = head.start..tail.header_end;
        if name.kind != Kind::Word && matches!(keyword.text, "mod" | "struct" | "fn") {
            self.faults
                .push(Fault::Syntax(self.lines.position(name.start)));
            return Some(());
        }
        let is_generic = after_name.peek().is_some_and(|next| next.is(b'<'));

        // `Lines` is only fast going forward, so positions are asked for in source order.
        let kind = match keyword.text {
            "use" => {
                let tree = keyword.start + "use".len()..tail.header_end;
                if let Some((tree, origin)) = self.parse(tree, syntax::use_tree) {
                    for (name, at, kind) in syntax::imports(&tree, origin) {
                        items.push(head.item(&name, at, kind));
                    }
                }
                return Some(());
            }
            "extern" => {
                let words: Vec<_> = self.words(header).collect();
                let (at, source) = (self.lines.position(name.start), *words.get(2)?);
                let is_absolute = source != "self";
                let segments = vec![if is_absolute { source } else { "crate" }.to_owned()];
                let import = ItemKind::Import(ItemPath {
                    is_absolute,
                    segments,
                    at,
                });
                items.push(head.item(words.last()?, at, import));
                return Some(());
            }
            "impl" => {
                let parsed = self.parse(keyword.start..tail.header_end, syntax::impl_header);
                let at = self.lines.position(name.start);
                if let (Some((header, origin)), Some(body)) = (parsed, tail.body) {
                    let block = Impl {
                        owner: syntax::type_use(&header.owner, origin),
                        is_generic: header.is_generic,
                        is_for_trait: header.is_for_trait,
                        items: self.scope(Lexer::new(self.text, body)).items,
                    };
                    items.push(head.item("", at, ItemKind::Impl(block)));
                }
                return Some(());
            }
            "mod" | "trait" => {
                let at = self.lines.position(name.start);
                let inline = tail
                    .body
                    .map(|body| self.scope(Lexer::new(self.text, body)));
                let kind = match inline {
                    Some(inline) if keyword.text == "trait" => ItemKind::Trait(inline.items),
                    inline => ItemKind::Module(inline),
                };
                items.push(head.item(name.text, at, kind));
                return Some(());
            }
            "struct" => ItemKind::Struct(is_generic),
            "enum" | "union" if name.kind == Kind::Word => ItemKind::Enum(is_generic),
            "const" | "static" => ItemKind::Value(self.text_value(after_name.at..tail.header_end)),
            "type" if self.text[header.clone()].contains('=') => {
                let parsed = self.parse(header, syntax::alias_target);
                let target = parsed.map(|((parameters, ty), origin)| TypeUse {
                    parameters,
                    ..syntax::type_use(&ty, origin)
                });
                ItemKind::Alias(target.unwrap_or_default())
            }
            "type" => ItemKind::Alias(TypeUse::default()),
            "fn" => {
                let (receiver, arity) = shape(after_name.clone());
                let (is_marked, faults) = (!head.attributes.marks.is_empty(), self.faults.len());
                let is_wanted = is_marked
                    || arity > 0 && self.may_pass_data(name.text, receiver, header.clone());
                let signature = is_wanted
                    .then(|| self.parse(header, syn::Signature::parse))
                    .flatten()
                    .map(|(signature, origin)| super::signature::read(&signature, origin));
                // Most functions without a marker have nothing to do with the registry.
                if !is_marked {
                    self.faults.truncate(faults);
                }
                ItemKind::Function(Function {
                    is_async: head.is_async,
                    receiver,
                    arity,
                    signature,
                })
            }
            _ => {
                let mut words = self.words(head.start..lexer.at);
                if words.find(|word| !matches!(*word, "std" | "core")) == Some("include")
                    && self.text[head.start..lexer.at].contains("foundry.rs\"")
                {
                    let at = self.lines.position(keyword.start);
                    items.push(head.item("", at, ItemKind::Registry));
                }
                return Some(());
            }
        };
        items.push(head.item(name.text, self.lines.position(name.start), kind));
        if tail.has_hash && matches!(keyword.text, "fn" | "const" | "static") {
            self.buried(&head, after_name.at..lexer.at, items);
        }
        Some(())
    }

    /// What follows the `=` in `: &str = …`.
    fn text_value(&self, after_name: Range<usize>) -> Option<String> {
        let mut lexer = Lexer::new(
            self.text,
            after_name.start.min(after_name.end)..after_name.end,
        );
        let is_reference = lexer.eat(":") && lexer.eat("&");
        lexer.eat("'static");
        let is_text = is_reference && lexer.eat("str") && lexer.eat("=");
        (is_text && !has_long_chain(lexer.clone()))
            .then(|| self.text[lexer.at..after_name.end].to_owned())
    }

    /// Whether a function could be a step's `run`, or the method of an `each` or of
    /// `extra_instructions`. The attribute that says so may be in another file.
    fn may_pass_data(&self, name: &str, receiver: Receiver, header: Range<usize>) -> bool {
        match receiver {
            Receiver::Shared => name == "run",
            Receiver::None => {
                let header = &self.text[header];
                self.named_methods.contains(name)
                    || header.contains("-> Vec<")
                    || header.contains("Given<")
            }
            Receiver::Other => false,
        }
    }

    /// Finds markers inside a body. Where a `cfg` or a macro could remove them, the markers
    /// themselves report it instead, since they only run if they are compiled.
    fn buried(&mut self, head: &Head, body: Range<usize>, items: &mut Vec<Rc<Item>>) {
        let mut lexer = Lexer::new(self.text, body);
        let mut pending = None;
        let mut found = Vec::new();
        while let Some(token) = lexer.next() {
            match token.text {
                "#" => match attribute_names(lexer.clone()).first() {
                    Some(name) if matches!(name.text, "cfg" | "cfg_attr" | "test") => return,
                    Some(name) if Marker::named(name.text).is_some() => pending = Some(name.text),
                    _ => {}
                },
                "macro_rules" => return,
                "!" if lexer
                    .peek()
                    .is_some_and(|next| matches!(next.kind, Kind::Open(_))) =>
                {
                    lexer.next();
                    lexer.skip_group();
                }
                "struct" | "fn" | "enum" => found.extend(pending.take().zip(lexer.next())),
                _ => {}
            }
        }
        for (marker, name) in found {
            items.push(Rc::new(Item {
                name: name.text.to_owned(),
                at: self.lines.position(name.start),
                visibility: Visibility::Private,
                attributes: Attributes {
                    cfg: head.attributes.cfg.clone(),
                    ..Default::default()
                },
                kind: ItemKind::Buried(marker.to_owned()),
            }));
        }
    }
}
