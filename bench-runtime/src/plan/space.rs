//! A fuzzed space, and the moves that stay inside it.

use std::rc::Rc;

use crate::base::{Failure, Seed, guarded, sort_by_key};
use crate::params::{Config, Fuzzer, Rejections, Term, Value};

/// How many consecutive values are tried for one that meets the constraints, before longer strides.
const CLOSE: i128 = 16;

/// The fuzzed parameters of an op, at one value of each of its other parameters.
#[derive(Clone)]
pub struct Space {
    pub op: &'static str,
    /// The parameters that a move can change.
    pub free: Vec<&'static str>,
    term: Term,
    fixed: Config,
    broken_limit: Rc<BrokenLimit>,
}

/// Names the limit of an input that a config breaks.
type BrokenLimit = dyn Fn(&Config) -> Option<String>;

impl Space {
    /// The whole of one fuzzer.
    pub fn of(op: &'static str, fuzzer: Fuzzer) -> Self {
        Self::new(op, fuzzer.configs().terms().remove(0), Config::default(), Rc::new(|_| None))
    }

    pub(super) fn new(op: &'static str, term: Term, fixed: Config, limit: Rc<BrokenLimit>) -> Self {
        let free = term.names.iter().copied().filter(|name| fixed.find(name).is_none()).collect();
        Self { op, free, term, fixed, broken_limit: limit }
    }

    pub fn draw(&self, seed: Seed) -> Option<Config> {
        let tally = &mut Rejections::default();
        guarded(|| self.term.complete(self.fixed.clone(), seed, &*self.broken_limit, tally)).ok()
    }

    /// Whether a draw could give these values.
    pub fn holds(&self, Config(values): &Config) -> bool {
        let names = self.free.iter().copied().chain(self.pinned());
        let named = |name| Some((name, values.iter().find(|(it, _)| *it == name)?.1.clone()));
        let Some(config) = names.map(named).collect::<Option<_>>().map(Config) else {
            return false;
        };
        config.0.len() == values.len()
            && self.fixed.iter().all(|(name, value)| config.find(name) == Some(value))
            && self.settled(&config, &[]).is_some_and(|settled| settled == config)
    }

    /// The config with each of `names` at a new value, if that is in the space. What depends on them follows.
    pub fn moved(&self, old: &Config, names: &[&'static str], to: &Value) -> Option<Config> {
        let mut moved = old.clone();
        names.iter().for_each(|name| moved.set(name, to.clone()));
        self.settled(&moved, names)
    }

    fn settled(&self, config: &Config, kept: &[&str]) -> Option<Config> {
        let pinned = Vec::from_iter(self.pinned());
        let settle = |config, fuzzer: &Fuzzer| fuzzer.settled(config, kept, &pinned);
        // Constraints and limits can call the user's functions.
        let settled = || self.term.fuzzers.iter().try_fold(config.clone(), settle);
        or_default(|| settled().filter(|config| (self.broken_limit)(config).is_none()))
    }

    fn pinned(&self) -> impl Iterator<Item = &'static str> {
        self.fixed.iter().map(|(name, _)| name)
    }

    /// The ends of a range, and its powers of two with their neighbours; or the listed values. Smallest first.
    pub fn edges(&self, config: &Config, name: &str) -> Vec<Value> {
        or_default(|| self.term.fuzzers.iter().flat_map(|it| it.edges(config, name)).collect())
    }

    /// The config whose integer `name` is nearest to `from` in the direction `sign`, `from` itself included.
    pub fn nearest(
        &self,
        config: &Config,
        name: &'static str,
        from: i128,
        sign: i128,
    ) -> Option<Config> {
        let multiples = (4..40).map(|bit| (from * sign + (1 << bit) - 1) >> bit << bit);
        let edges = self.edges(config, name);
        let mut values: Vec<i128> = (0..CLOSE)
            .map(|distance| from + sign * distance)
            .chain(multiples.map(|multiple| multiple * sign))
            .chain(edges.iter().filter_map(Value::as_int))
            .filter(|value| (value - from) * sign >= 0)
            .collect();
        sort_by_key(&mut values, |value| value * sign);
        values.dedup();
        values.into_iter().find_map(|value| self.moved(config, &[name], &Value::Int(value)))
    }

    /// The next config below and the next above along an integer parameter.
    pub fn neighbours(&self, config: &Config, name: &'static str) -> Vec<Config> {
        let next = |sign| self.nearest(config, name, int(config, name)? + sign, sign);
        [-1, 1].into_iter().filter_map(next).collect()
    }
}

/// The default if the user's code panics.
fn or_default<T: Default>(work: impl FnOnce() -> T) -> T {
    guarded(|| Ok::<_, Failure>(work())).unwrap_or_default()
}

pub fn int(config: &Config, name: &str) -> Option<i128> {
    config.find(name)?.as_int()
}
