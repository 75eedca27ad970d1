//! Random steps from one config of a space to another.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::space::{Space, int};
use crate::base::{Random, Seed};
use crate::params::Config;

pub(super) fn drawn(space: &Space, random: &mut Random) -> Option<Config> {
    space.draw(Seed(random.random()))
}

pub(super) fn at_edge(
    space: &Space,
    config: &Config,
    name: &'static str,
    random: &mut Random,
) -> Option<Config> {
    space.moved(config, &[name], space.edges(config, name).choose(random)?)
}

pub(super) fn mutated(
    space: &Space,
    config: &Config,
    name: &'static str,
    random: &mut Random,
) -> Option<Config> {
    match (random.random_range(0..5), int(config, name)) {
        (0, _) => at_edge(space, config, name, random),
        // As large as another parameter, as in a square matrix.
        (1, Some(_)) if space.free.len() > 1 => {
            space.moved(config, &[name], config.find(space.free.choose(random)?)?)
        }
        // At or beside a multiple of a power of two, as where a tile or a vector ends.
        (1 | 2, Some(value)) => {
            let unit = 1 << random.random_range(0..=value.abs().max(1).ilog2());
            let offset = random.random_range(-2..=2) / 2;
            space.nearest(config, name, (value + unit / 2) / unit * unit + offset, 1)
        }
        (3, Some(value)) => {
            let scaled = value as f64 * random.random_range(-1.0..1.0_f64).exp2();
            space.nearest(config, name, scaled as i128, 1)
        }
        _ => space.moved(config, &[name], drawn(space, random)?.find(name)?),
    }
}
