//! Whether what a member reads is there when it starts: `OutputOf`, `sees` and `Item`.

use super::handoffs::identity;
use super::{Checker, where_is};
use crate::digest::{HashMap, HashSet};
use crate::finding::Place;
use crate::flow::{Flow, Node, Progress};
use crate::model::{
    DataType, Each, Read, Reference, Referent, Type, TypeId, Workflow, WorkflowKind,
};
use crate::rules::Code;

/// One workflow, and the progress that has been worked out in it.
struct Reader<'f, 'm> {
    workflow: &'m Workflow,
    flow: &'f Flow<'m>,
    known: HashMap<Node, Vec<Progress>>,
}

impl Reader<'_, '_> {
    fn progress(&mut self, source: TypeId, reader: Node) -> Progress {
        match self.flow.node(source) {
            None => Progress::NotUpstream,
            Some(source) if self.flow.is_just_before(source, reader) => Progress::Finished,
            Some(source) => self
                .known
                .entry(source)
                .or_insert_with(|| self.flow.progress_of(source))[reader],
        }
    }

    fn title(&self) -> String {
        format!(
            "{} `{}`",
            self.workflow.kind.noun(),
            self.workflow.name.text
        )
    }
}

/// Each place where a type stands: a workflow's index, and the `each` that leads to it there.
type Places<'m> = Vec<(usize, Option<&'m Each>)>;

impl<'m> Checker<'m> {
    pub(super) fn data(&mut self) {
        let model = self.model;
        model.types.iter().for_each(|ty| self.sources(ty));
        // A lost edge would make what is upstream look as if it were not.
        let is_whole = !self.has(Code::EdgeTarget) && !self.has(Code::NoEntry);
        let mut places: Vec<Places<'m>> = vec![Vec::new(); model.types.len()];
        for (index, workflow) in model.workflows.iter().enumerate() {
            let Some(flow) = Flow::of(model, workflow).filter(|_| is_whole) else {
                continue;
            };
            let before = self.findings.len();
            if workflow.kind == WorkflowKind::Graph {
                self.loops_and_lists(workflow, &flow);
            }
            if self.findings.len() != before {
                continue;
            }
            let mut reader = Reader {
                workflow,
                flow: &flow,
                known: HashMap::default(),
            };
            for (node, id) in workflow.members.iter().enumerate() {
                self.member(&mut reader, node, &model.types[*id]);
                places[*id].push((
                    index,
                    flow.each_into(node).and_then(|edge| edge.each.as_ref()),
                ));
            }
        }
        self.items(&places);
    }

    /// What is wrong with a type's reads in any workflow.
    fn sources(&mut self, ty: &Type) {
        let name = &ty.ident.text;
        for read in ty.reads() {
            self.source(&read.node, &read.place);
        }
        let in_graphs = ty.marks.nodes.iter().map(|settings| &settings.sees);
        let in_sequences = ty.marks.sequences.iter().map(|membership| &membership.sees);
        for sees in in_graphs.chain(in_sequences).flatten() {
            if ty.step.is_some() || !ty.marks.reducers.is_empty() {
                let message = format!("`sees` has no effect on the {} `{name}`", ty.role());
                let help = "remove it: a step names what it reads with `OutputOf`";
                self.error(Code::CannotTakePart, &sees.place, message, help);
            }
            sees.nodes
                .iter()
                .for_each(|node| self.source(node, &node.written.place));
            let nodes = sees
                .nodes
                .iter()
                .map(|node| (identity(node), &node.written));
            self.repeats(nodes, |node| format!("`{node}` in what `{name}` sees"));
        }
    }

    fn source(&mut self, node: &Reference<TypeId>, place: &Place) {
        let (name, types) = (&node.written.text, &self.model.types);
        let is_node = |ty: &&Type| ty.role() != "none";
        let (message, help) = match node.target {
            Referent::Declared(id) if is_node(&&types[id]) => return,
            Referent::Faulty => return,
            Referent::Missing => {
                let nodes = self.searches.among(types).filter(is_node);
                let help = where_is(name, nodes.map(|ty| (&ty.ident.text, &ty.path)));
                (format!("cannot find node `{name}` in this scope"), help)
            }
            _ => (
                format!("`{name}` is not a node that this crate declares"),
                "name the struct of an agent, a step, a reducer or a workflow".to_owned(),
            ),
        };
        self.error(Code::NotUpstream, place, message, help);
    }

    fn member(&mut self, reader: &mut Reader<'_, 'm>, node: Node, ty: &Type) {
        let seen = reader
            .workflow
            .sees(ty)
            .into_iter()
            .flat_map(|sees| &sees.nodes);
        let seen = seen.map(|source| (source, &source.written.place, None));
        let read = ty
            .reads()
            .iter()
            .map(|read| (&read.node, &read.place, Some(read)));
        for (source, place, read) in seen.chain(read) {
            let Some(id) = source
                .declared()
                .filter(|id| self.model.types[*id].role() != "none")
            else {
                continue;
            };
            let name = &source.written.text;
            match (reader.progress(id, node), reader.flow.node(id)) {
                (Progress::NotUpstream, _) | (_, None) => {
                    let message = format!(
                        "`{name}` is not upstream of `{}` in {}",
                        ty.ident.text,
                        reader.title()
                    );
                    let help = match reader.workflow.kind {
                        WorkflowKind::Graph => format!(
                            "add edges that lead from `{name}` to here, or name another node"
                        ),
                        _ => format!("make `{name}` an earlier member, or name another"),
                    };
                    self.error(Code::NotUpstream, place, message, help);
                }
                (progress, Some(source)) => {
                    let is_list = reader.flow.each_into(source).is_some();
                    read.into_iter()
                        .for_each(|read| self.read(reader, ty, read, progress, is_list));
                }
            }
        }
    }

    fn read(
        &mut self,
        reader: &Reader<'_, '_>,
        step: &Type,
        read: &Read,
        progress: Progress,
        is_list: bool,
    ) {
        let (name, step) = (&read.node.written.text, &step.ident.text);
        let fault = match progress {
            _ if is_list && !read.is_list => "runs for each item".to_owned(),
            _ if !is_list && read.is_list => "does not run for each item".to_owned(),
            _ if read.is_optional => return,
            Progress::MayBeRunning => {
                format!("may still be running when `{step}` starts, past a `wait_any`")
            }
            Progress::MayBeSkipped => {
                format!("may have been skipped, or have failed, when `{step}` starts")
            }
            Progress::Finished | Progress::NotUpstream => return,
        };
        let mut wanted = format!("OutputOf<{name}>");
        if is_list {
            wanted = format!("Vec<{wanted}>");
        }
        if progress != Progress::Finished {
            wanted = format!("Option<{wanted}>");
        }
        let message = format!("in {}, `{name}` {fault}", reader.title());
        self.error(
            Code::UnsureRead,
            &read.place,
            message,
            format!("take `{wanted}`"),
        );
    }

    /// A step has an item where an `each` leads to it, or to a workflow that it is in.
    fn items(&mut self, places: &[Places<'m>]) {
        let model = self.model;
        let mut stand_ins: HashMap<usize, Places<'m>> = HashMap::default();
        for (ty, own) in model.types.iter().zip(places) {
            if let Some(workflow) = ty.nested.as_ref().and_then(|nested| nested.workflow()) {
                stand_ins.entry(workflow).or_default().extend(own);
            }
        }
        let delegates = model.types.iter().flat_map(Type::delegates);
        let delegated: HashSet<_> = delegates
            .filter_map(|delegate| {
                model.types[delegate.declared()?]
                    .nested
                    .as_ref()?
                    .workflow()
            })
            .collect();
        let is_partial = self.has(Code::LoopOrList) || self.has(Code::GraphCycle);
        for (ty, own) in model.types.iter().zip(places).filter(|_| !is_partial) {
            for item in ty.step.iter().flat_map(|step| &step.items) {
                let (mut work, mut seen) = (own.clone(), HashSet::default());
                while let Some((index, each)) = work.pop() {
                    let outer = stand_ins
                        .get(&index)
                        .filter(|outer| !outer.is_empty() && !delegated.contains(&index));
                    match (each, outer) {
                        (Some(each), _) => self.item(item, each),
                        _ if !seen.insert(index) => {}
                        (None, Some(outer)) => work.extend(outer),
                        (None, None) => {
                            let workflow = &model.workflows[index];
                            let (noun, name) = (workflow.kind.noun(), &workflow.name.text);
                            let message = format!(
                                "`{}` takes an item, but has none in {noun} `{name}`",
                                ty.ident.text
                            );
                            let help = "put `each = method` on the edge that leads to it, or to its workflow";
                            self.error(Code::LoopOrList, &item.written.place, message, help);
                        }
                    }
                }
            }
        }
    }

    fn item(&mut self, taken: &DataType, each: &Each) {
        if let Some(listed) = each
            .item
            .as_ref()
            .filter(|listed| listed.identity != taken.identity)
        {
            let message = format!(
                "the item is taken as `{}`, but `{}` at {} lists `{}`",
                taken.written.text, each.method.text, listed.written.place, listed.written.text,
            );
            self.error(
                Code::LoopOrList,
                &taken.written.place,
                message,
                "write the same type in both places",
            );
        }
    }
}
