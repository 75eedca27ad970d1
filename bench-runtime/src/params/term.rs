//! Expanding a list of configs.

use super::config::Config;
use super::fuzzer::{Accept, Fuzzer, Rejections};
use super::table::{Axis, Column, check_count};
use super::value::Value;
use crate::base::{Context, Result, Seed, ensure};

/// What `--set` puts in place of one parameter's values.
#[derive(Debug, Clone)]
pub(crate) struct Override {
    pub(crate) name: &'static str,
    pub(crate) values: Vec<Value>,
}

/// All that the expansion of a list depends on.
pub(crate) struct Expansion<'a> {
    /// Of the run and the op.
    pub(crate) seed: Seed,
    pub(crate) samples: usize,
    pub(crate) overrides: &'a [Override],
    pub(crate) accept: Accept<'a>,
}

/// One product of tables and fuzzers. Every list is a join of these.
#[derive(Debug, Clone, Default)]
pub(crate) struct Term {
    pub(super) tables: Vec<(&'static [Column], Axis)>,
    pub(crate) fuzzers: Vec<Fuzzer>,
    pub(crate) names: Vec<&'static str>,
}

impl Term {
    pub(super) fn times(&self, other: &Self) -> Self {
        Self {
            tables: [&self.tables[..], &other.tables].concat(),
            fuzzers: [&self.fuzzers[..], &other.fuzzers].concat(),
            names: [&self.names[..], &other.names].concat(),
        }
    }

    /// The configs of the tables alone, with the overrides applied.
    pub(crate) fn fixed_configs(&self, overrides: &[Override]) -> Result<Vec<Config>> {
        for (at, name) in self.names.iter().enumerate() {
            ensure!(!self.names[..at].contains(name), "the configs cross `{name}` with itself");
        }
        let mut configs = vec![Config::default()];
        let overrides = Vec::from_iter(overrides.iter().filter(|it| self.names.contains(&it.name)));
        for (columns, axis) in &self.tables {
            let is_kept = |(name, _): &(&str, Value)| overrides.iter().all(|set| set.name != *name);
            let named = |row| columns.iter().map(|it| it.name).zip(row).filter(is_kept).collect();
            let rows = axis.rows().context(format_args!("axis `{}`", columns[0].name))?;
            let mut rows: Vec<Vec<_>> = rows.into_iter().map(named).collect();
            // 0.0 equals -0.0, but they make two configs.
            let spelling = |row: &[_]| Config(row.to_vec()).to_string();
            rows.dedup_by(|a, b| a == b && spelling(a) == spelling(b));
            configs = crossed(&configs, &rows)?;
        }
        for set in overrides {
            let rows = set.values.iter().map(|value| vec![(set.name, value.clone())]);
            configs = crossed(&configs, &Vec::from_iter(rows))?;
        }
        Ok(configs)
    }

    pub(super) fn expand(
        &self,
        expansion: &Expansion<'_>,
        dtype: Option<&str>,
        tally: &mut Rejections,
    ) -> Result<Vec<Config>> {
        let fixed = self.fixed_configs(expansion.overrides)?;
        let samples = if self.fuzzers.is_empty() { 1 } else { expansion.samples };
        check_count(fixed.len().saturating_mul(samples), "configs")?;
        let mut configs = Vec::new();
        for seed in (0..samples).map(|index| expansion.seed.with(index as u64)) {
            for mut config in fixed.iter().cloned() {
                config.0.extend(dtype.map(|dtype| ("dtype", dtype.into())));
                configs.push(self.complete(config, seed, expansion.accept, tally)?);
            }
        }
        Ok(configs)
    }

    /// Draws the fuzzed parameters that `config` lacks, and puts all in the order of their declaration.
    pub(crate) fn complete(
        &self,
        mut config: Config,
        mut seed: Seed,
        accept: Accept<'_>,
        tally: &mut Rejections,
    ) -> Result<Config> {
        for (at, fuzzer) in self.fuzzers.iter().enumerate() {
            // The limits of inputs can be judged only once every parameter has a value.
            let accept: Accept<'_> = if at + 1 == self.fuzzers.len() { accept } else { &|_| None };
            let sample = fuzzer.draw_into(&config, seed, accept)?;
            tally.accepted += 1;
            tally.rejected += sample.rejected;
            config = sample.config;
            seed = seed.with_text("next fuzzer");
        }
        config.put_in_order(&self.names);
        Ok(config)
    }
}

fn crossed(configs: &[Config], rows: &[Vec<(&'static str, Value)>]) -> Result<Vec<Config>> {
    check_count(configs.len().saturating_mul(rows.len()), "configs")?;
    let extended = |config: &Config, row: &[_]| Config([&config.0[..], row].concat());
    Ok(configs.iter().flat_map(|it| rows.iter().map(move |row| extended(it, row))).collect())
}
