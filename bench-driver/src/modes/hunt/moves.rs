//! Random steps from one config of a space to another.

use opbench_runtime::Config;
use opbench_runtime::plan::{Space, int};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::base::{Random, Seed};

pub(super) struct Mover<'a> {
    pub(super) space: &'a Space,
    pub(super) random: &'a mut Random,
}

impl Mover<'_> {
    pub(super) fn draw(&mut self) -> Option<Config> {
        self.space.draw(Seed(self.random.random()))
    }

    pub(super) fn at_edge(&mut self, config: &Config, name: &'static str) -> Option<Config> {
        self.space.moved(config, &[name], self.space.edges(config, name).choose(self.random)?)
    }

    pub(super) fn mutate(&mut self, config: &Config, name: &'static str) -> Option<Config> {
        let Self { space, random } = self;
        match (random.random_range(0..5), int(config, name)) {
            (0, _) => self.at_edge(config, name),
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
            _ => self.space.moved(config, &[name], self.draw()?.find(name)?),
        }
    }
}
