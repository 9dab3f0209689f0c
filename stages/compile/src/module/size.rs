//! Symbolic sizes as JAX writes them, such as `2*floordiv(b, 3) - 1`, and the least values that meet constraints on them.

use std::collections::BTreeMap;

/// A longer text is not read, which bounds how deep a size nests.
const LONGEST: usize = 400;
/// How far a name is raised one by one, which any modulus that people use is within.
const STEPS: i64 = 4096;
/// How often names are raised before the constraints are taken to have no solution.
const ROUNDS: usize = 200;

pub type Sizes = BTreeMap<String, i64>;
type Operator = fn(i64, i64) -> Option<i64>;

#[derive(Clone, Debug)]
pub enum Size {
    Number(i64),
    Name(String),
    /// The operator, between each two of the sizes.
    Fold(Operator, Vec<Size>),
}

/// That a size is 0, or else that it is at least 0.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub size: Size,
    pub is_equality: bool,
    /// As the user wrote it, such as `b >= 4`.
    pub rule: String,
}

/// Python's, which rounds down.
fn floordiv(a: i64, b: i64) -> Option<i64> {
    Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)))
}

fn function(name: &str) -> Option<Operator> {
    Some(match name {
        "floordiv" => floordiv,
        "mod" => |a, b| a.checked_sub(floordiv(a, b)?.checked_mul(b)?),
        "max" => |a, b| Some(a.max(b)),
        "min" => |a, b| Some(a.min(b)),
        _ => return None,
    })
}

struct Parser<'t>(&'t str);

impl Parser<'_> {
    fn take(&mut self, mark: char) -> bool {
        self.0.trim_start().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn sum(&mut self) -> Option<Size> {
        let mut terms = Vec::new();
        loop {
            let sign = if self.take('-') { -1 } else { i64::from(self.take('+') || terms.is_empty()) };
            if sign == 0 {
                return Some(Size::Fold(i64::checked_add, terms));
            }
            let mut factors = vec![Size::Number(sign), self.power()?];
            while self.take('*') {
                factors.push(self.power()?);
            }
            terms.push(Size::product(factors));
        }
    }

    fn power(&mut self) -> Option<Size> {
        let base = self.atom()?;
        let raise: Operator = |a, b| a.checked_pow(b.try_into().ok()?);
        Some(if self.take('^') { Size::Fold(raise, vec![base, self.atom()?]) } else { base })
    }

    fn atom(&mut self) -> Option<Size> {
        let text = self.0.trim_start();
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        self.0 = rest;
        if !self.take('(') {
            return word.parse().map(Size::Number).ok().or_else(|| (!word.is_empty()).then(|| Size::Name(word.into())));
        }
        let first = self.sum()?;
        let whole = if self.take(',') { Size::Fold(function(word)?, vec![first, self.sum()?]) } else { first };
        self.take(')').then_some(whole)
    }
}

impl Size {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser(Some(text).filter(|text| text.len() <= LONGEST)?);
        parser.sum().filter(|_| parser.0.trim().is_empty())
    }

    pub fn product(factors: impl IntoIterator<Item = Self>) -> Self {
        Self::Fold(i64::checked_mul, [Self::Number(1)].into_iter().chain(factors).collect())
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Fold(_, parts) => parts.iter().flat_map(Self::names).collect(),
        }
    }

    pub fn at(&self, size_of: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Name(name) => size_of(name),
            Self::Fold(operator, parts) => {
                let (first, rest) = parts.split_first()?;
                rest.iter().try_fold(first.at(size_of)?, |left, right| operator(left, right.at(size_of)?))
            }
        }
    }
}

impl Constraint {
    pub fn equal(size: Size, number: i64) -> Self {
        Self {
            size: Size::Fold(i64::checked_sub, vec![size, Size::Number(number)]),
            is_equality: true,
            rule: String::new(),
        }
    }

    pub fn holds(&self, sizes: &Sizes) -> bool {
        self.accepts(self.size.at(&|name| sizes.get(name).copied()))
    }

    fn accepts(&self, value: Option<i64>) -> bool {
        value.is_some_and(|value| value == 0 || value > 0 && !self.is_equality)
    }

    /// The least value of `name`, above its present one, at which this holds.
    fn raise(&self, name: &str, sizes: &Sizes) -> Option<i64> {
        let with = |value| self.size.at(&|each| if each == name { Some(value) } else { sizes.get(each).copied() });
        let present = *sizes.get(name)?;
        let far = || {
            // XLA's sizes have 32 bits. A size that overflows counts as large enough.
            let (mut low, mut high) = (present, i32::MAX.into());
            while high - low > 1 {
                let middle = low.midpoint(high);
                if with(middle).is_none_or(|value| value >= 0) { high = middle } else { low = middle }
            }
            high
        };
        (present + 1..present + STEPS).chain(std::iter::once_with(far)).find(|&value| self.accepts(with(value)))
    }
}

/// Raises the names that are free until the constraints hold, as far as that can be done. XLA checks the result.
pub fn raise_to_meet(constraints: &[Constraint], sizes: &mut Sizes, is_free: impl Fn(&str) -> bool) {
    let start = sizes.clone();
    for _ in 0..ROUNDS {
        let mut broken = constraints.iter().filter(|each| !each.holds(sizes));
        let step = broken.find_map(|constraint| {
            let free = constraint.size.names().into_iter().filter(|name| is_free(name));
            free.filter_map(|name| Some((constraint.raise(name, sizes)?, name))).min()
        });
        let Some((value, name)) = step else { return };
        sizes.insert(name.into(), value);
    }
    *sizes = start;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_python() {
        let at = |text| Size::parse(text)?.at(&|_| Some(7));
        let texts = ["2*b + 1", "- b^2 + 3*b*c", "floordiv(- b, 2)", "mod(- b, 3)", "max(b - 9, min(1, b))"];
        assert_eq!(texts.map(at), [15, 98, -4, 2, 1].map(Some));
        assert_eq!(["b +", "f(b, 1)", "(b", "mod(b, 0)", "b^99", "b b", ""].map(at), [None; 7]);
    }

    #[test]
    fn free_names_get_the_least_sizes_that_are_allowed() {
        let least = |texts: &[(&str, bool)]| {
            let each = texts.iter().map(|&(text, is_equality)| Constraint {
                size: Size::parse(text).unwrap(),
                is_equality,
                rule: text.into(),
            });
            let mut sizes = Sizes::from([("a".into(), 1), ("b".into(), 1), ("given".into(), 10)]);
            raise_to_meet(&Vec::from_iter(each), &mut sizes, |name| name != "given");
            Vec::from_iter(sizes.into_values())
        };
        assert_eq!(least(&[("mod(a, 3)", true), ("a - b", false), ("b - given", false)]), [12, 10, 10]);
        assert_eq!(least(&[("a - 1000000", false), ("2*b - 600000", true)]), [1_000_000, 300_000, 10]);
        assert_eq!(least(&[("given - 11", false), ("a - b - 1", false), ("b - a - 1", false)]), [1, 1, 10]);
    }
}
