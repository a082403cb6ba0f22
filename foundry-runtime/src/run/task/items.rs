//! The two tasks around the items of a node that runs for each one of a list.

use serde_json::Value;

use super::{Assignment, Report};
use crate::error::{Error, ErrorKind};
use crate::limits::MAX_ITEMS;
use crate::session::TaskOutput;
use crate::session::record::Change;
use crate::turn::EventKind;

impl Assignment<'_> {
    /// Makes the list from the source's output, and records it.
    pub(super) async fn make_list(&self) -> Result<Report, Error> {
        let (plan, node) = (self.assigner.plan, self.turn.name());
        let changed = || ErrorKind::Changed {
            difference: format!("no `each` edge leads to `{node}` any more"),
        };
        let (source, output) = self.handed.outputs.first().ok_or_else(changed)?;
        let source = self.assigner.in_plan(*source)?;
        let wiring = &plan.shape.nodes[source];
        let mut edges = wiring.edges.iter().zip(&plan.nodes[source].routes);
        let edge = edges.find(|(edge, _)| plan.shape.nodes[edge.target].name == node);
        let (edge, route) = edge.ok_or_else(changed)?;
        let list = route.each.as_ref().ok_or_else(changed)?(&wiring.name, output)?;
        let (items, limit) = (list.items.len(), edge.each.unwrap_or(MAX_ITEMS));
        if items > limit {
            let node = node.to_owned();
            return Err(ErrorKind::TooManyItems { node, items, limit }.into());
        }
        self.turn.commit(Change::Listed { list }).await?;
        self.turn.emit(|| EventKind::ItemsListed { items });
        Ok(Report::Completed(None))
    }

    /// The outputs of the items that completed, as one array in the list's order.
    pub(super) fn gather(&self) -> Result<TaskOutput, Error> {
        let outputs = self.handed.outputs.iter();
        let values = outputs.map(|(_, output)| output.decode::<Value>(self.turn.name()));
        Ok(TaskOutput::of(values.collect::<Result<_, _>>()?))
    }
}
