//! Comparing two cases that run in processes of their own, such as those of two builds.
//!
//! A process has a lasting bias, from where its code and its data land. So both are restarted many times,
//! each time with the code in another placement, and the interval comes from the restarts.

use std::path::Path;
use std::rc::Rc;

use crate::base::{Attempt, Failure, ensure, gpu};
use crate::contender::WorkerSubject;
use crate::ipc::start_worker;
use crate::measure::{Cycles, Estimate, Series, Subject, measure, wall_clock};
use crate::plan::Options;
use crate::program::{CYCLE, Placements};
use crate::results::{Cache, CodePlacement, Comparison, Leftover, Record};

/// The time for a comparison, as a multiple of `--max-time`.
const BUDGETS: f64 = 6.5;
/// A change that is suspected and not yet clear gets this much more, as a multiple of that time.
const GRACE: f64 = 2.0;
/// The restarts that a quick case's time is divided among.
const PLANNED_RESTARTS: f64 = 64.0;
/// The share of the time after which no further offset between the placements is tried.
const MATCHING_SHARE: f64 = 0.3;
const NEGLIGIBLE_SCATTER: f64 = 0.01;
/// For a case with spikes, a restart has time for this many calls, so that it meets some.
const CALLS_FOR_SPIKES: f64 = 60.0;

#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) program: &'a Placements,
    pub(crate) id: &'a str,
    /// What a message calls it.
    pub(crate) name: &'a str,
}

/// How long a brief measurement of these cases must be. It is zero if none has spikes.
pub(super) fn time_to_meet_spikes<'a>(
    records: impl Iterator<Item = &'a Record>,
    options: &Options,
) -> f64 {
    let call_ns = records.filter_map(|record| record.mean_call_ns).fold(0.0, f64::max);
    (CALLS_FOR_SPIKES * call_ns).min(options.budget().ns)
}

pub(crate) struct Restarts<'a> {
    ours: Side<'a>,
    theirs: Side<'a>,
    options: &'a Options,
    /// For each side in each restart.
    ns: f64,
    has_spikes: bool,
    pauses: bool,
    is_on_gpu: bool,
}

impl<'a> Restarts<'a> {
    /// `known` has the records of the sides, as far as there are any.
    pub(crate) fn new(
        ours: Side<'a>,
        theirs: Side<'a>,
        known: &[&Record],
        options: &'a Options,
    ) -> Self {
        let ns = time_to_meet_spikes(known.iter().copied(), options);
        let has_spikes = ns > 0.0;
        let ns = ns.max(BUDGETS * options.budget().ns / PLANNED_RESTARTS / 2.0);
        let pauses = known.iter().any(|record| record.leaves.contains(&Leftover::Thread));
        let is_on_gpu = known.iter().any(|record| record.device == "cuda");
        Self { ours, theirs, options, ns, has_spikes, pauses, is_on_gpu }
    }

    /// Our time over theirs. If the code could not be moved, this also returns why.
    pub(crate) fn compare(&self, is_on_host: bool) -> Attempt<(Comparison, Option<Failure>)> {
        if !is_on_host {
            return Ok((self.cycles(false)?, None));
        }
        match self.cycles(true) {
            Ok(comparison) => {
                Ok((Comparison { placement: Some(CodePlacement::Varied), ..comparison }, None))
            }
            // If the case itself is at fault, this fails too.
            Err(failure) => Ok((self.cycles(false)?, Some(failure))),
        }
    }

    /// Whether both sides have the same machine code for the case, and for all that it reaches.
    pub(crate) fn have_same_code(&self) -> bool {
        let [ours, theirs] = [self.ours, self.theirs].map(|side| {
            let entry_points = self.open(side, &side.program.original).ok()?.entry_points;
            side.program.code().ok()?.fingerprint(&entry_points)
        });
        ours.is_some() && ours == theirs
    }

    fn cycles(&self, moves_code: bool) -> Attempt<Comparison> {
        let (start, total_ns) = (wall_clock(), BUDGETS * self.options.budget().ns);
        let (offset, made) = match moves_code {
            true => self
                .match_placements(start + MATCHING_SHARE * total_ns)
                .map(|(it, made)| (Some(it), made))?,
            false => (None, Vec::new()),
        };
        let cycles = Cycles {
            deadline: start + total_ns,
            grace_ns: GRACE * total_ns,
            allowance: 0.0,
            threshold: self.options.threshold,
            has_spikes: self.has_spikes,
        };
        let made = made.into_iter().map(|it| vec![it]).collect();
        Ok(cycles.until_clear(made, &mut |count| self.restart(count, offset).map(|it| vec![it]))?
            [0])
    }

    /// Finds by how many placements our side must be ahead, so that the sides are in their slow places
    /// together. Any offset gives the same mean. But what a slow place costs varies with the machine's load,
    /// and that noise cancels only between like places. Also returns the cycles that are as good as the best.
    fn match_placements(&self, deadline: f64) -> Attempt<(usize, Vec<Estimate>)> {
        let mut tried: Vec<(f64, Vec<Estimate>)> = Vec::new();
        for offset in 0..CYCLE {
            let counts = offset * CYCLE..(offset + 1) * CYCLE;
            let cycle = counts
                .map(|count| self.restart(count, Some(offset)))
                .collect::<Attempt<Vec<_>>>()?;
            let scatter = Estimate::scatter(&cycle);
            tried.push((scatter, cycle));
            if scatter < NEGLIGIBLE_SCATTER || wall_clock() > deadline {
                break;
            }
        }
        let best = (0..tried.len()).min_by(|&a, &b| tried[a].0.total_cmp(&tried[b].0)).unwrap_or(0);
        let most = 2.0 * tried[best].0 + NEGLIGIBLE_SCATTER;
        Ok((
            best,
            tried.into_iter().filter(|(it, _)| *it <= most).flat_map(|(_, cycle)| cycle).collect(),
        ))
    }

    fn open(&self, side: Side<'a>, program: &Path) -> Attempt<WorkerSubject<'a>> {
        let mut subject = WorkerSubject::open(start_worker(program, self.options)?, side.id)?;
        subject.pauses = self.pauses;
        Ok(subject)
    }

    /// With no `offset`, both programs are as they were linked.
    fn restart(&self, count: usize, offset: Option<usize>) -> Attempt<Estimate> {
        // Each side goes first in half of a cycle, and in the other half in the next.
        let is_ours_first = (count + count / CYCLE).is_multiple_of(2);
        let mut sides =
            [(self.ours, offset.map(|it| count + it)), (self.theirs, offset.map(|_| count))];
        if !is_ours_first {
            sides.reverse();
        }
        // Some cards admit only one process at a time.
        let series = match self.is_on_gpu && gpu::is_exclusive() {
            true => {
                sides.map(|side| self.measure(&[side])).into_iter().collect::<Attempt<Vec<_>>>()?
            }
            false => vec![self.measure(&sides)?],
        };
        let (identities, series): (Vec<_>, Vec<_>) = series.into_iter().flatten().unzip();
        let is_one_case = self.ours.program.original != self.theirs.program.original
            || self.ours.id == self.theirs.id;
        ensure!(
            identities[0] == identities[1] || !is_one_case,
            "the other build has different inputs"
        );
        let ours = usize::from(!is_ours_first);
        Ok(Estimate::new(&series[ours], &series[1 - ours]))
    }

    /// Starts these sides in their placements, and samples them together. Each also gives a hash of its inputs.
    fn measure(&self, sides: &[(Side<'a>, Option<usize>)]) -> Attempt<Vec<(u64, Series)>> {
        let (start, core) = (wall_clock(), Rc::default());
        let mut opened = Vec::new();
        for &(side, placement) in sides {
            let program = placement.map_or(Ok(&*side.program.original), |it| side.program.path(it));
            let subject = program.map_err(Failure::from).and_then(|it| self.open(side, it));
            let mut subject = subject.map_err(|failure| failure.context(side.name))?;
            subject.core = Rc::clone(&core);
            opened.push(subject);
        }
        // Where the inputs are slow to build, a restart is worth more samples.
        let ns = self.ns.max(((wall_clock() - start) / 4.0).min(self.options.budget().ns / 8.0));
        let mut subjects = Vec::from_iter(opened.iter_mut().map(|it| it as &mut dyn Subject));
        let series = measure(&mut subjects, self.options.brief_budget(ns), &wall_clock);
        let includes_events = |(series, it): (&Attempt<Series>, &WorkerSubject)| {
            series.is_ok() && it.gpu_readings.is_none()
        };
        ensure!(
            !(self.is_on_gpu
                && self.options.cache == Cache::Cold
                && series.iter().zip(&opened).any(includes_events)),
            "the other build's cold times on a GPU include the events' own cost"
        );
        let outcomes = series.into_iter().zip(&opened).zip(sides);
        outcomes
            .map(|((series, subject), (side, _))| {
                Ok((subject.inputs_identity, series.map_err(|why| why.context(side.name))?))
            })
            .collect()
    }
}

/// Says in a verdict, and in a note, that the difference may come from where the code lies.
pub(crate) fn mark_as_linked(comparison: &mut Comparison, why: &str) -> Option<String> {
    comparison.may_be_placement().then(|| {
        comparison.placement = Some(CodePlacement::AsLinked);
        format!("as linked: the difference may come from where the code lies, which was not varied: {why}")
    })
}
