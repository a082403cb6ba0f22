//! The `agents` and `workflows` modules.

use super::code::{option, path};
use crate::model::{Agent, Edge, Model, Type, TypeId, Workflow, WorkflowKind};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

/// Only called for a model without errors, in which every type has a path.
pub(super) fn type_path(ty: &Type) -> TokenStream {
    path(ty.path.as_deref().unwrap_or_default())
}

/// An item that a marker adds to its type, where the attribute's own scope applies.
fn hidden(role: &str, key: u64) -> Ident {
    format_ident!("__foundry_{role}_{}", format!("{key:016x}"))
}

pub(super) fn agents(model: &Model) -> TokenStream {
    let agents = model.agents().map(|(_, ty, settings)| agent(ty, settings));
    let steps = model.types.iter().filter(|ty| ty.step.is_some()).map(|ty| {
        let (path, name) = (type_path(ty), &ty.name.text);
        let ignores_input = ty.step.as_ref().is_some_and(|step| !step.sees_input());
        let mut labels = labels(ty);
        labels.extend(ignores_input.then(|| quote!(.ignores_input())));
        let labels = (!labels.is_empty()).then(|| quote!(.map(|step| step #labels)));
        quote! {
            private::StepDecl {
                key: private::TypeKey::of::<#path>(),
                name: #name,
                make: |instances| #path::__foundry_step(#name, instances) #labels,
            }
        }
    });
    quote! {
        pub(super) fn all() -> Vec<private::AgentDecl> { Vec::from([#(#agents),*]) }
        pub(super) fn steps() -> Vec<private::StepDecl> { Vec::from([#(#steps),*]) }
    }
}

/// The trust labels but `quarantine`. That takes the output's type, so the marker adds it.
fn labels(ty: &Type) -> TokenStream {
    let untrusted = ty.labels.is_untrusted.then(|| quote!(.untrusted()));
    let input = ty
        .labels
        .has_untrusted_input
        .then(|| quote!(.untrusted_input()));
    quote!(#untrusted #input)
}

fn agent(ty: &Type, agent: &Agent) -> TokenStream {
    let (path, name, description) = (type_path(ty), &ty.name.text, &ty.description);
    let scope = agent.scope.as_ref().map(|scope| {
        let groups = scope.groups.iter().map(|group| &group.text);
        let external = scope.external.iter().map(|set| &set.text);
        quote!(.no_tools() #(.function_group(#groups))* #(.external_tools(#external))*)
    });
    let (client, labels) = (agent.client.iter(), labels(ty));
    let temperature = agent
        .temperature
        .iter()
        .filter_map(|text| text.parse().ok())
        .map(Literal::f64_unsuffixed);
    let tokens = agent
        .max_output_tokens
        .into_iter()
        .map(Literal::u32_unsuffixed);
    let handoffs = ty.marks.handoffs.iter().map(|handoff| {
        let (target, when) = (
            hidden("handoff", handoff.key),
            option(handoff.when.as_ref()),
        );
        quote!(private::HandoffDecl { target: #path::#target(), when: #when })
    });
    let conditions = ty.marks.stops.iter().map(|stop| {
        let make = hidden(if stop.is_for_chats { "chat_stop" } else { "run_stop" }, stop.key);
        let (chats, workflow) = (stop.is_for_chats, option(stop.workflow.as_ref().map(|name| &name.text)));
        quote!(private::ConditionDecl { group_chats_only: #chats, workflow: #workflow, make: #path::#make })
    });
    quote! {
        private::AgentDecl {
            key: private::TypeKey::of::<#path>(),
            options: #path::__foundry_options(
                runtime::AgentOptions::new(#name).description(#description) #scope #labels
                    #(.client(#client))* #(.temperature(#temperature))* #(.max_output_tokens(#tokens))*
            ),
            handoffs: Vec::from([#(#handoffs),*]),
            conditions: Vec::from([#(#conditions),*]),
        }
    }
}

pub(super) fn workflows(model: &Model) -> TokenStream {
    let workflows = model.workflows.iter().map(|workflow| {
        let (name, first) = (&workflow.name.text, workflow.members[0]);
        let members = workflow.members.iter().map(|id| key(model, *id));
        let topology = match workflow.kind {
            WorkflowKind::Handoff => {
                let entry = key(model, first);
                quote!(Handoff { entry: #entry })
            }
            WorkflowKind::GroupChat => quote!(GroupChat { members: Vec::from([#(#members),*]) }),
            WorkflowKind::Sequence => quote!(Sequence { members: Vec::from([#(#members),*]) }),
            WorkflowKind::Graph => {
                let entry = &model.types[first].name.text;
                let nodes = workflow.members.iter().map(|id| node(model, workflow, *id));
                quote!(Graph { entry: #entry, nodes: Vec::from([#(#nodes),*]) })
            }
        };
        quote!(private::WorkflowDecl { name: #name, topology: private::TopologyDecl::#topology })
    });
    quote!(pub(super) fn all() -> Vec<private::WorkflowDecl> { Vec::from([#(#workflows),*]) })
}

pub(super) fn key(model: &Model, id: TypeId) -> TokenStream {
    let path = type_path(&model.types[id]);
    quote!(private::TypeKey::of::<#path>())
}

fn node(model: &Model, graph: &Workflow, id: TypeId) -> TokenStream {
    let ty = &model.types[id];
    let body = match ty.reducer_of(&graph.name.text) {
        Some(reducer) => {
            let (path, make, name) = (type_path(ty), hidden("reducer", reducer.key), &ty.name.text);
            quote!(Reducer(#path::#make(#name)))
        }
        None => {
            let key = key(model, id);
            quote!(Member(#key))
        }
    };
    // The runtime's variants have the names of the model's.
    let join = format_ident!("{}", format!("{:?}", graph.join(ty)));
    let routing = format_ident!("{}", format!("{:?}", graph.routing(model, ty)));
    let edges = ty
        .edges_in(&graph.name.text)
        .filter_map(|declared| edge(model, ty, declared));
    quote! {
        private::NodeDecl {
            body: private::NodeBody::#body,
            join: runtime::topology::Join::#join,
            routing: runtime::topology::Routing::#routing,
            edges: Vec::from([#(#edges),*]),
        }
    }
}

fn edge(model: &Model, source: &Type, edge: &Edge) -> Option<TokenStream> {
    let (from, to) = (
        &source.name.text,
        &model.types[edge.target.declared()?].name.text,
    );
    let when = edge.when.iter().map(|when| &when.text);
    let otherwise = edge.otherwise.as_ref().map(|_| quote!(.otherwise()));
    let optional = (!edge.is_required).then(|| quote!(.optional()));
    let bound = |bound: &Option<(u32, _)>| {
        bound
            .as_ref()
            .map(|(most, _)| Literal::u32_unsuffixed(*most))
            .into_iter()
    };
    let (repeat, max_items) = (bound(&edge.repeat), bound(&edge.max_items));
    let mut plain = quote!(runtime::Edge::new(#from, #to) #(.when(#when))* #otherwise #optional #(.repeat(#repeat))*);
    if edge.each.is_some() {
        let (path, each) = (type_path(source), hidden("each", edge.key));
        plain = quote!(#path::#each(#plain) #(.max_items(#max_items))*);
    }
    let Some(condition) = &edge.condition else {
        return Some(plain);
    };
    let (path, guard, label) = (
        type_path(source),
        hidden("condition", edge.key),
        &condition.text,
    );
    Some(quote!(#path::#guard(#plain).label(#label)))
}
