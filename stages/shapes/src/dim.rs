//! One size, or one element of an integer tensor, as far as it is known.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Sub};
use std::sync::Arc;

use crate::polynomial::{Atom, Polynomial};
use crate::trace::Origin;

#[derive(Clone, Debug, Default)]
pub struct Dim {
    form: Form,
    /// What it was copied or computed from. This plays no part in comparisons.
    pub(crate) from: [Option<Origin>; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Form {
    #[default]
    Unknown,
    Number(i64),
    Symbolic(Arc<Polynomial>),
}

impl Dim {
    pub const UNKNOWN: Self = Self { form: Form::Unknown, from: [None; 2] };

    pub fn symbol(name: &str) -> Self {
        Self { form: Form::of(Some(Atom::Symbol(name.into()).into())), ..Self::UNKNOWN }
    }

    pub(crate) fn opaque(identity: u64) -> Self {
        Self { form: Form::of(Some(Atom::Opaque(identity).into())), ..Self::UNKNOWN }
    }

    /// As files write sizes: a negative one is open.
    pub(crate) fn size(number: i64) -> Self {
        if number < 0 { Self::UNKNOWN } else { number.into() }
    }

    pub fn number(&self) -> Option<i64> {
        if let Form::Number(number) = self.form { Some(number) } else { None }
    }

    pub(crate) fn is(&self, number: i64) -> bool {
        self.number() == Some(number)
    }

    /// Whether it is a number, or an expression in the inputs' sizes.
    pub fn is_known(&self) -> bool {
        match &self.form {
            Form::Symbolic(polynomial) => !polynomial.is_opaque(),
            form => *form != Form::Unknown,
        }
    }

    /// Whether it is sure to be equal, which two unknown values are not.
    pub(crate) fn equals(&self, other: &Self) -> bool {
        self == other && self.form != Form::Unknown
    }

    /// Whether this is sure to hold.
    pub(crate) fn is_at_most(&self, other: impl Into<Self>) -> bool {
        let other = other.into();
        match self.number().zip(other.number()) {
            Some((a, b)) => a <= b,
            None => self.polynomial().zip(other.polynomial()).is_some_and(|(a, b)| a.is_at_most(&b)),
        }
    }

    pub(crate) fn is_at_least(&self, other: impl Into<Self>) -> bool {
        other.into().is_at_most(self)
    }

    pub fn symbols(&self) -> Vec<&str> {
        if let Form::Symbolic(polynomial) = &self.form { polynomial.symbols() } else { Vec::new() }
    }

    /// With the names that `size_of` knows replaced, and with nothing left that belongs to one inference.
    pub fn substitute(&self, size_of: &dyn Fn(&str) -> Option<i64>) -> Self {
        let form = match &self.form {
            Form::Symbolic(polynomial) if self.is_known() => Form::of(polynomial.substitute(size_of)),
            Form::Number(number) => Form::Number(*number),
            _ => Form::Unknown,
        };
        Self { form, ..Self::UNKNOWN }
    }

    /// Gives other identities to its sizes that only a run tells.
    pub(crate) fn rename(&mut self, rename: &mut dyn FnMut(u64) -> u64) {
        if let Form::Symbolic(polynomial) = &mut self.form
            && polynomial.is_opaque()
        {
            *polynomial = Arc::new(polynomial.renamed(rename));
        }
    }

    /// Unknown, and traced to this.
    pub(crate) fn forgotten(&self) -> Self {
        Self { form: Form::Unknown, ..*self }
    }

    /// The better known of two that are to be equal, unless they cannot be.
    pub(crate) fn meet(&self, other: &Self) -> Option<Self> {
        let rank = |dim: &Self| (dim.number().is_some(), dim.is_known(), dim.form != Form::Unknown);
        let differ = (self - other).number().is_some_and(|difference| difference != 0);
        (!differ).then(|| if rank(other) > rank(self) { other } else { self }.clone())
    }

    /// What holds of both.
    pub(crate) fn join(&self, other: &Self) -> Self {
        match self.is_known() && other.is_known() {
            _ if self == other => self.clone(),
            true => Self::UNKNOWN,
            false => if self.is_known() { other } else { self }.forgotten(),
        }
    }

    pub(crate) fn floor_div(&self, divisor: impl Into<Self>) -> Self {
        let of_numbers = |a: i64, b| a.checked_div(b).map(|_| num_integer::div_floor(a, b));
        self.combine(&divisor.into(), of_numbers, Polynomial::floor_div)
    }

    pub(crate) fn ceil_div(&self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        (self + &divisor - 1).floor_div(divisor)
    }

    pub(crate) fn floor_mod(&self, divisor: &Self) -> Self {
        self - self.floor_div(divisor) * divisor
    }

    pub(crate) fn min(&self, other: impl Into<Self>) -> Self {
        self.combine(&other.into(), |a, b| Some(a.min(b)), Polynomial::min)
    }

    pub(crate) fn max(&self, other: impl Into<Self>) -> Self {
        self.combine(&other.into(), |a, b| Some(a.max(b)), Polynomial::max)
    }

    fn polynomial(&self) -> Option<Cow<'_, Polynomial>> {
        match &self.form {
            Form::Unknown => None,
            Form::Number(number) => Some(Cow::Owned((*number).into())),
            Form::Symbolic(polynomial) => Some(Cow::Borrowed(polynomial)),
        }
    }

    fn combine(
        &self,
        other: &Self,
        of_numbers: fn(i64, i64) -> Option<i64>,
        of_polynomials: fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Self {
        let form = match self.number().zip(other.number()) {
            Some((a, b)) => of_numbers(a, b).map_or(Form::Unknown, Form::Number),
            None => Form::of(self.polynomial().zip(other.polynomial()).and_then(|(a, b)| of_polynomials(&a, &b))),
        };
        // The less known operand explains the result best, so it leads.
        let rank = |dim: &Self| (dim.is_known(), dim.number().is_some());
        let [first, second] = if rank(other) < rank(self) { [other, self] } else { [self, other] };
        let is_lost_here = !first.is_known() && first.from[0].is_none();
        let mut origins = first.from.into_iter().chain(second.from).flatten().filter(|_| !is_lost_here);
        let leading = origins.next();
        Self { form, from: [leading, origins.find(|&origin| Some(origin) != leading)] }
    }
}

impl Form {
    fn of(polynomial: Option<Polynomial>) -> Self {
        let Some(polynomial) = polynomial else { return Self::Unknown };
        polynomial.constant().map_or_else(|| Self::Symbolic(Arc::new(polynomial)), Self::Number)
    }
}

impl PartialEq for Dim {
    fn eq(&self, other: &Self) -> bool {
        self.form == other.form
    }
}

impl Hash for Dim {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.form.hash(hasher);
    }
}

impl From<i64> for Dim {
    fn from(number: i64) -> Self {
        Self { form: Form::Number(number), from: [None; 2] }
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $checked:ident),*) => {$(
        impl<T: Into<Dim>> $operator<T> for &Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                self.combine(&other.into(), i64::$checked, Polynomial::$method)
            }
        }

        impl<T: Into<Dim>> $operator<T> for Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                $operator::$method(&self, other)
            }
        }
    )*};
}

operators!(Add add checked_add, Sub sub checked_sub, Mul mul checked_mul);

impl<T: Into<Dim>> Sum<T> for Dim {
    fn sum<I: Iterator<Item = T>>(dims: I) -> Self {
        dims.fold(0.into(), Add::add)
    }
}

impl<T: Into<Dim>> Product<T> for Dim {
    fn product<I: Iterator<Item = T>>(dims: I) -> Self {
        dims.fold(1.into(), Mul::mul)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.form {
            Form::Number(number) => write!(f, "{number}"),
            Form::Symbolic(polynomial) if self.is_known() => write!(f, "{polynomial}"),
            _ => f.write_str("?"),
        }
    }
}

/// A number, a string, or null.
impl serde::Serialize for Dim {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.number() {
            Some(number) => serializer.serialize_i64(number),
            None if self.is_known() => serializer.collect_str(self),
            None => serializer.serialize_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn expressions_are_kept_short() {
        let [h, w] = ["h", "w"].map(Dim::symbol);
        for (dim, text) in [
            ((&h * &w * 6).floor_div(&h * 2), "3*w"),
            (h.ceil_div(2).ceil_div(2).ceil_div(2), "(h+7)//8"),
            (((&h - 2) * (&w + 1) * 4).floor_div((&h - 2) * 4), "w+1"),
            ((&h * 2 + 1).floor_div(4) * &w, "w*(h//2)"),
            (h.min(128).max(&h), "h"),
            ((&h - 1).max(0), "h-1"),
            ((&h - 2).max(0), "max(h-2,0)"),
            ((Dim::opaque(1) * 8).floor_div(Dim::opaque(1)), "8"),
            (Dim::from(i64::MAX) + 1, "?"),
            (h.floor_div(0), "?"),
        ] {
            assert_eq!(dim.to_string(), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn simplifying_never_changes_the_value(
            sizes in [1i64..40, 1i64..40],
            number in -9i64..9,
            steps in prop::collection::vec((0..7, any::<prop::sample::Index>(), any::<prop::sample::Index>()), 1..9),
        ) {
            let mut made = vec![(Dim::symbol("a"), sizes[0]), (Dim::symbol("b"), sizes[1])];
            made.extend([number, 2, 3].map(|number| (number.into(), number)));
            for (operator, left, right) in steps {
                let (p, x) = left.get(&made).clone();
                let (q, y) = right.get(&made).clone();
                let (dim, value) = match operator {
                    0 => (p + q, x + y),
                    1 => (p - q, x - y),
                    2 if x.abs().max(y.abs()) < 1 << 20 => (p * q, x * y),
                    3 => (p.min(q), x.min(y)),
                    4 => (p.max(q), x.max(y)),
                    _ if y != 0 => (p.floor_div(q), (x as f64 / y as f64).floor() as i64),
                    _ => continue,
                };
                if dim.is_known() {
                    let evaluated = dim.substitute(&|name| Some(sizes[usize::from(name == "b")]));
                    prop_assert_eq!(evaluated.number(), Some(value), "{}", dim);
                }
                made.push((dim, value));
            }
        }
    }
}
