//! Rules of one line, such as `[m,k] [k,n] -> [m,n]`.
//!
//! `[…]` stands for a tensor's shape, `{…}` for an integer operand's elements, and `_` for anything. Inside them:
//!
//! | Item | Meaning |
//! |---|---|
//! | `n` | A size that is equal wherever it stands. If no operand has it, only a run tells it |
//! | `*s` | Any number of such sizes |
//! | `3`, `@name` | That number, or an attribute's |
//! | `?` | Any size |

use itertools::Itertools;

use super::op::{Op, Outcome, Result, clash, equal_dims, unknown};
use crate::tensor_info::Dims;
use crate::{Dim, TensorInfo};

#[derive(Default)]
struct Bindings(Vec<(&'static str, Dims)>);

pub fn apply(pattern: &'static str, op: &Op) -> Outcome {
    let (operands, results) = pattern.split_once("->").unwrap_or_default();
    let mut bindings = Bindings::default();
    for (index, part) in operands.split_whitespace().enumerate() {
        match part.as_bytes() {
            [b'[', ..] => bindings.bind(part, op.shape(index), index)?,
            [b'{', ..] => bindings.bind(part, op.sizes(index).ok().as_deref(), index)?,
            _ => {}
        }
    }
    Ok(results.split_whitespace().map(|part| TensorInfo::shaped(bindings.shape(part, op))).collect())
}

fn items(part: &'static str) -> impl Iterator<Item = &'static str> + Clone {
    part.trim_matches(['[', ']', '{', '}']).split_terminator(',')
}

impl Bindings {
    fn get(&self, name: &str) -> Option<&Dims> {
        self.0.iter().rfind(|(bound, _)| *bound == name).map(|(_, dims)| dims)
    }

    fn bind(&mut self, part: &'static str, dims: Option<&[Dim]>, operand: usize) -> Result<()> {
        let all = items(part).count();
        let single = items(part).filter(|item| !item.starts_with('*')).count();
        let placeholders = unknown(if dims.is_none() { single } else { 0 });
        let mut rest = dims.unwrap_or(&placeholders);
        let Some(spare) = rest.len().checked_sub(single).filter(|&spare| spare == 0 || all > single) else {
            let has = rest.len();
            let least = if all > single { "at least " } else { "" };
            return clash(match part.starts_with('[') {
                true => format!("operand {operand} has rank {has}, and must have {least}rank {single}"),
                false => format!("operand {operand} has {has} elements, and must have {least}{single}"),
            });
        };
        for item in items(part).filter(|item| dims.is_some() || !item.starts_with('*')) {
            let taken;
            (taken, rest) = rest.split_at(if item.starts_with('*') { spare } else { 1 });
            match (item.parse::<i64>(), self.get(item)) {
                _ if item == "?" => {}
                (Ok(number), _) => {
                    equal_dims(taken, &[number.into()])?;
                }
                (_, Some(bound)) => self.0.push((item, equal_dims(bound, taken)?)),
                (_, None) => self.0.push((item, taken.to_vec())),
            }
        }
        Ok(())
    }

    fn shape(&self, part: &'static str, op: &Op) -> Option<Dims> {
        let each = items(part).map(|item| match (item.split_at(1), self.get(item)) {
            (_, Some(bound)) => Some(bound.clone()),
            (("*" | "_", _), _) => None,
            (("?", _), _) => Some(unknown(1)),
            (("@", attr), _) => Some(vec![op.int(attr).map_or(Dim::UNKNOWN, Dim::size)]),
            _ => Some(vec![item.parse().map_or_else(|_| op.run_time(item), Dim::size)]),
        });
        Some(each.collect::<Option<Vec<_>>>()?.into_iter().concat())
    }
}
