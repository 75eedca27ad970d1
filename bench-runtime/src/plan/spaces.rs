//! The fuzzed spaces of the registered functions, and the groups at any of their configs.

use std::collections::HashSet;
use std::rc::Rc;

use super::dtypes::group_dtype;
use super::group::{Group, group_at, narrowed};
use super::listing::broken_limit;
use super::planner::Plan;
use super::selection::Selection;
use super::space::Space;
use crate::base::{Seed, unique};
use crate::params::{Config, Override};
use crate::registry::{Function, functions};

/// Two spaces that agree on this many draws are taken for one.
const IDENTIFYING_DRAWS: u64 = 8;

pub struct Spaces<'a> {
    plan: &'a Plan,
    selection: &'a Selection,
    /// Of every function, selected or not, since a baseline runs whenever its rivals do.
    all: Vec<(&'static Function, Space)>,
}

impl<'a> Spaces<'a> {
    pub fn new(plan: &'a Plan, selection: &'a Selection) -> Self {
        let is_wanted = |(_, function): &(usize, &&Function)| {
            functions().iter().any(|it| it.op == function.op && selection.may_select(it))
        };
        let mut spaces = Self { plan, selection, all: Vec::new() };
        for (index, &function) in functions().iter().enumerate().filter(is_wanted) {
            for term in function.configs.terms().iter().filter(|term| !term.fuzzers.is_empty()) {
                // The plan has reported a list that cannot be expanded.
                for mut fixed in
                    term.fixed_configs(spaces.overrides(function.op)).unwrap_or_default()
                {
                    fixed.0.extend(group_dtype(index).map(|dtype| ("dtype", dtype.name().into())));
                    let accept = Rc::new(move |config: &Config| broken_limit(function, config));
                    spaces
                        .all
                        .push((function, Space::new(function.op, term.clone(), fixed, accept)));
                }
            }
        }
        spaces
    }

    /// The tags of the functions that have a fuzzed space.
    pub fn tags() -> Vec<&'static str> {
        let is_fuzzed =
            |it: &&&Function| it.configs.terms().iter().any(|term| !term.fuzzers.is_empty());
        unique(functions().iter().filter(is_fuzzed).flat_map(|it| it.tags).copied())
    }

    /// The spaces that hold selected cases. One that rivals share occurs once.
    pub fn selected(&self) -> Vec<Space> {
        let mut seen = HashSet::new();
        let mut is_new_and_selected = |space: &Space| {
            let draws =
                Vec::from_iter((0..IDENTIFYING_DRAWS).filter_map(|index| space.draw(Seed(index))));
            draws.iter().any(|config| !self.group(space.op, config).is_empty())
                && seen.insert((space.op, Vec::from_iter(draws.iter().map(Config::to_string))))
        };
        let selected = self.all.iter().filter(|(it, _)| self.selection.may_select(it));
        selected.map(|(_, space)| space.clone()).filter(|it| is_new_and_selected(it)).collect()
    }

    /// The selected contenders whose own spaces hold the config, and their baseline.
    pub fn group(&self, op: &str, config: &Config) -> Group {
        let holders = self.all.iter().filter(|(_, it)| it.op == op && it.holds(config));
        let holders = Vec::from_iter(holders.map(|(function, _)| *function));
        let prefers = |function: &Function| {
            holders.iter().any(|&holder| std::ptr::eq(holder, function))
                && self.selection.may_select(function)
        };
        let mut group =
            group_at(op, &config.to_string(), self.overrides(op), &prefers).unwrap_or_default();
        group.retain(|case| holders.iter().any(|holder| holder.name == case.function.name));
        let has_rivals = group.len() > 1;
        for (at, case) in group.iter_mut().enumerate() {
            case.is_baseline = at == 0 && (has_rivals || case.function.baseline);
        }
        narrowed(group, |case| self.selection.selects(case)).unwrap_or_default()
    }

    fn overrides(&self, op: &str) -> &'a [Override] {
        self.plan.overrides.get(op).map_or(&[], Vec::as_slice)
    }
}
