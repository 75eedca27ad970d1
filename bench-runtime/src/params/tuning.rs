//! The axes that one function has to itself.

use super::config::Config;
use super::expr::Scope;
use super::fuzzer::{Constraint, Rejections};
use super::lists::Configs;
use super::term::Expansion;
use crate::base::{Context, Result, ensure};

/// One product of the axes of `tune`, and its `where` clauses.
#[expect(missing_docs, reason = "only generated code names these")]
pub struct Tuning {
    pub axes: Configs,
    pub constraints: &'static [Constraint],
}

impl Tuning {
    /// Every combination of values, legal or not.
    pub(crate) fn combinations(&self, expansion: &Expansion<'_>) -> Result<Vec<Config>> {
        let all = self.axes.expand(expansion, None, &mut Rejections::default())?;
        for (name, value) in all.iter().flat_map(Config::iter) {
            // The values become part of the contender's name, and a slash ends that in an id.
            ensure!(
                !value.to_string().contains('/'),
                "`{name}` is tuned, so {value} cannot hold `/`"
            );
        }
        Ok(all)
    }

    /// The text of the first constraint that these values break at a config.
    pub(crate) fn broken(&self, tuned: &Config, config: &Config) -> Result<Option<&'static str>> {
        for (name, _) in tuned.iter() {
            ensure!(config.find(name).is_none(), "`{name}` is both tuned and in the configs");
        }
        let both = config.with(tuned);
        for Constraint { text, holds } in self.constraints {
            let holds = Scope::of(&both).get::<bool>(holds);
            if !holds.context(format_args!("`where {text}` at {both}"))? {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }
}
