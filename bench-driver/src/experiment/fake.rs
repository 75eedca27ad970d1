//! A launcher whose kernels are formulas, on a clock that only their calls advance.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use opbench_runtime::measure::{Budget, Profile, Series, Subject, measure};
use opbench_runtime::plan::{CaseKey, Entry, Feed, Involvement, Options, Selection, Step};
use opbench_runtime::protocol::{
    Activity, AnswerChange, Crash, Observation, Outcome, OutputChange, RaceFinish,
};

use super::design::{Arm, BuildId, Method, OURS, Renewal, Setting};
use super::launcher::{Launcher, Mishap, Setback};
use crate::analysis::Sampled;
use crate::base::{Attempt, Cause, Seed, ensure};

const START_NS: f64 = 3e6;

/// What a kernel's time may depend on.
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    pub(super) is_old: bool,
    pub(super) build: BuildId,
    pub(super) placement: Option<usize>,
    pub(super) threads: usize,
    /// How many launches came before this one. An examination is one too.
    pub(super) launch: usize,
    /// Whether its process makes far fewer calls than an examination does.
    pub(super) is_brief: bool,
    pub(super) feed: &'a Feed,
}

/// Gives the nanoseconds of a call.
type Formula = dyn Fn(&Call) -> Attempt<f64>;

pub(super) struct Fake {
    kernel: Box<Formula>,
    /// The cases of the other build.
    pub(super) old_ids: Vec<CaseKey>,
    /// The first examinations end so.
    pub(super) setbacks: VecDeque<Setback>,
    pub(super) answer: AnswerChange,
    /// What the other build needs. `None` if it takes only the plain feed.
    pub(super) old_feed: Option<Feed>,
    /// The arms of each launch.
    pub(super) log: Rc<RefCell<Vec<Vec<Arm>>>>,
    pub(super) seed: Seed,
    clock: Cell<f64>,
}

struct Kernel<'a> {
    ns: f64,
    fake: &'a Fake,
}

impl Subject for Kernel<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        let Fake { clock, seed, .. } = self.fake;
        let ns = self.ns * (1.0 + 0.01 * seed.with(clock.get() as u64).fraction());
        clock.set(clock.get() + ns * (lead_in + calls) as f64);
        Ok(ns * calls as f64)
    }
}

impl Fake {
    pub(super) fn new(kernel: impl Fn(&Call) -> Attempt<f64> + 'static) -> Self {
        Self {
            kernel: Box::new(kernel),
            old_ids: Vec::new(),
            old_feed: Some(Feed::default()),
            setbacks: VecDeque::new(),
            answer: AnswerChange::Compared(OutputChange {
                worst: Some(0.0),
                norm: Some(0.0),
                mismatch: None,
            }),
            log: Rc::default(),
            seed: Seed(0),
            clock: Cell::new(0.0),
        }
    }

    fn time_of(
        &self,
        id: &CaseKey,
        feed: &Feed,
        Setting { build, placement, threads, .. }: Setting,
        is_brief: bool,
    ) -> Attempt<f64> {
        (self.kernel)(&Call {
            name: &id.contender,
            is_old: build != OURS,
            build,
            placement,
            threads,
            launch: self.log.borrow().len(),
            is_brief,
            feed,
        })
    }

    /// Each process is a little faster or slower, for as long as it lives.
    fn series(&self, times: &[f64], budget: Budget) -> Vec<Series> {
        self.clock.set(self.clock.get() + START_NS);
        let bias = |at: usize| {
            1.0 + 0.005 * self.seed.with(self.clock.get() as u64).with(at as u64).fraction()
        };
        let mut kernels = Vec::from_iter(
            times.iter().enumerate().map(|(at, ns)| Kernel { ns: ns * bias(at), fake: self }),
        );
        let mut subjects = Vec::from_iter(kernels.iter_mut().map(|it| it as &mut dyn Subject));
        measure(&mut subjects, budget, &|| self.clock.get())
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }
}

impl Launcher for Fake {
    fn now(&self) -> f64 {
        self.clock.get()
    }

    /// A variant that takes over twice as long as the quickest is dropped, unless one has won before.
    fn examine(
        &mut self,
        setting: Setting,
        options: &Options,
        cases: &[Entry],
        _: &[Crash],
        feed: &Feed,
    ) -> Result<Outcome, Setback> {
        let times = Vec::from_iter(
            cases.iter().map(|case| self.time_of(&case.info.id, feed, setting, false)),
        );
        self.log.borrow_mut().push(Vec::new());
        if let Some(setback) = self.setbacks.pop_front() {
            return Err(setback);
        }
        let least = times.iter().flatten().copied().fold(f64::MAX, f64::min);
        let races = cases.iter().all(|case| !case.has_won);
        let (mut stopped, mut timed) = (Vec::new(), Vec::new());
        for (at, (case, time)) in cases
            .iter()
            .zip(times)
            .enumerate()
            .filter(|(_, (it, _))| it.part == Involvement::Selected)
        {
            let mut seen = Observation { is_checked: true, ..Observation::of(case.info.clone()) };
            let finish = |ns: f64| RaceFinish {
                has_won: ns == least,
                is_dropped: ns > 2.0 * least,
                gap: Some((ns / least).ln()),
            };
            seen.race = time
                .as_ref()
                .ok()
                .filter(|_| races && case.info.axes.is_some())
                .map(|&ns| finish(ns));
            match time {
                Err(failure) if matches!(failure.cause, Cause::Signal(_)) => {
                    let crash = Crash {
                        activity: Activity { case: Some(at), ..Activity::default() },
                        failure,
                    };
                    return Err(Setback {
                        crash: crash.into(),
                        thread_owner: None,
                        faults: Vec::new(),
                    });
                }
                Ok(ns) if options.times && seen.race.is_none_or(|it| !it.is_dropped) => {
                    timed.push((seen, ns))
                }
                other => stopped.push(Observation { failure: other.err(), ..seen }),
            }
        }
        let all = self.series(&Vec::from_iter(timed.iter().map(|(_, ns)| *ns)), options.budget());
        stopped.extend(
            timed
                .into_iter()
                .zip(all)
                .map(|((seen, _), series)| Observation { series: Some(series), ..seen }),
        );
        Ok(Outcome { observations: stopped, feed: feed.clone(), ..Outcome::default() })
    }

    fn sample(&mut self, arms: &[Arm], method: Method) -> Result<Vec<Series>, Mishap> {
        let times = arms.iter().enumerate().map(|(at, arm)| {
            self.time_of(
                &arm.case.id,
                &arm.case.feed,
                arm.setting,
                method.sample_ns < Options::default().budget().ns,
            )
            .map_err(|it| Mishap::of(at, it))
        });
        let times = times.collect::<Result<Vec<_>, _>>();
        self.log.borrow_mut().push(arms.to_vec());
        Ok(self.series(&times?, Options::default().brief_budget(method.sample_ns)))
    }

    fn replay(
        &mut self,
        arms: &[Arm],
        _: &[Vec<Step>],
        ns: f64,
    ) -> Result<Vec<Option<Series>>, Mishap> {
        let method = Method {
            sample_ns: ns,
            renewal: Renewal::Restarting,
            is_isolated: false,
            has_spikes: false,
        };
        Ok(self.sample(arms, method)?.into_iter().map(Some).collect())
    }

    fn profile(&mut self, _: &Arm, _: f64, _: bool) -> Attempt<Profile> {
        Ok(Profile::default())
    }

    fn read(&mut self, _: BuildId, _: Profile) -> Sampled {
        Sampled::default()
    }

    fn takes_feeds(&self, _: BuildId) -> bool {
        self.old_feed.is_some()
    }

    fn needed_feed(&mut self, arm: &Arm) -> Attempt<Feed> {
        let mut feed = arm.case.feed.clone();
        self.old_feed.iter().for_each(|it| feed.include(it));
        Ok(feed)
    }

    fn compare_answers(&mut self, [_, theirs]: [&Arm; 2]) -> Result<AnswerChange, Mishap> {
        self.time_of(&theirs.case.id, &theirs.case.feed, theirs.setting, true)
            .map(|_| self.answer.clone())
            .map_err(|it| Mishap::of(1, it))
    }

    fn have_same_code(&mut self, _: [&Arm; 2]) -> bool {
        false
    }

    fn list(&mut self, _: BuildId, selection: &Selection) -> Attempt<Vec<CaseKey>> {
        ensure!(selection.set.is_empty(), "no such parameter");
        Ok(self.old_ids.iter().filter(|_| selection.exact.is_none()).cloned().collect())
    }

    fn best_variant(&mut self, variants: &[Arm], _: &Options) -> Attempt<CaseKey> {
        let time = |arm: &Arm| {
            self.time_of(
                &arm.case.id,
                &arm.case.feed,
                Setting { placement: None, ..arm.setting },
                false,
            )
            .unwrap_or(f64::MAX)
        };
        Ok(variants
            .iter()
            .min_by(|a, b| time(a).total_cmp(&time(b)))
            .expect("there are variants")
            .case
            .id
            .clone())
    }

    fn retire(&mut self) {}
}
