//! Reads the signature of a function that may be a tool.

use super::outline::{Parameter, Passing, Signature, TypeUse, Unsupported};
use super::syntax::{self, without_parentheses};
use crate::position::Position;
use proc_macro2::Span;
use syn::visit::{self, Visit};
use syn::{FnArg, GenericArgument, GenericParam, PathArguments, ReceiverKind, Type};

pub(super) fn read(signature: &syn::Signature, origin: Position) -> Signature {
    let mut reader = Reader {
        origin,
        unsupported: Vec::new(),
        in_parameter: true,
    };
    if let syn::Safety::Unsafe(token) = &signature.safety {
        reader.refuse(
            token.span,
            "is `unsafe`",
            "call it from a safe function, and mark that one",
        );
    }
    let generic = signature
        .generics
        .params
        .iter()
        .find_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(parameter.ident.span()),
            GenericParam::Const(parameter) => Some(parameter.ident.span()),
            GenericParam::Lifetime(_) => None,
        });
    if let Some(span) = generic {
        reader.refuse(
            span,
            "is generic",
            "use concrete types: a tool has one schema",
        );
    }
    let mut parameters = Vec::new();
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => reader.receiver(receiver),
            FnArg::Typed(parameter) => parameters.push(reader.parameter(parameter)),
        }
    }
    reader.in_parameter = false;
    let returns = match &signature.output {
        syn::ReturnType::Default => TypeUse::default(),
        syn::ReturnType::Type(_, ty) => {
            reader.visit_type(ty);
            syntax::type_use(ty, origin)
        }
    };
    Signature {
        parameters,
        parameters_end: origin.of(signature.paren_token.span.close()),
        returns,
        unsupported: reader.unsupported,
    }
}

struct Reader {
    origin: Position,
    unsupported: Vec<Unsupported>,
    in_parameter: bool,
}

impl Reader {
    fn refuse(&mut self, span: Span, what: &str, help: &str) {
        let at = self.origin.of(span);
        self.unsupported.push(Unsupported {
            at,
            what: what.to_owned(),
            help: help.to_owned(),
        });
    }

    fn receiver(&mut self, receiver: &syn::Receiver) {
        let what = match &receiver.kind {
            ReceiverKind::Reference(_, _, None) => return,
            ReceiverKind::Reference(..) => "takes `&mut self`",
            ReceiverKind::Typed(_, ty)
                if matches!(&**ty, Type::Reference(reference)
                if reference.mutability.is_none()) =>
            {
                return;
            }
            _ => "takes `self` by value",
        };
        let help = "take `&self`: calls share one instance, so keep what changes in a `Mutex`";
        self.refuse(receiver.self_token.span, what, help);
    }

    fn parameter(&mut self, parameter: &syn::PatType) -> Parameter {
        let (name, span) = match &*parameter.pat {
            syn::Pat::Ident(pattern) => (Some(syntax::name(&pattern.ident)), pattern.ident.span()),
            pattern => (None, super::attributes::first_span(pattern)),
        };
        let ty = without_parentheses(&parameter.ty);
        let (passing, inner) = match (ty, optional(ty)) {
            (Type::Reference(reference), _) => (Passing::Borrowed, self.borrow(reference)),
            (_, Some(Type::Reference(reference))) => {
                (Passing::OptionalBorrow, self.borrow(reference))
            }
            _ => (Passing::Owned, ty),
        };
        self.visit_type(inner);
        Parameter {
            name,
            at: self.origin.of(span),
            attributes: super::attributes::read(&parameter.attrs, self.origin),
            passing,
            ty: syntax::type_use(inner, self.origin),
        }
    }

    fn borrow<'t>(&mut self, reference: &'t syn::TypeReference) -> &'t Type {
        let span = reference.and_token.span;
        let help = "take the value, or a plain `&` borrow of it";
        if reference.mutability.is_some() {
            self.refuse(span, "takes a `&mut` parameter", help);
        } else if reference
            .lifetime
            .as_ref()
            .is_some_and(|lifetime| lifetime.ident == "static")
        {
            self.refuse(span, "takes a `&'static` parameter", help);
        }
        &reference.elem
    }
}

impl Visit<'_> for Reader {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::ImplTrait(ty) => {
                let help = "name a concrete type; for a future, write `async fn`";
                self.refuse(
                    ty.impl_token.span,
                    "has `impl Trait` in its signature",
                    help,
                );
            }
            Type::Reference(ty) if self.in_parameter => {
                let help = "own the inner values, as in `Vec<String>` or `&[String]`";
                self.refuse(
                    ty.and_token.span,
                    "has a borrow inside a parameter's type",
                    help,
                );
            }
            Type::TraitObject(_) if self.in_parameter => {
                let help = "take a type that implements `Deserialize` and `JsonSchema`";
                self.refuse(
                    super::attributes::first_span(ty),
                    "takes a trait object",
                    help,
                );
            }
            _ => visit::visit_type(self, ty),
        }
    }
}

/// The `T` of `Option<T>`.
fn optional(ty: &Type) -> Option<&Type> {
    let Type::Path(ty) = ty else { return None };
    let last = ty
        .path
        .segments
        .last()
        .filter(|segment| segment.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(without_parentheses(inner)),
        _ => None,
    }
}
