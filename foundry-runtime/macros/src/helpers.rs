//! The hidden associated items through which generated code reaches what an attribute names.
//!
//! A path or an expression only has its meaning in the scope where it was written. Compiling it
//! there also makes its imports count as used, and puts rustc's errors on the user's tokens.

use crate::arguments::{Arguments, as_path};
use crate::expand::Role;
use crate::scan::{Kind, Scan, is_editor};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt as _;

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
            Role::Agent | Role::Step | Role::Workflow if is_faulty => self.output()?,
            // rustc would only object to the same parameters again, and away from them.
            Role::Step if self.scan.has_unmarked_errors => self.output()?,
            _ if is_faulty => return None,
            Role::Agent => self.agent(),
            Role::Step => self.step(),
            Role::Workflow => self.workflow(),
            Role::Member(role) => self.sees(role)?,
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

    /// Lets `OutputOf` name the node's `output`. Where that is less visible than the node, the
    /// associated type would not compile, so it takes the scan's word that it is not.
    pub(crate) fn typed_node(&self, is_private: bool) -> Option<TokenStream> {
        let (runtime, name, output) = (&self.runtime, self.name, self.arguments.output.as_ref()?);
        let published = match self.arguments.keyed("name") {
            Some(syn::Expr::Lit(syn::ExprLit {
                lit: syn::Lit::Str(text),
                ..
            })) => text.value(),
            _ => name.unraw().to_string(),
        };
        let is_open = is_private || !self.scan.at(name.span(), Kind::OpenOutput).is_empty();
        (is_open || is_editor()).then(|| {
            quote! {
                #[allow(deprecated)]
                impl #runtime::flow::DeclaredNode for #name {
                    const NODE: &'static ::core::primitive::str = #published;
                    const IS_TYPED: ::core::primitive::bool = true;
                    type Output = #output;
                }
            }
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

    /// The call that makes an agent or a step a quarantine. It compiles only for an `Inert` output.
    fn quarantine(&self) -> Option<TokenStream> {
        let output = self.arguments.output.as_ref()?;
        self.arguments
            .has_flag("quarantine")
            .then(|| quote!(.quarantine::<#output>()))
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
        let extra = self
            .arguments
            .keyed("extra_instructions")
            .filter(|_| !self.scan.has_unmarked_errors);
        let extra = extra.and_then(|written| self.method(written)).into_iter();
        let (delegates, quarantine) = (self.delegates(), self.quarantine());
        quote! {
            #constant
            #delegates
            #output_constant
            pub(crate) fn __foundry_options(#options: #runtime::AgentOptions) -> #runtime::AgentOptions {
                #(#runtime::__private::expect_tool_type::<#foreign>();)*
                #(let #options = #runtime::__private::extra_instructions!(#options, #extra);)*
                #options #instructions #(.output::<#output>())* #quarantine #(.function_type::<#types>())* #(.function(#functions))*
            }
        }
    }

    fn delegates(&self) -> Option<TokenStream> {
        let (runtime, delegates) = (&self.runtime, self.arguments.paths("delegates"));
        let foreign = delegates.iter().filter(|path| self.is_foreign(path));
        (!delegates.is_empty()).then(|| {
            quote! {
                pub(crate) fn __foundry_delegates() -> ::std::vec::Vec<#runtime::__private::TypeKey> {
                    #(#runtime::__private::expect_delegate::<#foreign>();)*
                    ::std::vec![#(#runtime::__private::TypeKey::of::<#delegates>()),*]
                }
            }
        })
    }

    fn workflow(&self) -> TokenStream {
        let (runtime, workflow, name) = (&self.runtime, local("workflow"), local("name"));
        let nest = match &self.arguments.output {
            Some(output) => quote!(as_typed_node::<#output>),
            None => quote!(as_node),
        };
        let output = self.output();
        quote! {
            #output
            pub(crate) fn __foundry_node(#workflow: &#runtime::Workflow, #name: &::core::primitive::str) -> #runtime::Node {
                #workflow.#nest(#name)
            }
        }
    }

    fn sees(&self, role: &str) -> Option<TokenStream> {
        let (mention, mut nodes) = (self.arguments.hidden(role), self.arguments.paths("sees"));
        nodes.retain(|path| !path.is_ident("input"));
        (!nodes.is_empty()).then(|| quote!(fn #mention(_: (#(&#nodes,)*)) {}))
    }

    fn step(&self) -> TokenStream {
        let (runtime, name, instances) = (&self.runtime, local("name"), local("instances"));
        let run = quote_spanned!(self.name.span()=> Self::run);
        let make = match &self.arguments.output {
            Some(output) => {
                let declared = quote_spanned!(first_span(output)=> Self::__FOUNDRY_OUTPUT);
                quote!(typed, #declared)
            }
            None => quote!(new),
        };
        let (output, step, quarantine) = (self.output(), local("step"), self.quarantine());
        quote! {
            #output
            pub(crate) fn __foundry_step(
                #name: &'static ::core::primitive::str,
                #instances: &mut #runtime::__private::Instances,
            ) -> #runtime::__private::Made<#runtime::Step> {
                let #step = #runtime::__private::step!(#name, #instances, #run, #make);
                ::core::result::Result::Ok(#step #quarantine)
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
        let methods = [("condition", quote!(guard)), ("each", quote!(each))];
        let methods = methods.into_iter().filter_map(|(key, apply)| {
            let (method, hidden) = (
                self.method(self.arguments.keyed(key)?)?,
                self.arguments.hidden(key),
            );
            Some(quote! {
                pub(crate) fn #hidden(#edge: #runtime::Edge) -> #runtime::Edge {
                    #[allow(unused_imports)]
                    use #runtime::__private::NoOutput as _;
                    #runtime::__private::#apply(#edge, Self::__FOUNDRY_OUTPUT, #method)
                }
            })
        });
        Some(quote!(fn #mention(_: &#target) {} #(#methods)*))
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
