//! The rows of `:cost` for HLO.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Computation, Cost, Costs, Instruction, Module, Runs};
use tfx_model::without_calls;

use super::listing::Listing;

#[derive(Serialize)]
pub struct Rows<'m> {
    /// In the order of XLA's own count.
    #[serde(rename = "rows")]
    pub kept: Vec<Row<'m>>,
    /// With those that are not kept.
    #[serde(skip)]
    pub count: usize,
    #[serde(skip)]
    pub has_inferred: bool,
}

#[derive(Serialize)]
pub struct Row<'m> {
    #[serde(flatten)]
    cost: Cost,
    pub name: Cow<'m, str>,
    pub instructions: usize,
    /// How many of them have their source op from a neighbour.
    pub inferred: usize,
    pub per_run: Cost,
    /// How often its costliest instruction runs.
    #[serde(skip)]
    pub runs: Runs,
    #[serde(skip)]
    pub costliest: Instruction<'m>,
    /// The figure by which it is the costliest.
    #[serde(skip)]
    greatest: u64,
}

impl Row<'_> {
    fn add(&mut self, other: &Self) {
        let is_in_open_loop = self.runs.is_in_open_loop || other.runs.is_in_open_loop;
        if other.greatest >= self.greatest {
            (self.greatest, self.costliest, self.runs) = (other.greatest, other.costliest, other.runs);
        }
        self.runs.is_in_open_loop = is_in_open_loop;
        (self.cost, self.per_run) = (self.cost.plus(other.cost), self.per_run.plus(other.per_run));
        self.instructions += other.instructions;
        self.inferred += other.inferred;
    }

    fn order(&self, other: &Self, listing: &Listing) -> Ordering {
        listing.rank(self.cost).cmp(&listing.rank(other.cost)).then_with(|| self.name.cmp(&other.name))
    }
}

impl<'m> Rows<'m> {
    /// `ways` are XLA's count and that of one run. With `most`, it keeps only the rows that cost most in one run.
    pub fn of(
        module: &'m Module,
        ways: [&Costs<'m>; 2],
        runs: &[Runs],
        listing: &Listing,
        most: Option<usize>,
    ) -> Self {
        let is_grouped = listing.by != "instruction";
        let shares = ways.map(|costs| costs.shares(is_grouped));
        // The two can take different branches of a conditional.
        let counts = |each: &Computation| shares.iter().any(|shares| shares.counts_in(*each));
        let computations = module.bottom_up().into_iter().rev().filter(counts).collect_vec();
        let lenders = match listing.by {
            "op" => ways[0].lenders(|each| each.metadata("op_name").is_some()),
            _ => Vec::new(),
        };
        let singles = computations.iter().flat_map(|each| each.instructions()).filter_map(|each| {
            let [cost, per_run] = [shares[0].of(each), shares[1].of(each)];
            let lender = lenders.get(each.index).copied().flatten();
            (cost != Cost::default() || per_run != Cost::default()).then(|| Row {
                cost,
                name: name(each, lender.map(|op| op.instruction), listing.by),
                instructions: 1,
                inferred: lender.is_some_and(|op| op.is_inferred).into(),
                per_run,
                runs: runs[each.computation().index],
                costliest: each,
                greatest: listing.measure(per_run),
            })
        });

        // Most rows have one instruction. Those are ranked as they come, since a million would take 150 MB.
        let has_namesake = if is_grouped { Vec::new() } else { module.namesakes(&computations) };
        let (mut groups, mut count) = (HashMap::<Cow<str>, Row>::new(), 0);
        let alone = singles.filter_map(|row| {
            if !is_grouped && !has_namesake[row.costliest.index] {
                count += 1;
                return Some(row);
            }
            groups.entry(row.name.clone()).and_modify(|group| group.add(&row)).or_insert(row);
            None
        });
        let alone = costliest(alone, most, listing);
        let (count, has_inferred) = (count + groups.len(), groups.values().any(|row| row.inferred > 0));
        let mut kept = costliest(alone.into_iter().chain(groups.into_values()), most, listing);
        kept.sort_unstable_by(|a, b| a.order(b, listing));
        Self { kept, count, has_inferred }
    }
}

fn name<'m>(instruction: Instruction<'m>, lender: Option<Instruction>, by: &str) -> Cow<'m, str> {
    match by {
        "instruction" => instruction.name().into(),
        "opcode" => instruction.opcode().into(),
        "op" => {
            lender.and_then(|op| op.metadata("op_name")).map_or("(no source op)".into(), |op| without_calls(op).into())
        }
        _ => instruction.source().map_or("(no source line)".into(), |source| source.to_string().into()),
    }
}

fn costliest<'m>(rows: impl Iterator<Item = Row<'m>>, most: Option<usize>, listing: &Listing) -> Vec<Row<'m>> {
    let order = |a: &Row<'m>, b: &Row<'m>| {
        listing.rank(a.per_run).cmp(&listing.rank(b.per_run)).then_with(|| a.order(b, listing))
    };
    match most {
        Some(most) => rows.k_smallest_relaxed_by(most, order).collect(),
        None => rows.collect(),
    }
}
