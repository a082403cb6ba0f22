//! The attributes that place a struct in a graph.

use super::Resolver;
use super::arguments::Arguments;
use super::methods::Role;
use super::names::Definition;
use crate::marker::Marker;
use crate::model::{Edge, Entry, Name, NodeSettings, Reducer, Sees, TypeId};

impl Resolver<'_, '_> {
    pub(super) fn connect_to_graph(
        &mut self,
        id: TypeId,
        definition: &Definition,
        (marker, key): (Marker, u64),
        arguments: &mut Arguments<'_>,
    ) -> Option<()> {
        let graph = arguments.subject("the graph's name");
        match marker {
            Marker::GraphEntry => {
                let routing = arguments.keyword("routing");
                self.marks(id).entries.push(Entry {
                    graph: graph?,
                    routing,
                });
            }
            Marker::GraphNode => {
                let (join, routing) = (arguments.keyword("join"), arguments.keyword("routing"));
                let terminal = arguments.flag("terminal");
                let sees = self.sees(definition, arguments);
                self.marks(id).nodes.push(NodeSettings {
                    graph: graph?,
                    join,
                    routing,
                    terminal,
                    sees,
                });
            }
            Marker::GraphReducer => {
                let is_named = arguments.has("method");
                let method = arguments.method("method", &definition.item.name);
                let graph = graph?;
                let is_known = method.is_some() || !is_named;
                let method = method.unwrap_or_else(|| Name {
                    text: "reduce".to_owned(),
                    place: graph.place.clone(),
                });
                if is_known {
                    self.check_method(definition, &method, Role::Reducer);
                }
                self.marks(id).reducers.push(Reducer { graph, method, key });
            }
            _ => {
                let otherwise = arguments.flag("otherwise");
                let is_required = arguments.switch("required").is_none_or(|(value, _)| value);
                let condition = arguments.method("condition", &definition.item.name);
                let each = arguments.method("each", &definition.item.name);
                let (repeat, max_items) = (arguments.bound("repeat"), arguments.bound("max_items"));
                let (when, target) = (arguments.text("when"), arguments.target());
                let (graph, target) = (graph?, self.type_reference(definition, target?));
                if let Some(condition) = &condition {
                    self.check_method(definition, condition, Role::Condition);
                }
                let each = each.map(|method| self.each(definition, method));
                let edge = Edge {
                    graph,
                    target,
                    condition,
                    when,
                    otherwise,
                    is_required,
                    repeat,
                    each,
                    max_items,
                    key,
                };
                self.marks(id).edges.push(edge);
            }
        }
        Some(())
    }

    pub(super) fn sees(
        &mut self,
        definition: &Definition,
        arguments: &mut Arguments<'_>,
    ) -> Option<Sees> {
        let place = arguments.place_of_key("sees");
        let paths = arguments.paths("sees")?.into_iter();
        let (input, nodes): (Vec<_>, Vec<_>) =
            paths.partition(|path| path.as_word() == Some("input"));
        Some(Sees {
            place: place?,
            input: !input.is_empty(),
            nodes: nodes
                .iter()
                .map(|path| self.type_reference(definition, path))
                .collect(),
        })
    }
}
