//! The parameters of a list that are written out, and their rows.

use super::config::Config;
use super::distribution::products_of;
use super::expr::{Expr, Scope};
use super::value::Value;
use crate::base::{Result, ensure};

/// Past this, a list is surely a mistake, and expanding it would exhaust memory.
const MOST_CONFIGS: usize = 5_000_000;

pub(super) fn check_count(count: usize, what: &str) -> Result<()> {
    ensure!(count <= MOST_CONFIGS, "there are over {MOST_CONFIGS} {what}");
    Ok(())
}

/// A parameter's name, and the kinds of value that the macro saw for it.
#[derive(Debug)]
#[expect(missing_docs, reason = "only generated code names these")]
pub struct Column {
    pub name: &'static str,
    pub kinds: u8,
}

/// The rows of a table. All but `Rows` have one column, and ranges include both ends.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "only generated code names these")]
pub enum Axis {
    Rows(&'static [&'static [Expr]]),
    Range { low: Expr, high: Expr, step: Expr },
    Pow2(Expr, Expr),
    Iterator(fn() -> Vec<Value>),
}

/// The values of an axis that is given as anything iterable.
pub fn values_of<I: IntoIterator>(values: I, to_value: fn(I::Item) -> Value) -> Vec<Value> {
    values.into_iter().map(to_value).collect()
}

impl Column {
    /// This column's kinds if it is called `name`. If it is the first of a family `name`, they are unknown: 0.
    pub(super) const fn kinds_as(&self, name: &str) -> Option<u8> {
        let Some((mut own, rest)) = self.name.as_bytes().split_at_checked(name.len()) else {
            return None;
        };
        let mut asked = name.as_bytes();
        while let ([a, own_rest @ ..], [b, asked_rest @ ..]) = (own, asked) {
            if *a != *b {
                return None;
            }
            (own, asked) = (own_rest, asked_rest);
        }
        match rest {
            [] => Some(self.kinds),
            [b'0'] => Some(0),
            _ => None,
        }
    }
}

impl Axis {
    pub(super) fn rows(&self) -> Result<Vec<Vec<Value>>> {
        let none = Config::default();
        let scope = Scope::of(&none);
        let evaluated = |row: &&[Expr]| row.iter().map(|expr| scope.eval(expr)).collect();
        let values = match self {
            Self::Rows(rows) => return rows.iter().map(evaluated).collect(),
            Self::Pow2(low, high) => {
                products_of(&[2], scope.get::<i64>(low)?.into(), scope.get::<i64>(high)?.into())?
            }
            Self::Iterator(values) => values(),
            Self::Range { low, high, step } => {
                let (range, step) = (scope.get::<i64>(low)?..=scope.get(high)?, scope.get(step)?);
                ensure!(step > 0, "the step is 0");
                let values = range.step_by(step);
                check_count(values.size_hint().0, "values")?;
                values.map(Value::from).collect()
            }
        };
        ensure!(!values.is_empty(), "there are no values");
        Ok(values.into_iter().map(|value| vec![value]).collect())
    }
}
