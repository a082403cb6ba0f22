//! The `functions` module: a declaration and a wrapper for each function.
//!
//! No parameter's type is ever named. Each parameter gets a `Slot`, whose type rustc infers from a
//! call that is never made.

use super::code::{option, path};
use crate::model::{Approval, Function, FunctionKind, Input, Model};
use crate::scan::outline::Passing;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;

pub(super) fn module(model: &Model) -> TokenStream {
    let (mut declarations, mut wrappers) = (Vec::new(), Vec::new());
    for (index, function) in model.functions.iter().enumerate() {
        let Some(callee) = function.path.as_deref().map(path) else {
            continue;
        };
        let owner = function
            .owner
            .and_then(|id| model.types[id].path.as_deref())
            .map(path);
        let instance = owner.as_ref().filter(|_| function.takes_self);
        let make = format_ident!("wrap_{index}");
        let body = wrapper(function, &callee, instance);
        wrappers
            .push(quote!(fn #make(instances: &mut private::Instances) -> private::Made { #body }));

        let (name, plugin) = (&function.name.text, &function.plugin);
        let needs_instance = function.takes_self;
        let kind = match function.kind {
            FunctionKind::Agent => quote!(Agent),
            FunctionKind::Kernel => {
                quote!(Kernel { plugin: #plugin, needs_instance: #needs_instance })
            }
        };
        let owner = option(owner.map(|owner| quote!(private::TypeKey::of::<#owner>())));
        let groups: BTreeSet<_> = function.groups.iter().map(|group| &group.text).collect();
        declarations.push(quote! {
            all.push(private::FunctionDecl {
                key: private::TypeKey::of_function(#callee),
                name: #name,
                kind: private::FunctionKind::#kind,
                owner: #owner,
                groups: &[#(#groups),*],
                make: #make,
            });
        });
    }
    quote! {
        pub(super) fn all() -> Vec<private::FunctionDecl> {
            let mut all = Vec::new();
            #(#declarations)*
            all
        }
        #(#wrappers)*
    }
}

fn wrapper(
    function: &Function,
    callee: &TokenStream,
    instance: Option<&TokenStream>,
) -> TokenStream {
    let (mut slots, mut names, mut witnesses, mut values) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let this = match instance {
        Some(ty) => {
            witnesses.push(quote!(private::witness()));
            values.push(quote!(this));
            quote!(signature.instance(instances, private::default_of!(#ty))?)
        }
        None => quote!(private::no_instance()),
    };
    let mut given = Vec::new();
    for input in &function.inputs {
        let parameter = match input {
            Input::Model(parameter) => parameter,
            Input::Context => {
                witnesses.push(quote!(private::witness()));
                values.push(quote!(context));
                continue;
            }
            Input::Given(_) => {
                let slot = format_ident!("g{}", given.len());
                slots.push(quote!(let #slot = private::GivenSlot::NEW;));
                witnesses.push(quote!(#slot.witness()));
                values.push(quote!(#slot.take(context)?));
                given.push(slot);
                continue;
            }
        };
        let slot = format_ident!("p{}", names.len());
        let (name, description) = (&parameter.name.text, &parameter.description);
        let default = parameter.default.iter();
        slots.push(quote!(let #slot = private::Slot::new(#name, #description) #(.or(#default))*;));
        let (witness, value) = match parameter.passing {
            Passing::Owned => (quote!(#slot.owned()), quote!(#slot)),
            Passing::Borrowed => (quote!(#slot.borrowed()), quote!(&#slot)),
            Passing::OptionalBorrow => (quote!(#slot.optional()), quote!(#slot.as_deref())),
        };
        witnesses.push(witness);
        values.push(value);
        names.push(slot);
    }
    let call = quote!(#callee(#(#values),*));
    let (adapter, call) = match (function.is_async, function.is_blocking) {
        (true, false) => (quote!(asynchronous), quote!(#call.await)),
        (true, true) => (quote!(blocking), quote!(private::block_on(#call))),
        (false, true) => (quote!(blocking), call),
        (false, false) => (quote!(immediate), call),
    };
    let mut call = quote!({
        #(let #names = #names.take(&mut json)?;)*
        let returned = #call;
        private::outcome!(returned)
    });
    if function.is_async && !function.is_blocking {
        call = quote!(Box::pin(async move #call));
    }
    let (name, description) = (&function.name.text, &function.description);
    let approval = (function.approval == Approval::Always).then(|| quote!(.with_approval()));
    let labels = labels(function);
    let infer =
        (!slots.is_empty()).then(|| quote!(let _ = || { let _ = #callee(#(#witnesses),*); };));
    quote! {
        #(#slots)*
        #infer
        let signature = private::Signature::new(#name, #description, &[#(&#names),*])? #approval #labels #(.needs(#given))*;
        let instance = #this;
        signature.#adapter(instance, move |this, mut json, context| #call)
    }
}

fn labels(function: &Function) -> Option<TokenStream> {
    let editable = &function.editable;
    let calls = [
        function.is_untrusted.then(|| quote!(.untrusted())),
        function.is_harmless.then(|| quote!(.harmless())),
        (function.approval == Approval::IfUntrusted).then(|| quote!(.approval_if_untrusted())),
        (!editable.is_empty()).then(|| quote!(.editable([#(#editable),*]))),
    ];
    calls
        .iter()
        .any(Option::is_some)
        .then(|| quote!(.labelled(|spec| spec #(#calls)*)))
}
