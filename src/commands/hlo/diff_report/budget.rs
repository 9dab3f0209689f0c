//! A limit on one figure, as it is typed after `--max`.

use std::str::FromStr;

use anyhow::{Context as _, Error, Result};
use bytesize::ByteSize;
use itertools::Itertools;

use super::totals::Figure;

#[derive(Clone)]
pub struct Budget {
    pub figure: Figure,
    /// The limit as it was typed.
    pub typed: String,
    limit: Limit,
}

#[derive(Clone, Copy)]
enum Limit {
    /// In billionths of the old figure, so that a growth of just the limit passes.
    Share(u64),
    Growth(u64),
    Ceiling(u64),
}

impl Budget {
    /// Parts a command's arguments into its budgets and the rest.
    pub fn take_from(arguments: &[String]) -> Result<(Vec<Self>, Vec<String>)> {
        let (mut budgets, mut rest, mut words) = (Vec::new(), Vec::new(), arguments.iter());
        while let Some(word) = words.next() {
            match word.strip_prefix("--max=") {
                Some(budget) => budgets.push(budget.parse()?),
                None if word == "--max" => {
                    budgets.push(words.next().context("`--max` has no budget. Write `--max peak=+5%`")?.parse()?);
                }
                None => rest.push(word.clone()),
            }
        }
        Ok((budgets, rest))
    }

    pub fn needs_old(&self) -> bool {
        !matches!(self.limit, Limit::Ceiling(_))
    }

    /// The greatest new figure that passes.
    pub fn allowed(&self, old: u64) -> u64 {
        match self.limit {
            Limit::Share(share) => {
                let growth = u128::from(old) * u128::from(share) / 1_000_000_000;
                old.saturating_add(growth.try_into().unwrap_or(u64::MAX))
            }
            Limit::Growth(growth) => old.saturating_add(growth),
            Limit::Ceiling(ceiling) => ceiling,
        }
    }
}

impl FromStr for Budget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, typed) = text.split_once('=').unwrap_or((text, ""));
        let figure = Figure::ALL.into_iter().find(|figure| figure.name().eq_ignore_ascii_case(name));
        let figure = figure.with_context(|| {
            let names = Figure::ALL.map(Figure::name).iter().join(", ");
            format!("there is no budget for `{name}`. Name one of {names}, as in `--max peak=+5%`")
        })?;
        let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
        let amount = |text: &str| match figure.measure() {
            Some(_) => text.parse().ok().map(|ByteSize(amount)| amount).or_else(|| Some(number(text)? as u64)),
            None => text.parse().ok(),
        };
        let limit = match typed.strip_prefix('+').map(|growth| (growth, growth.strip_suffix('%'))) {
            Some((_, Some(percent))) => number(percent).map(|percent| Limit::Share((percent * 1e7).round() as u64)),
            Some((growth, None)) => amount(growth).map(Limit::Growth),
            None => amount(typed).map(Limit::Ceiling),
        };
        let limit = limit.with_context(|| {
            let (name, amount) = (figure.name(), ["2GB", "2G", "2GB"].get(figure as usize).unwrap_or(&"2"));
            format!("`{text}` is no budget. Write `{name}=+5%` or `{name}=+{amount}` for growth, or `{name}={amount}` in all")
        })?;
        Ok(Self { figure, typed: typed.into(), limit })
    }
}
