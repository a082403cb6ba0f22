//! The hidden associated items through which generated code reaches what an attribute names.
//!
//! A path or an expression only has its meaning in the scope where it was written. Compiling it
//! there also makes its imports count as used, and puts rustc's errors on the user's tokens.

use crate::arguments::{Arguments, as_path};
use crate::expand::Role;
use crate::scan::{Kind, Scan};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

pub(crate) struct Helpers<'a> {
    pub(crate) scan: &'a Scan,
    pub(crate) runtime: TokenStream,
    pub(crate) name: &'a Ident,
    pub(crate) arguments: &'a Arguments,
}

/// A variable that the user's expressions cannot see.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn first_span(tokens: &impl ToTokens) -> Span {
    tokens
        .to_token_stream()
        .into_iter()
        .next()
        .map_or_else(Span::call_site, |token| token.span())
}

impl Helpers<'_> {
    /// An attribute that has a finding compiles nothing, since its errors would only repeat it.
    pub(crate) fn emit(&self, role: Role, is_faulty: bool) -> Option<TokenStream> {
        let items = match role {
            Role::Plain | Role::Function => return None,
            Role::Agent if is_faulty => self.output()?,
            _ if is_faulty => return None,
            Role::Agent => self.agent(),
            Role::Step => self.step(),
            Role::Handoff => self.handoff()?,
            Role::Edge => self.edge()?,
            Role::Reducer => self.reducer()?,
            Role::Stop(role) => self.stop(role)?,
        };
        let name = self.name;
        Some(quote! {
            #[doc(hidden)]
            #[allow(dead_code, deprecated, private_interfaces)]
            impl #name { #items }
        })
    }

    fn is_foreign(&self, path: &syn::Path) -> bool {
        !self.scan.at(first_span(path), Kind::Foreign).is_empty()
    }

    /// `Self::method`, placed on the user's token.
    fn method(&self, written: &syn::Expr) -> Option<TokenStream> {
        let method = &as_path(written)?.segments.last()?.ident;
        Some(quote_spanned!(first_span(written)=> Self::#method))
    }

    /// Shadows the constant of `NoOutput`, which is how an edge's condition learns the type.
    fn output(&self) -> Option<TokenStream> {
        let output = self.arguments.output.as_ref()?;
        Some(
            quote!(const __FOUNDRY_OUTPUT: ::core::marker::PhantomData<#output> = ::core::marker::PhantomData;),
        )
    }

    fn agent(&self) -> TokenStream {
        let (runtime, options) = (&self.runtime, local("options"));
        let instructions = self.arguments.keyed("instructions");
        let constant = instructions.map(
            |text| quote!(const __FOUNDRY_INSTRUCTIONS: &'static ::core::primitive::str = #text;),
        );
        let instructions =
            instructions.map(|_| quote!(.instructions(Self::__FOUNDRY_INSTRUCTIONS)));
        let (output_constant, output) = (self.output(), self.arguments.output.iter());
        let (types, functions) = (
            self.arguments.paths("function_types"),
            self.arguments.paths("functions"),
        );
        let foreign = types.iter().filter(|path| self.is_foreign(path));
        quote! {
            #constant
            #output_constant
            pub(crate) fn __foundry_options(#options: #runtime::AgentOptions) -> #runtime::AgentOptions {
                #(#runtime::__private::expect_tool_type::<#foreign>();)*
                #options #instructions #(.output::<#output>())* #(.function_type::<#types>())* #(.function(#functions))*
            }
        }
    }

    fn step(&self) -> TokenStream {
        let (runtime, name, instances) = (&self.runtime, local("name"), local("instances"));
        let run = quote_spanned!(self.name.span()=> Self::run);
        quote! {
            pub(crate) fn __foundry_step(
                #name: &'static ::core::primitive::str,
                #instances: &mut #runtime::__private::Instances,
            ) -> #runtime::__private::Made<#runtime::Step> {
                #runtime::__private::step!(#name, #instances, #run)
            }
        }
    }

    fn handoff(&self) -> Option<TokenStream> {
        let (runtime, hidden) = (&self.runtime, self.arguments.hidden("handoff"));
        let target = as_path(self.arguments.positional().next()?)?;
        let check = self
            .is_foreign(target)
            .then(|| quote!(#runtime::__private::expect_agent::<#target>();));
        Some(quote! {
            pub(crate) fn #hidden() -> #runtime::__private::TypeKey {
                #check
                #runtime::__private::TypeKey::of::<#target>()
            }
        })
    }

    fn edge(&self) -> Option<TokenStream> {
        let (runtime, edge) = (&self.runtime, local("edge"));
        let is_flag = |path: &&syn::Path| path.is_ident("otherwise") || path.is_ident("required");
        let target = self
            .arguments
            .positional()
            .filter_map(as_path)
            .find(|path| !is_flag(path))?;
        let mention = self.arguments.hidden("edge");
        let condition = self
            .arguments
            .keyed("condition")
            .and_then(|written| self.method(written))
            .map(|method| {
                let hidden = self.arguments.hidden("condition");
                quote! {
                    pub(crate) fn #hidden(#edge: #runtime::Edge) -> #runtime::Edge {
                        #[allow(unused_imports)]
                        use #runtime::__private::NoOutput as _;
                        #runtime::__private::guard(#edge, Self::__FOUNDRY_OUTPUT, #method)
                    }
                }
            });
        Some(quote!(fn #mention(_: &#target) {} #condition))
    }

    fn reducer(&self) -> Option<TokenStream> {
        let (runtime, hidden, name) = (
            &self.runtime,
            self.arguments.hidden("reducer"),
            local("name"),
        );
        let method = match self.arguments.keyed("method") {
            Some(written) => self.method(written)?,
            None => quote_spanned!(first_span(self.arguments.positional().next()?)=> Self::reduce),
        };
        Some(quote! {
            pub(crate) fn #hidden(#name: &'static ::core::primitive::str) -> #runtime::Reducer {
                #runtime::__private::reducer(#name, #method)
            }
        })
    }

    fn stop(&self, role: &str) -> Option<TokenStream> {
        let (runtime, hidden) = (&self.runtime, self.arguments.hidden(role));
        let condition = self.arguments.positional().next()?;
        Some(quote! {
            pub(crate) fn #hidden() -> #runtime::__private::MadeCondition {
                #runtime::__private::condition(#condition)
            }
        })
    }
}
