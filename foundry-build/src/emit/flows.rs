//! What a target adds to its registry if it nests workflows, delegates or narrows what members see.

use super::code::{kind, option};
use super::declarations::{key, type_path};
use crate::model::{Model, Workflow};
use proc_macro2::TokenStream;
use quote::quote;

/// An expression of type `Flows`, unless that would be empty.
pub(super) fn flows(model: &Model) -> Option<TokenStream> {
    let (mut nested, mut delegates, mut steps, mut views) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (id, ty) in model.types.iter().enumerate() {
        let name = &ty.name.text;
        let output = || option(ty.output.as_ref());
        if let Some(workflow) = ty.nested.as_ref().and_then(|nested| nested.workflow()) {
            let (workflow, description) = (&model.workflows[workflow], &ty.description);
            let (key, path, workflow, output) =
                (key(model, id), type_path(ty), identity(workflow), output());
            nested.push(quote! {
                private::NestedDecl {
                    key: #key,
                    name: #name,
                    description: #description,
                    workflow: #workflow,
                    output: #output,
                    make: #path::__foundry_node,
                }
            });
        }
        if !ty.delegates().is_empty() {
            let (key, path) = (key(model, id), type_path(ty));
            delegates.push(quote!((#key, #path::__foundry_delegates())));
        }
        let labels: Vec<_> = ty.labels.words().collect();
        if ty.step.is_some()
            && (ty.output.is_some() || !labels.is_empty() || !ty.reads().is_empty())
        {
            let (output, reads) = (
                output(),
                ty.reads().iter().map(|read| model.name_of(&read.node)),
            );
            steps.push(
                quote!(private::StepData { name: #name, output: #output, reads: &[#(#reads),*], labels: &[#(#labels),*] }),
            );
        }
    }
    for workflow in &model.workflows {
        for ty in workflow.members.iter().map(|id| &model.types[*id]) {
            let Some(sees) = workflow.sees(ty) else {
                continue;
            };
            let (workflow, member, input) = (identity(workflow), &ty.name.text, sees.input);
            let nodes = sees.nodes.iter().map(|node| model.name_of(node));
            views.push(quote! {
                private::ViewDecl { workflow: #workflow, member: #member, input: #input, nodes: &[#(#nodes),*] }
            });
        }
    }
    [&nested, &delegates, &steps, &views]
        .iter()
        .any(|list| !list.is_empty())
        .then(|| {
            quote! {
                private::Flows {
                    nested: Vec::from([#(#nested),*]),
                    delegates: Vec::from([#(#delegates),*]),
                    steps: Vec::from([#(#steps),*]),
                    views: Vec::from([#(#views),*]),
                }
            }
        })
}

fn identity(workflow: &Workflow) -> TokenStream {
    let (kind, name) = (kind(workflow.kind), &workflow.name.text);
    quote!((ORIGIN, runtime::topology::TopologyKind::#kind, #name))
}
