//! Loss from each endpoint to each other, in a square that fits the terminal.

use rootrank_fabric::{Flow, Survey};
use rootrank_facts::Arrange;
use rootrank_report::{Block, Style, Table, say};

/// Columns for the margin and the names, and for each cell.
const NAMES: usize = 44;
const CELL: usize = 4;

#[derive(Clone, Copy, Default)]
struct Cell {
    probed: bool,
    sent: u64,
    lost: u64,
    large_only: bool,
}

/// In a large mesh, neighbours share a row and a column.
pub fn blocks(survey: &Survey, style: Style) -> Vec<Block> {
    let mut order = Vec::from_iter(0..survey.endpoints.len());
    order.arrange_by_key(|&at| &survey.endpoints[at].leaf);
    let most = (style.width.saturating_sub(NAMES) / CELL).max(8);
    let groups: Vec<_> = order.chunks(order.len().div_ceil(most)).collect();
    let mut group_of = vec![0; order.len()];
    for (group, members) in groups.iter().enumerate() {
        members.iter().for_each(|&at| group_of[at] = group);
    }
    let mut cells = vec![vec![Cell::default(); groups.len()]; groups.len()];
    survey.flows.iter().for_each(|flow| cells[group_of[flow.from]][group_of[flow.to]].add(flow));

    let rows = (1..).zip(groups.iter().zip(&cells));
    let rows = rows.map(|(number, (members, cells)): (usize, _)| {
        let others = if members.len() > 1 { format!(" +{}", members.len() - 1) } else { String::new() };
        let name = survey.endpoints[members[0]].label() + &others;
        [number.to_string(), name].into_iter().chain(cells.iter().map(Cell::mark)).collect()
    });
    let head =
        [String::new(), String::new()].into_iter().chain((1..=groups.len()).map(|number| number.to_string()));
    let legend = say!(
        style.lang,
        "Percent lost on the round trip from row to column. · none; X all; M only MTU-sized; blank: not probed.",
        "从行到列的往返丢包百分比。· 无丢包；X 全丢；M 仅 MTU 大小的包丢失；空白：未探测。"
    );
    vec![Block::Matrix(Table { head: head.collect(), rows: rows.collect() }), Block::Aside(legend)]
}

impl Cell {
    fn add(&mut self, flow: &Flow) {
        self.probed = true;
        self.sent += u64::from(flow.small.sent.max(flow.unreachable.into()));
        self.lost += u64::from(flow.small.lost().max(flow.unreachable.into()));
        self.large_only |= flow.large.sent > 0 && flow.large.received == 0;
    }

    fn mark(&self) -> String {
        match (self.lost * 100).checked_div(self.sent) {
            _ if !self.probed => String::new(),
            _ if self.lost == 0 => if self.large_only { "M" } else { "·" }.into(),
            Some(100) | None => "X".into(),
            Some(0) => "<1".into(),
            Some(percent) => percent.to_string(),
        }
    }
}
