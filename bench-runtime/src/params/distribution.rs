use rand::RngExt;

use super::convert::FromValue;
use super::expr::{Expr, Scope};
use super::value::Value;
use crate::base::{Random, Result, bail, ensure, sort_by};

/// Where a fuzzed parameter's values come from. Ranges hold their low and high end, both inclusive.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "only generated code names these")]
pub enum Distribution {
    /// A constant, an alias, or a formula of other parameters.
    Fixed(Expr),
    Uniform(Expr, Expr),
    LogUniform(Expr, Expr),
    Pow2(Expr, Expr),
    /// Numbers of the form 2^a 3^b 5^c.
    Smooth(Expr, Expr),
    Choice(&'static [(Distribution, f64)]),
}

/// A distribution other than a choice, with its expressions evaluated.
enum Domain {
    Listed(Vec<Value>),
    Integers(i128, i128),
    Reals(f64, f64),
}

impl Distribution {
    /// The branch that `fraction`, in [0, 1), picks. A distribution that is no choice has none.
    pub(super) fn branch(&self, mut fraction: f64) -> Option<&'static Self> {
        let Self::Choice(branches) = self else { return None };
        let picked = branches.iter().find(|(_, weight)| {
            fraction -= weight;
            fraction < 0.0
        });
        picked.or(branches.last()).map(|(branch, _)| branch)
    }

    pub(super) fn draw(&self, scope: Scope<'_>, random: &mut Random) -> Result<Value> {
        if let Self::Fixed(expr) = self {
            return scope.eval(expr);
        } else if let Self::Choice(_) = self {
            return self.branch(random.random()).expect("it has branches").draw(scope, random);
        }
        let logarithmic = matches!(self, Self::LogUniform(..));
        let mut between = |low: f64, high: f64| low + (high - low) * random.random::<f64>();
        Ok(match self.domain(scope)? {
            Domain::Integers(low, high) if logarithmic => {
                // Up to `high + 1`, so that truncation can reach `high`.
                let power = between((low as f64).log2(), (high as f64 + 1.0).log2()).exp2();
                Value::Int((power as i128).clamp(low, high))
            }
            Domain::Reals(low, high) if logarithmic => {
                between(low.log2(), high.log2()).exp2().clamp(low, high).into()
            }
            Domain::Reals(low, high) => between(low, high).into(),
            Domain::Integers(low, high) => Value::Int(random.random_range(low..=high)),
            Domain::Listed(mut values) => values.swap_remove(random.random_range(0..values.len())),
        })
    }

    fn domain(&self, scope: Scope<'_>) -> Result<Domain> {
        let (low, high, primes) = match self {
            Self::Fixed(expr) => return Ok(Domain::Listed(vec![scope.eval(expr)?])),
            Self::Choice(_) => unreachable!("callers take a choice apart"),
            Self::Uniform(low, high) | Self::LogUniform(low, high) => (low, high, &[][..]),
            Self::Pow2(low, high) => (low, high, &[2][..]),
            Self::Smooth(low, high) => (low, high, &[2, 3, 5][..]),
        };
        let (low, high) = (scope.eval(low)?, scope.eval(high)?);
        let (from, to) = (f64::from_value(&low)?, f64::from_value(&high)?);
        ensure!(from <= to, "the range {from}..={to} is empty");
        let is_logarithmic = matches!(self, Self::LogUniform(..));
        ensure!(from > 0.0 || !is_logarithmic, "loguniform must start above 0, not at {from}");
        Ok(match (low, high) {
            (Value::Int(low), Value::Int(high)) if primes.is_empty() => Domain::Integers(low, high),
            (Value::Int(low), Value::Int(high)) => Domain::Listed(products_of(primes, low, high)?),
            _ if primes.is_empty() => Domain::Reals(from, to),
            _ => bail!("the ends of {from}..={to} must be whole numbers"),
        })
    }

    fn domains(&self, scope: Scope<'_>) -> Vec<Domain> {
        match self {
            Self::Choice(branches) => {
                let possible = branches.iter().filter(|(_, weight)| *weight > 0.0);
                possible.flat_map(|(branch, _)| branch.domains(scope)).collect()
            }
            _ => self.domain(scope).into_iter().collect(),
        }
    }

    /// Whether a draw could give `value`.
    pub(super) fn contains(&self, scope: Scope<'_>, value: &Value) -> bool {
        self.domains(scope).iter().any(|domain| match (domain, value) {
            (Domain::Listed(values), _) => values.contains(value),
            (Domain::Integers(low, high), Value::Int(value)) => (low..=high).contains(&value),
            (Domain::Reals(low, high), Value::Float(value)) => (low..=high).contains(&value),
            _ => false,
        })
    }

    /// The values at which kernels tend to break: ends, powers of two and their neighbours. Smallest first.
    pub(super) fn edges(&self, scope: Scope<'_>) -> Vec<Value> {
        let edges_of = |domain| match domain {
            Domain::Listed(values) => values,
            Domain::Reals(low, high) => vec![low.into(), high.into()],
            Domain::Integers(low, high) => {
                let centres = [low, high, 0].into_iter().chain((0..64).map(|bit| 1 << bit));
                let near = centres.flat_map(|it| it.saturating_sub(1)..=it.saturating_add(1));
                near.filter(|value| (low..=high).contains(value)).map(Value::Int).collect()
            }
        };
        let mut edges: Vec<Value> = self.domains(scope).into_iter().flat_map(edges_of).collect();
        let size = |value: &Value| value.as_number().unwrap_or(0.0);
        sort_by(&mut edges, |a, b| size(a).total_cmp(&size(b)));
        edges.dedup();
        edges
    }
}

/// The numbers in `low..=high` that have no prime factor but these, in order.
pub(super) fn products_of(primes: &[i128], low: i128, high: i128) -> Result<Vec<Value>> {
    let mut products = Vec::with_capacity(64);
    products.extend(Some(1_i128).filter(|&one| one <= high));
    for &prime in primes {
        // The new products are visited too, which gives the higher powers.
        let mut at = 0;
        while let Some(product) = products.get(at) {
            products.extend(product.checked_mul(prime).filter(|&next| next <= high));
            at += 1;
        }
    }
    products.retain(|&value| value >= low);
    sort_by(&mut products, Ord::cmp);
    ensure!(!products.is_empty(), "no number in {low}..={high} is a product of {primes:?}");
    Ok(products.into_iter().map(Value::Int).collect())
}
