//! Coverage as a picture that needs no script.
//!
//! Members stand in one column, so no edge crosses a box and the picture fits a phone. An edge that
//! skips ahead runs in a lane on the right, and one that leads back in a lane on the left.

use std::fmt;

use foundry_runtime::topology::NodeKind;

use super::Coverage;
use super::topology::{Diagram, Link, Member};
use crate::text::{Markup, shortened};

const BOX_WIDTH: usize = 220;
const HEAD_HEIGHT: usize = 34;
const ROW_HEIGHT: usize = 19;
const GAP: usize = 30;
const LANE: usize = 14;
const MARGIN: usize = 6;
/// The characters that fit a box.
const LINE_LENGTH: usize = 24;

pub(crate) struct Drawing<'a> {
    pub(crate) coverage: &'a Coverage,
    pub(crate) diagram: &'a Diagram,
}

/// An edge between two places in the column.
struct Route<'a> {
    from: usize,
    to: usize,
    link: &'a Link,
    /// Counted from 1, outwards. An edge to the next box needs none.
    lane: usize,
}

impl Route<'_> {
    fn leads_back(&self) -> bool {
        self.to <= self.from
    }

    fn span(&self) -> (usize, usize) {
        (self.from.min(self.to), self.from.max(self.to))
    }
}

/// The members' indices, each before those that it leads to unless they are in a loop.
fn column(members: &[Member]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; members.len()]);
    for root in 0..members.len() {
        let (mut stack, mut ended) = (Vec::new(), Vec::new());
        if !std::mem::replace(&mut is_seen[root], true) {
            stack.push((root, members[root].edges.iter().rev()));
        }
        while let Some((member, edges)) = stack.last_mut() {
            match edges.find(|link| !is_seen[link.target]) {
                Some(link) => {
                    is_seen[link.target] = true;
                    stack.push((link.target, members[link.target].edges.iter().rev()));
                }
                None => {
                    ended.push(*member);
                    stack.pop();
                }
            }
        }
        order.extend(ended.into_iter().rev());
    }
    order
}

/// Gives the shortest edges the innermost lanes.
fn routes<'a>(members: &'a [Member], order: &[usize]) -> Vec<Route<'a>> {
    let mut places = vec![0; members.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(place, &member)| places[member] = place);
    let mut routes = Vec::new();
    for (from, &member) in order.iter().enumerate() {
        let route = |link: &'a Link| Route {
            from,
            to: places[link.target],
            link,
            lane: 0,
        };
        routes.extend(members[member].edges.iter().map(route));
    }
    routes.sort_by_key(|route| route.from.abs_diff(route.to));
    for index in 0..routes.len() {
        let (this, (top, bottom)) = (&routes[index], routes[index].span());
        let beside = routes[..index]
            .iter()
            .filter(|other| other.leads_back() == this.leads_back());
        let overlaps = |other: &&Route<'_>| match other.lane {
            0 => other.from == this.from,
            _ => other.span().0 <= bottom && top <= other.span().1,
        };
        let taken: Vec<_> = beside.filter(overlaps).map(|other| other.lane).collect();
        let first = usize::from(this.to != this.from + 1);
        routes[index].lane = (first..)
            .find(|lane| !taken.contains(lane))
            .unwrap_or(first);
    }
    routes
}

impl Drawing<'_> {
    fn class(&self, id: usize) -> &'static str {
        if self.coverage.has(id) {
            "reached"
        } else {
            "unreached"
        }
    }

    /// The lines under a member's name, each with its id.
    fn rows(&self, member: &Member) -> Vec<(usize, String)> {
        let mark = |id| if self.coverage.has(id) { '✓' } else { '✗' };
        let tools = member
            .tools
            .iter()
            .map(|(id, name)| (*id, format!("{} {name}", mark(*id))));
        let nested = member
            .nested
            .iter()
            .map(|&index| &self.coverage.diagrams[index]);
        tools
            .chain(nested.map(|inner| (inner.members[0].id, format!("↳ runs {}", inner.name))))
            .collect()
    }

    fn draw_member(
        &self,
        f: &mut fmt::Formatter<'_>,
        member: &Member,
        x: usize,
        (y, height): (usize, usize),
    ) -> fmt::Result {
        let (class, radius) = (
            self.class(member.id),
            if member.kind == NodeKind::Agent {
                12
            } else {
                2
            },
        );
        let (name, shown) = (
            Markup(&member.name),
            shortened(&member.name, LINE_LENGTH - 2),
        );
        write!(
            f,
            r#"<g class="member {class}"><title>{name}: {class}</title>"#
        )?;
        write!(
            f,
            r#"<rect x="{x}" y="{y}" width="{BOX_WIDTH}" height="{height}" rx="{radius}"/>"#
        )?;
        write!(
            f,
            r#"<text x="{}" y="{}">{}</text></g>"#,
            x + 14,
            y + 22,
            Markup(&shown)
        )?;
        for (index, (id, text)) in self.rows(member).iter().enumerate() {
            let (class, y) = (self.class(*id), y + 22 + (index + 1) * ROW_HEIGHT);
            let shown = shortened(text, LINE_LENGTH);
            write!(
                f,
                r#"<text class="row {class}" x="{}" y="{y}">{}</text>"#,
                x + 14,
                Markup(&shown)
            )?;
        }
        Ok(())
    }

    fn draw_route(
        &self,
        f: &mut fmt::Formatter<'_>,
        route: &Route<'_>,
        left: usize,
        boxes: &[(usize, usize)],
    ) -> fmt::Result {
        let ((from_top, from_height), (to_top, _)) = (boxes[route.from], boxes[route.to]);
        write!(f, r#"<g class="edge {}">"#, self.class(route.link.id))?;
        if route.lane == 0 {
            let (x, y) = (left + 28, from_top + from_height);
            write!(
                f,
                r#"<path d="M{x} {y}V{}"/><path class="head" d="M{x} {to_top}l-4-8h8z"/>"#,
                to_top - 6
            )?;
            if let Some(label) = &route.link.label {
                write!(
                    f,
                    r#"<text x="{}" y="{}">{}</text>"#,
                    x + 10,
                    y + 19,
                    Markup(&shortened(label, LINE_LENGTH))
                )?;
            }
        } else {
            let (side, lane, out) = match route.leads_back() {
                true => (left, left - LANE * route.lane - 6, -8),
                false => (
                    left + BOX_WIDTH,
                    left + BOX_WIDTH + LANE * route.lane + 6,
                    8,
                ),
            };
            let (start, end) = (from_top + 23, to_top + 12);
            write!(f, r#"<path d="M{side} {start}H{lane}V{end}H{side}"/>"#)?;
            write!(f, r#"<path class="head" d="M{side} {end}l{out}-4v8z"/>"#)?;
        }
        let target = Markup(&self.diagram.members[route.link.target].name);
        let label = Markup(route.link.label.as_deref().unwrap_or_default());
        write!(f, "<title>to {target} {label}</title></g>")
    }
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members = &self.diagram.members;
        let order = column(members);
        let mut routes = routes(members, &order);
        let lanes = |leads_back| {
            let on_side = routes
                .iter()
                .filter(|route| route.leads_back() == leads_back);
            on_side
                .map(|route| route.lane * LANE + 6)
                .max()
                .unwrap_or(0)
        };
        let left = MARGIN + lanes(true);
        let width = left + BOX_WIDTH + lanes(false) + MARGIN;
        // Each member's top and height, in the column's order.
        let (mut boxes, mut top) = (Vec::new(), MARGIN);
        for &member in &order {
            let height = HEAD_HEIGHT + self.rows(&members[member]).len() * ROW_HEIGHT;
            boxes.push((top, height));
            top += height + GAP;
        }
        let (height, title) = (top + MARGIN - GAP, self.diagram.title());
        write!(
            f,
            r#"<svg viewBox="0 0 {width} {height}" width="{width}" role="img" aria-label="{}">"#,
            Markup(&title)
        )?;
        for (&member, &place) in order.iter().zip(&boxes) {
            self.draw_member(f, &members[member], left, place)?;
        }
        // Where edges share their last stretch, one that was not reached must be on top.
        routes.sort_by_key(|route| !self.coverage.has(route.link.id));
        routes
            .iter()
            .try_for_each(|route| self.draw_route(f, route, left, &boxes))?;
        f.write_str("</svg>")
    }
}
