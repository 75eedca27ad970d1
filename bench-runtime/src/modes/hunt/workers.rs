//! The real lab: the registered functions, run in supervised workers.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use super::lab::{Effort, Lab};
use super::space::Space;
use crate::base::{Cause, Seed};
use crate::cli::Args;
use crate::ipc::{Reply, Request, start_worker, this_program};
use crate::params::{Config, Value, split_config};
use crate::plan::{Group, Options, Plan, Selection, broken_limit, group_at, group_dtype, narrowed};
use crate::registry::{Function, functions};
use crate::results::{Paired, Record, Status};
use crate::run::Supervisor;

const GLANCE_SECONDS: f64 = 0.003;
const CONFIRM_SECONDS: f64 = 0.08;
/// Two spaces that agree on this many draws are taken for one.
const IDENTIFYING_DRAWS: u64 = 8;

pub(super) struct Workers<'a> {
    supervisor: Supervisor,
    options: Options,
    plan: &'a Plan,
    selection: &'a Selection,
    /// Of every function, selected or not, since a baseline runs whenever its rivals do.
    spaces: Vec<(&'static Function, Space)>,
    start: Instant,
}

impl<'a> Workers<'a> {
    pub(super) fn new(plan: &'a Plan, args: &'a Args) -> Self {
        let max_time = args.max_time.unwrap_or(CONFIRM_SECONDS);
        let options = Options {
            max_time,
            times: true,
            measures_resources: false,
            probes_fully: args.strict,
            tries_layouts: true,
            ..args.options()
        };
        let is_wanted = |(_, function): &(usize, &&Function)| {
            functions().iter().any(|it| it.op == function.op && args.selection.may_select(it))
        };
        let mut spaces = Vec::new();
        for (index, &function) in functions().iter().enumerate().filter(is_wanted) {
            let overrides = plan.overrides.get(function.op).map_or(&[][..], Vec::as_slice);
            for term in function.configs.terms().iter().filter(|term| !term.fuzzers.is_empty()) {
                // The plan has reported a list that cannot be expanded.
                for mut fixed in term.fixed_configs(overrides).unwrap_or_default() {
                    fixed.0.extend(group_dtype(index).map(|dtype| ("dtype", dtype.name().into())));
                    let accept = Rc::new(move |config: &Config| broken_limit(function, config));
                    spaces.push((function, Space::new(function.op, term.clone(), fixed, accept)));
                }
            }
        }
        let supervisor = Supervisor::new(options.clone(), false);
        Self {
            supervisor,
            options,
            plan,
            selection: &args.selection,
            spaces,
            start: Instant::now(),
        }
    }

    /// The spaces that hold selected cases. One that rivals share occurs once.
    pub(super) fn selected_spaces(&self) -> Vec<Space> {
        let mut seen = HashSet::new();
        let mut is_new_and_selected = |space: &Space| {
            let draws = (0..IDENTIFYING_DRAWS).filter_map(|index| space.draw(Seed(index)));
            let draws = Vec::from_iter(draws.map(|config| config.to_string()));
            draws.iter().any(|config| !self.group(space.op, config).is_empty())
                && seen.insert((space.op, draws))
        };
        let selected = self.spaces.iter().filter(|(it, _)| self.selection.may_select(it));
        selected.map(|(_, space)| space.clone()).filter(|it| is_new_and_selected(it)).collect()
    }

    /// The selected contenders whose own spaces hold the config, and their baseline.
    pub(super) fn group(&self, op: &str, config: &str) -> Group {
        let values = split_config(config).into_iter();
        let values = Vec::from_iter(values.map(|(name, text)| (name, Value::parse(text))));
        let holders = self.spaces.iter().filter(|(_, it)| it.op == op && it.holds(&values));
        let holders = Vec::from_iter(holders.map(|(function, _)| *function));
        let prefers = |function: &Function| {
            holders.iter().any(|&holder| std::ptr::eq(holder, function))
                && self.selection.may_select(function)
        };
        let overrides = self.plan.overrides.get(op).map_or(&[][..], Vec::as_slice);
        let mut group = group_at(op, config, overrides, &prefers).unwrap_or_default();
        group.retain(|case| holders.iter().any(|holder| holder.name == case.function.name));
        let has_rivals = group.len() > 1;
        for (at, case) in group.iter_mut().enumerate() {
            case.is_baseline = at == 0 && (has_rivals || case.function.baseline);
        }
        narrowed(group, |case| self.selection.selects(case)).unwrap_or_default()
    }
}

impl Lab for Workers<'_> {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn run(&mut self, op: &str, config: &Config, effort: Effort) -> Vec<Record> {
        let brief = Options { max_time: GLANCE_SECONDS, ..self.options.clone() };
        let supervisor = &mut self.supervisor;
        match effort {
            Effort::Check => supervisor.configure(Options { times: false, ..brief }),
            Effort::Probe => {
                supervisor.configure(Options { times: false, probes_fully: true, ..brief })
            }
            Effort::Glance => supervisor.configure(brief),
            Effort::Confirm => *supervisor = Supervisor::new(self.options.clone(), false),
        }
        let mut records = self.supervisor.run(&self.group(op, &config.to_string()));
        // The limit on memory bounds the hunt, and is no fault of a kernel.
        for record in records.iter_mut().filter(|it| it.cause == Some(Cause::TooLarge)) {
            record.status = Status::Skipped;
        }
        records
    }

    fn pair(&mut self, op: &str, contender: &str, configs: [&Config; 2]) -> Option<Paired> {
        let [first, second] = configs.map(|config| {
            let group = self.group(op, &config.to_string());
            group.iter().find(|case| case.contender == contender).map(|case| case.to_ref())
        });
        let request = Request::Pair { cases: vec![first?, second?] };
        let mut worker = start_worker(&this_program().ok()?, &self.options).ok()?;
        let Ok(Reply::Paired(paired)) = worker.ask(&request) else { return None };
        Some(paired)
    }
}
