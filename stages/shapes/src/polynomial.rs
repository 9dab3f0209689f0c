//! Integer expressions over named sizes, in a form in which equal ones mostly look alike.
//!
//! Each operation gives `None` on overflow, or where the result would be too long to be of use.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

/// The most names and operators in one expression.
const MAX_WEIGHT: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// An open size of an input, which is taken to be at least 1.
    Symbol(Arc<str>),
    /// A size that only a run tells. It still cancels against itself.
    Opaque(u64),
    /// Rounded down.
    Quotient(Polynomial, Polynomial),
    Min(Polynomial, Polynomial),
    Max(Polynomial, Polynomial),
}

/// Sorted products of atoms, each with a coefficient that is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        Self((number != 0).then_some((Vec::new(), number)).into_iter().collect())
    }
}

impl From<Atom> for Polynomial {
    fn from(atom: Atom) -> Self {
        Self([(vec![atom], 1)].into())
    }
}

impl Polynomial {
    fn sum(terms: impl IntoIterator<Item = Option<(Vec<Atom>, i64)>>) -> Option<Self> {
        let mut sum = Self::default();
        for term in terms {
            let (atoms, coefficient) = term?;
            let total = sum.0.entry(atoms).or_default();
            *total = total.checked_add(coefficient)?;
        }
        sum.0.retain(|_, coefficient| *coefficient != 0);
        sum.bounded()
    }

    fn bounded(self) -> Option<Self> {
        (self.weight() <= MAX_WEIGHT).then_some(self)
    }

    fn terms(&self) -> impl Iterator<Item = (Vec<Atom>, i64)> + Clone {
        self.0.iter().map(|(atoms, &coefficient)| (atoms.clone(), coefficient))
    }

    fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    fn weight(&self) -> usize {
        self.atoms().map(|atom| 1 + atom.operands().map(Self::weight).sum::<usize>()).sum()
    }

    fn offset(&self) -> i64 {
        self.0.get([].as_slice()).copied().unwrap_or(0)
    }

    pub fn constant(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.offset())
    }

    /// The atom, if this is one atom plus a number.
    fn lone_atom(&self) -> Option<&Atom> {
        match self.0.iter().filter(|(atoms, _)| !atoms.is_empty()).exactly_one().ok()? {
            (atoms, 1) => atoms.iter().exactly_one().ok(),
            _ => None,
        }
    }

    pub fn is_opaque(&self) -> bool {
        self.atoms().any(|atom| matches!(atom, Atom::Opaque(_)) || atom.operands().any(Self::is_opaque))
    }

    pub fn symbols(&self) -> Vec<&str> {
        let each = self.atoms().flat_map(|atom| match atom {
            Atom::Symbol(name) => vec![&**name],
            _ => atom.operands().flat_map(Self::symbols).collect(),
        });
        each.collect()
    }

    pub fn add(&self, other: &Self) -> Option<Self> {
        Self::sum(self.terms().chain(other.terms()).map(Some))
    }

    pub fn sub(&self, other: &Self) -> Option<Self> {
        self.add(&other.mul(&(-1).into())?)
    }

    pub fn mul(&self, other: &Self) -> Option<Self> {
        Self::sum(self.terms().cartesian_product(other.terms()).map(|((these, one), (those, another))| {
            Some((these.into_iter().merge(those).collect(), one.checked_mul(another)?))
        }))
    }

    pub fn floor_div(&self, divisor: &Self) -> Option<Self> {
        if self == divisor && divisor.constant() != Some(0) {
            return Some(1.into());
        }
        match divisor.terms().exactly_one().ok().and_then(|(atoms, number)| Some((self.without(&atoms)?, number))) {
            Some((rest, number @ 1..)) => rest.divided_by(number),
            Some((rest, number)) => rest.mul(&(-1).into())?.divided_by(number.checked_neg()?),
            None if divisor.constant() == Some(0) => None,
            None => self
                .exact_quotient(divisor)
                .or_else(|| Self::from(Atom::Quotient(self.clone(), divisor.clone())).bounded()),
        }
    }

    /// Takes `factors` out of every term, if each has them.
    fn without(&self, factors: &[Atom]) -> Option<Self> {
        Self::sum(self.terms().map(|(mut atoms, coefficient)| {
            for factor in factors {
                atoms.remove(atoms.iter().position(|atom| atom == factor)?);
            }
            Some((atoms, coefficient))
        }))
    }

    /// Long division, if it leaves nothing over.
    fn exact_quotient(&self, divisor: &Self) -> Option<Self> {
        let leading = |of: &Self| of.terms().max_by(|(a, _), (b, _)| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        let (factors, number) = leading(divisor)?;
        let mut quotient = Self::default();
        let mut rest = self.clone();
        for _ in 0..MAX_WEIGHT {
            let Some((atoms, coefficient)) = leading(&rest) else { return Some(quotient) };
            let coefficient = coefficient.checked_div(number).filter(|_| coefficient % number == 0)?;
            let term = Self([(atoms, coefficient)].into()).without(&factors)?;
            quotient = quotient.add(&term)?;
            rest = rest.sub(&term.mul(divisor)?)?;
        }
        None
    }

    /// Whole multiples of `divisor`, which is positive, move out of the quotient.
    fn divided_by(&self, divisor: i64) -> Option<Self> {
        let outside = |atoms: &[Atom], coefficient: i64| atoms.is_empty() || coefficient % divisor == 0;
        let whole = self.terms().filter(|(atoms, coefficient)| outside(atoms, *coefficient));
        let whole = Self::sum(whole.map(|(atoms, coefficient)| Some((atoms, coefficient.div_euclid(divisor)))))?;
        let rest = self.sub(&whole.mul(&divisor.into())?)?;
        let coefficients = rest.0.iter().filter(|(atoms, _)| !atoms.is_empty()).map(|(_, &coefficient)| coefficient);
        let common = coefficients.fold(divisor, num_integer::gcd);
        let quotient = match rest.lone_atom() {
            _ if rest.constant().is_some() => 0.into(),
            // Strided layers would otherwise nest one quotient for each.
            Some(Atom::Quotient(dividend, inner)) if inner.constant() > Some(0) => {
                dividend.add(&inner.mul(&rest.offset().into())?)?.floor_div(&inner.mul(&divisor.into())?)?
            }
            _ if common > 1 => rest.divided_by(common)?.divided_by(divisor / common)?,
            _ => Atom::Quotient(rest, divisor.into()).into(),
        };
        whole.add(&quotient)
    }

    pub fn min(&self, other: &Self) -> Option<Self> {
        self.ordered(other).map(|[least, _]| least.clone()).or_else(|| self.either(other, Atom::Min))
    }

    pub fn max(&self, other: &Self) -> Option<Self> {
        self.ordered(other).map(|[_, most]| most.clone()).or_else(|| self.either(other, Atom::Max))
    }

    fn ordered<'a>(&'a self, other: &'a Self) -> Option<[&'a Self; 2]> {
        [[self, other], [other, self]].into_iter().find(|[least, most]| least.is_at_most(most))
    }

    fn either(&self, other: &Self, atom: fn(Self, Self) -> Atom) -> Option<Self> {
        Self::from(either((self.clone(), other.clone()), atom)).bounded()
    }

    /// Whether this is sure to hold.
    pub fn is_at_most(&self, other: &Self) -> bool {
        let gap = |least: &Self, most: &Self| most.sub(least).and_then(|gap| gap.lower_bound()) >= Some(0);
        let lone = |of: &Self| of.lone_atom().filter(|_| of.offset() == 0).cloned();
        gap(self, other)
            || matches!(lone(self), Some(Atom::Min(a, b)) if gap(&a, other) || gap(&b, other))
            || matches!(lone(other), Some(Atom::Max(a, b)) if gap(self, &a) || gap(self, &b))
    }

    fn lower_bound(&self) -> Option<i64> {
        self.0.iter().try_fold(0i64, |sum, (atoms, &coefficient)| {
            let usable = |bound: &i64| coefficient > 0 && (*bound >= 0 || atoms.len() == 1);
            let mut bounds = atoms.iter().map(|atom| atom.lower_bound().filter(usable));
            sum.checked_add(bounds.try_fold(coefficient, |product, bound| product.checked_mul(bound?))?)
        })
    }

    /// With other identities for the sizes that only a run tells. No two of them may get the same.
    pub fn renamed(&self, rename: &mut dyn FnMut(u64) -> u64) -> Self {
        let mut renamed = |atom: &Atom| {
            let mut pair = |a: &Self, b: &Self| (a.renamed(rename), b.renamed(rename));
            match atom {
                Atom::Symbol(_) => atom.clone(),
                Atom::Quotient(a, b) => {
                    let (a, b) = pair(a, b);
                    Atom::Quotient(a, b)
                }
                Atom::Min(a, b) => either(pair(a, b), Atom::Min),
                Atom::Max(a, b) => either(pair(a, b), Atom::Max),
                Atom::Opaque(identity) => Atom::Opaque(rename(*identity)),
            }
        };
        Self(
            self.0.iter().map(|(atoms, &number)| (atoms.iter().map(&mut renamed).sorted().collect(), number)).collect(),
        )
    }

    /// With the symbols that `size_of` knows replaced.
    pub fn substitute(&self, size_of: &dyn Fn(&str) -> Option<i64>) -> Option<Self> {
        let value = |atom: &Atom| match atom {
            Atom::Symbol(name) => Some(size_of(name).map_or_else(|| atom.clone().into(), Self::from)),
            Atom::Opaque(_) => Some(atom.clone().into()),
            Atom::Quotient(a, b) => a.substitute(size_of)?.floor_div(&b.substitute(size_of)?),
            Atom::Min(a, b) => Self::min(&a.substitute(size_of)?, &b.substitute(size_of)?),
            Atom::Max(a, b) => Self::max(&a.substitute(size_of)?, &b.substitute(size_of)?),
        };
        self.0.iter().try_fold(Self::default(), |sum, (atoms, &coefficient)| {
            sum.add(&atoms.iter().try_fold(Self::from(coefficient), |product, atom| product.mul(&value(atom)?))?)
        })
    }
}

/// A `min` or a `max`, which looks the same whichever operand came first.
fn either((a, b): (Polynomial, Polynomial), atom: fn(Polynomial, Polynomial) -> Atom) -> Atom {
    if a > b { atom(a, b) } else { atom(b, a) }
}

impl Atom {
    fn operands(&self) -> impl Iterator<Item = &Polynomial> {
        let pair = match self {
            Self::Symbol(_) | Self::Opaque(_) => None,
            Self::Quotient(a, b) | Self::Min(a, b) | Self::Max(a, b) => Some([a, b]),
        };
        pair.into_iter().flatten()
    }

    fn lower_bound(&self) -> Option<i64> {
        match self {
            Self::Symbol(_) => Some(1),
            Self::Opaque(_) => Some(0),
            Self::Quotient(a, b) => match b.constant() {
                Some(divisor) => a.lower_bound()?.checked_div_euclid(divisor),
                None => (a.lower_bound()? >= 0 && b.lower_bound()? >= 0).then_some(0),
            },
            Self::Min(a, b) => a.lower_bound().min(b.lower_bound()),
            Self::Max(a, b) => a.lower_bound().max(b.lower_bound()),
        }
    }
}

/// As Python writes it.
impl fmt::Display for Polynomial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("0");
        }
        let terms = self.0.iter().sorted_by_key(|(atoms, coefficient)| (**coefficient < 0, atoms.is_empty()));
        for (index, (atoms, &coefficient)) in terms.enumerate() {
            let sign = if coefficient < 0 {
                "-"
            } else if index > 0 {
                "+"
            } else {
                ""
            };
            let number =
                (coefficient.unsigned_abs() != 1 || atoms.is_empty()).then(|| coefficient.unsigned_abs().to_string());
            let stands_alone = atoms.len() == 1 && number.is_none() && (index, sign) != (0, "-");
            let factors = atoms.iter().map(|atom| match atom {
                Atom::Quotient(..) if !stands_alone => format!("({atom})"),
                _ => atom.to_string(),
            });
            write!(f, "{sign}{}", number.into_iter().chain(factors).format("*"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let grouped = |part: &Polynomial| match part.to_string() {
            text if text.contains(['+', '-', '*', '/']) => format!("({text})"),
            text => text,
        };
        match self {
            Self::Symbol(name) => f.write_str(name),
            Self::Opaque(_) => f.write_str("?"),
            Self::Quotient(a, b) => write!(f, "{}//{}", grouped(a), grouped(b)),
            Self::Min(a, b) => write!(f, "min({a},{b})"),
            Self::Max(a, b) => write!(f, "max({a},{b})"),
        }
    }
}
