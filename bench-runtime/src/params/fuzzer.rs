//! Drawing configs from a fuzzed space.

use std::borrow::Cow;

use super::config::Config;
use super::distribution::Distribution;
use super::expr::{Expr, Scope};
use super::table::Column;
use super::value::Value;
use crate::base::{Context, Result, Seed, bail};

const MOST_DRAWS: usize = 1000;

/// A space of configs, as `fuzzed_params!` declares it.
#[derive(Debug, Clone, Copy)]
pub struct Fuzzer {
    pub(crate) params: &'static [FuzzedParam],
    /// Positions in `params`, each after those that it depends on.
    order: &'static [usize],
    constraints: &'static [Constraint],
}

#[derive(Debug)]
#[expect(missing_docs, reason = "only generated code names these")]
pub struct FuzzedParam {
    pub column: Column,
    pub strict: bool,
    pub distribution: Distribution,
}

#[derive(Debug)]
#[expect(missing_docs, reason = "only generated code names these")]
pub struct Constraint {
    pub text: &'static str,
    pub holds: Expr,
}

/// One accepted draw from a [`Fuzzer`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The drawn values.
    pub config: Config,
    /// How many draws before it broke a constraint.
    pub rejected: usize,
}

/// Names the limit of an input that a config breaks, if there is one.
pub(crate) type Accept<'a> = &'a dyn Fn(&Config) -> Option<String>;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rejections {
    pub(crate) accepted: usize,
    pub(crate) rejected: usize,
}

impl Fuzzer {
    #[doc(hidden)]
    pub const fn new(
        params: &'static [FuzzedParam],
        order: &'static [usize],
        constraints: &'static [Constraint],
    ) -> Self {
        Self { params, order, constraints }
    }

    /// Sample number `index`, as the op of this name gets it in a run with this seed.
    ///
    /// # Errors
    /// If 1000 draws in a row break a constraint. The error names the one that failed most.
    pub fn draw(&self, seed: u64, op: &str, index: usize) -> Result<Sample> {
        self.draw_into(&Config::default(), Seed(seed).with_text(op).with(index as u64), &|_| None)
    }

    /// Adds to `given` the parameters that it lacks.
    pub(crate) fn draw_into(&self, given: &Config, seed: Seed, accept: Accept) -> Result<Sample> {
        let mut random = seed.random();
        let mut config = given.clone();
        let mut failures: Vec<(Cow<'_, str>, usize)> = Vec::new();
        for rejected in 0..MOST_DRAWS {
            let mut draw_all = || {
                for &at in self.order {
                    let FuzzedParam { column, strict, distribution } = &self.params[at];
                    if given.find(column.name).is_some() {
                        continue;
                    }
                    let (scope, kept) = (Scope::of(&config), seed.with(at as u64));
                    let value = match strict.then(|| distribution.branch(kept.fraction())) {
                        Some(Some(branch)) => branch.draw(scope, &mut random),
                        Some(None) => distribution.draw(scope, &mut kept.random()),
                        None => distribution.draw(scope, &mut random),
                    };
                    let name = column.name;
                    config.set(name, value.context(format_args!("drawing `{name}`"))?);
                }
                self.broken_constraint(&config)
            };
            let broken = match draw_all() {
                Ok(Some(constraint)) => Some(constraint.text.into()),
                Ok(None) => accept(&config).map(Cow::from),
                // A range that depends on other parameters can be empty for some of their values.
                Err(error) => Some(error.to_string().into()),
            };
            let Some(broken) = broken else {
                config.put_in_order(&Vec::from_iter(self.names()));
                return Ok(Sample { config, rejected });
            };
            match failures.iter_mut().find(|(text, _)| *text == broken) {
                Some((_, count)) => *count += 1,
                None => failures.push((broken, 1)),
            }
        }
        let (text, count) = failures.into_iter().max_by_key(|it| it.1).expect("every draw failed");
        bail!(
            "none of {MOST_DRAWS} draws met the constraints; `{text}` failed most, {count} times (last draw: {config})"
        )
    }

    fn broken_constraint(&self, config: &Config) -> Result<Option<&Constraint>> {
        for constraint in self.constraints {
            if !Scope::of(config).get::<bool>(&constraint.holds).context(constraint.text)? {
                return Ok(Some(constraint));
            }
        }
        Ok(None)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.params.iter().map(|param| param.column.name)
    }

    /// The values of one parameter at which kernels tend to break, given the others. Smallest first.
    pub(crate) fn edges(&self, config: &Config, name: &str) -> Vec<Value> {
        let param = self.params.iter().find(|param| param.column.name == name);
        param.map_or_else(Vec::new, |param| param.distribution.edges(Scope::of(config)))
    }

    /// Brings `config` into the space: a parameter that is outside its range moves to the range's end.
    /// `None` if a `kept` parameter would move, or a constraint fails. `pinned` ones may stay outside.
    pub(crate) fn settled(&self, config: Config, kept: &[&str], pinned: &[&str]) -> Option<Config> {
        let mut config = config;
        for &at in self.order {
            let FuzzedParam { column, distribution, .. } = &self.params[at];
            let (name, scope) = (column.name, Scope::of(&config));
            if !pinned.contains(&name) && !distribution.contains(scope, config.find(name)?) {
                let largest = distribution.edges(scope).pop().filter(|_| !kept.contains(&name))?;
                config.set(name, largest);
            }
        }
        matches!(self.broken_constraint(&config), Ok(None)).then_some(config)
    }
}
