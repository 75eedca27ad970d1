//! All that runs groups at one thread count.

use std::rc::Rc;

use super::compare::visits::Visits;
use crate::cli::Args;
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::program::Placements;
use crate::results::{Record, id_at_threads};
use crate::run::{Review, Supervisor};

pub(super) struct Team {
    pub(super) supervisor: Supervisor,
    review: Review,
    options: Options,
    /// `None` unless the run is stored, or compared with a stored one.
    visits: Option<Visits>,
    /// Whether the run has other counts, so that the ids must tell them apart.
    has_others: bool,
    has_most_threads: bool,
}

/// The host's threads do not bear on a GPU's kernels, so such a group runs once.
pub(super) fn is_on_gpu(group: &[Case]) -> bool {
    group.iter().all(|case| case.device == Device::Cuda)
}

impl Team {
    /// One for each count of `--threads`, the fewest first.
    pub(super) fn all(args: &Args, program: &Rc<Placements>) -> Vec<Self> {
        let counts = args.thread_counts();
        let is_stored = args.baseline.is_some() || args.save_baseline.is_some();
        let team = |&threads: &usize| {
            let options = Options { threads, ..args.options() };
            Self {
                supervisor: Supervisor::new(options.clone(), args.in_process),
                review: Review::new(program.clone(), &options, args.in_process),
                visits: (is_stored && args.times() && !args.in_process).then(Visits::default),
                has_others: counts.len() > 1,
                has_most_threads: counts.last() == Some(&threads),
                options,
            }
        };
        counts.iter().map(team).collect()
    }

    pub(super) fn takes(&self, group: &[Case]) -> bool {
        self.has_most_threads || !is_on_gpu(group)
    }

    /// The count, if it is part of the group's ids.
    pub(super) fn label(&self, group: &[Case]) -> Option<usize> {
        (self.has_others && !is_on_gpu(group)).then_some(self.options.threads)
    }

    /// The id of a case's record.
    pub(super) fn id(&self, case: &Case, group: &[Case]) -> String {
        self.label(group)
            .map_or_else(|| case.id.clone(), |threads| id_at_threads(&case.id, threads))
    }

    /// Which variants are worth a visit is known only once they have run, so those are left out.
    pub(super) fn visit(&mut self, groups: &[&Vec<Case>], show: impl FnMut(&str)) {
        let cases = groups.iter().copied().filter(|group| self.takes(group)).flatten();
        let cases = cases.filter(|case| case.is_selected && !case.is_tuned()).collect();
        if let Some(visits) = &mut self.visits {
            *visits = Visits::make(cases, &self.options, show);
        }
    }

    /// The records have their cases' own ids.
    pub(super) fn run(&mut self, group: &[Case]) -> Vec<Record> {
        let mut records = self.supervisor.run(group);
        self.review.apply(group, &mut records);
        let Some(visits) = &self.visits else { return records };
        let is_timed =
            |case: &&Case| records.iter().any(|it| it.id == case.id && it.time_ns.is_some());
        let finalists = group.iter().filter(|case| case.is_tuned()).filter(is_timed).collect();
        let of_finalists = Visits::make(finalists, &self.options, |_| {});
        for record in &mut records {
            let visits = if record.variant.is_some() { &of_finalists } else { visits };
            visits.add_to(std::slice::from_mut(record));
        }
        records
    }
}
