//! `#[derive(Inert)]`.

use crate::expand::error;
use crate::scan::Scan;
use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned as _;
use syn::{Data, DeriveInput};

pub(crate) fn derive(item: DeriveInput) -> TokenStream {
    let fields: Vec<_> = match &item.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data
            .variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .collect(),
        Data::Union(_) => return error(item.ident.span(), "FDRYRS018: a union cannot be `Inert`"),
    };
    let runtime: TokenStream = Scan::load().runtime().parse().unwrap_or_default();
    let (name, (parameters, arguments, clause)) = (&item.ident, item.generics.split_for_impl());
    let predicates = clause.iter().flat_map(|clause| &clause.predicates);
    let bounds = fields.iter().map(|field| {
        let ty = &field.ty;
        let inert = quote!(: #runtime::flow::Inert)
            .into_iter()
            .map(|mut token| {
                // rustc then reports a field that is not inert at its type.
                token.set_span(token.span().located_at(ty.span()));
                token
            });
        quote!(#ty #(#inert)*)
    });
    quote! {
        #[automatically_derived]
        impl #parameters #runtime::flow::Inert for #name #arguments
        where
            #(#predicates,)*
            #(#bounds,)*
            Self: #runtime::__private::Serialize,
        {
        }
    }
}
