//! Running an experiment: launch after launch, until each pair has a verdict or has lost an arm.

use opbench_runtime::measure::{CodePlacement, Comparison};
use opbench_runtime::protocol::Note;

use super::design::{Arm, Experiment, OURS, Renewal, Setting};
use super::estimate::Estimate;
use super::launcher::{Launcher, Mishap};
use super::stopping::{Known, Spent};
use crate::base::{Cause, Failure, unique};
use crate::program::CYCLE;

/// The share of the time after which no further offset between two builds' placements is tried.
const MATCHING_SHARE: f64 = 0.3;
const NEGLIGIBLE_SCATTER: f64 = 0.01;
/// A kernel that crashes by chance passes this many controls less than once in a thousand times.
const CONTROLS: usize = 5;

pub(super) struct Evidence {
    /// One for each pair. Positions are those of the experiment's arms.
    pub(super) comparisons: Vec<Result<Comparison, Mishap>>,
    /// Each arm that failed or was skipped.
    pub(super) stops: Vec<(usize, Failure)>,
    /// For each arm, its quickest sample.
    pub(super) least_ns: Vec<f64>,
    /// Why the code was not moved, if it was meant to be.
    pub(super) unmoved: Option<String>,
}

impl Evidence {
    /// For a comparison that placement may explain, if the code was not moved.
    pub(super) fn as_linked_note(&self, comparison: Comparison) -> Option<Note> {
        self.unmoved.clone().filter(|_| comparison.placement.is_some()).map(Note::AsLinked)
    }
}

struct Engine<'a> {
    experiment: &'a Experiment,
    launcher: &'a mut dyn Launcher,
    start: f64,
    /// Those that gave estimates.
    launches: usize,
    /// By how many placements our build is ahead of another.
    offset: usize,
    /// These two have an item for each pair.
    estimates: Vec<Vec<Estimate>>,
    outcomes: Vec<Option<Result<Comparison, Mishap>>>,
    evidence: Evidence,
}

pub(super) fn run(experiment: &Experiment, launcher: &mut dyn Launcher) -> Evidence {
    let Experiment { arms, pairs, .. } = experiment;
    let least_ns = vec![f64::INFINITY; arms.len()];
    let mut engine = Engine {
        start: launcher.now(),
        experiment,
        launcher,
        launches: 0,
        offset: 0,
        estimates: vec![Vec::new(); pairs.len()],
        outcomes: vec![None; pairs.len()],
        evidence: Evidence { comparisons: Vec::new(), stops: Vec::new(), least_ns, unmoved: None },
    };
    if pairs.len() == 1 && arms.iter().filter(|arm| arm.setting.build == OURS).count() == 1 {
        engine.match_placements();
    }
    while !engine.open_pairs().is_empty() {
        engine.launch();
        engine
            .open_pairs()
            .into_iter()
            .for_each(|pair| engine.outcomes[pair] = engine.verdict(pair).map(Ok));
    }
    Evidence { comparisons: engine.outcomes.into_iter().flatten().collect(), ..engine.evidence }
}

impl Engine<'_> {
    fn open_pairs(&self) -> Vec<usize> {
        (0..self.outcomes.len()).filter(|&pair| self.outcomes[pair].is_none()).collect()
    }

    fn moves_code(&self) -> bool {
        self.experiment.method.renewal == Renewal::Moving && self.evidence.unmoved.is_none()
    }

    fn spent(&self) -> Spent {
        let ns = self.launcher.now() - self.start;
        Spent { ns, launch_ns: ns / self.launches as f64 }
    }

    fn verdict(&self, pair: usize) -> Option<Comparison> {
        let Experiment { arms, pairs, method, until } = self.experiment;
        let [ours, theirs] = pairs[pair].arms.map(|at| &arms[at]);
        let known = Known {
            as_linked: pairs[pair].as_linked,
            has_spikes: method.has_spikes,
            keep_their_distance: ours.setting == theirs.setting
                && ours.case.id.contender != theirs.case.id.contender,
        };
        let settled = known.as_linked.filter(|_| !self.moves_code());
        let comparison =
            settled.or_else(|| until.verdict(known, &self.estimates[pair], self.spent()))?;
        let placement = match self.evidence.unmoved {
            Some(_) => comparison.may_be_placement().then_some(CodePlacement::AsLinked),
            None => self.moves_code().then_some(CodePlacement::Varied),
        };
        Some(Comparison { placement, ..comparison })
    }

    /// Adds an estimate to each open pair, or deals with what prevents that.
    fn launch(&mut self) {
        let Experiment { arms, pairs, method, .. } = self.experiment;
        let open = self.open_pairs();
        let mut order = unique(open.iter().flat_map(|&pair| pairs[pair].arms));
        // Each arm goes first in half of a cycle, and in the other half in the next.
        if !(self.launches + self.launches / CYCLE).is_multiple_of(2) {
            order.reverse();
        }
        // The code as linked has the place that the last launch of a cycle has.
        let placement =
            |arm: &Arm| self.launches + 1 + if arm.setting.build == OURS { self.offset } else { 0 };
        let placed =
            |&at: &usize| moved(&arms[at], self.moves_code().then(|| placement(&arms[at])));
        let placed = Vec::from_iter(order.iter().map(placed));
        match self.launcher.sample(&placed, *method) {
            Ok(series) => {
                let of =
                    |arm| &series[order.iter().position(|&it| it == arm).expect("it was launched")];
                for pair in open {
                    self.estimates[pair].push(Estimate::new(pairs[pair].arms.map(of)));
                }
                for &arm in &order {
                    self.evidence.least_ns[arm] =
                        of(arm).samples.iter().copied().fold(self.evidence.least_ns[arm], f64::min);
                }
                self.launches += 1;
            }
            Err(mishap) if self.is_moving_to_blame(&mishap, &placed) => {
                self.evidence.unmoved = Some(mishap.reason().to_owned());
                self.estimates.iter_mut().for_each(Vec::clear);
                self.launches = 0;
            }
            Err(Mishap::Stopped(stops)) => {
                for (arm, failure) in stops.into_iter().map(|(at, failure)| (order[at], failure)) {
                    let lost = open.iter().filter(|&&pair| pairs[pair].arms.contains(&arm));
                    lost.for_each(|&pair| {
                        self.outcomes[pair] = Some(Err(Mishap::of(arm, failure.clone())))
                    });
                    self.evidence.stops.push((arm, failure));
                }
            }
            Err(mishap) => {
                open.into_iter().for_each(|pair| self.outcomes[pair] = Some(Err(mishap.clone())))
            }
        }
    }

    /// Moving can break code that holds data, and a program's failure to start is no case's. A crash is excused
    /// only if no copy has worked, and if it follows the copying: several times in turn, the original runs, and
    /// the copy that is laid out as the original is crashes.
    fn is_moving_to_blame(&mut self, mishap: &Mishap, arms: &[Arm]) -> bool {
        let is_crash = |(_, failure): &(usize, Failure)| matches!(failure.cause, Cause::Signal(it) if it != libc::SIGABRT);
        match mishap {
            _ if !self.moves_code() => false,
            Mishap::Stopped(stops) if self.launches == 0 && stops.iter().all(is_crash) => {
                stops.iter().cycle().take(CONTROLS * stops.len()).all(|(at, _)| {
                    let [original, copy] = [None, Some(0)].map(|placement| {
                        self.launcher
                            .sample(&[moved(&arms[*at], placement)], self.experiment.method)
                    });
                    original.is_ok()
                        && matches!(copy, Err(Mishap::Stopped(again)) if again.iter().all(is_crash))
                })
            }
            other => matches!(other, Mishap::Unstarted(_)),
        }
    }

    /// Finds by how many placements our build must be ahead, so that both are in their slow places together.
    /// Any offset gives the same mean. But what a slow place costs varies with the machine's load, and that
    /// noise cancels only between like places. The cycles that are as good as the best are kept.
    fn match_placements(&mut self) {
        let mut tried: Vec<(f64, Vec<Estimate>)> = Vec::new();
        for offset in 0..CYCLE {
            self.offset = offset;
            while self.estimates[0].len() < CYCLE {
                if !self.moves_code() || self.outcomes[0].is_some() {
                    return;
                }
                self.launch();
            }
            let scatter = Estimate::scatter(&self.estimates[0]);
            tried.push((scatter, std::mem::take(&mut self.estimates[0])));
            if scatter < NEGLIGIBLE_SCATTER
                || self.spent().ns > MATCHING_SHARE * self.experiment.until.ns
            {
                break;
            }
        }
        self.offset =
            (0..tried.len()).min_by(|&a, &b| tried[a].0.total_cmp(&tried[b].0)).unwrap_or(0);
        let most = 2.0 * tried[self.offset].0 + NEGLIGIBLE_SCATTER;
        self.estimates[0] =
            tried.into_iter().filter(|(it, _)| *it <= most).flat_map(|(_, cycle)| cycle).collect();
    }
}

fn moved(arm: &Arm, placement: Option<usize>) -> Arm {
    Arm { setting: Setting { placement, ..arm.setting }, ..arm.clone() }
}
