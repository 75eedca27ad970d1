//! The real launcher.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use opbench_runtime::measure::{Profile, Series, Subject, Tier, measure, wall_clock};
use opbench_runtime::plan::{CaseKey, Entry, Feed, Options, Selection, Step};
use opbench_runtime::protocol::{
    AnswerChange, Crash, Named, Outcome, OutputChange, Reply, Request,
};
use opbench_runtime::worker::Runner;

use super::command_line::{CommandLine, Dump, listing_flags, why_it_gave_nothing};
use super::design::{Arm, BuildId, Method, OURS, Renewal, Setting};
use super::launcher::{Launcher, Mishap, Setback};
use super::worker::Worker;
use super::worker_subject::WorkerSubject;
use crate::analysis::{Images, Sampled};
use crate::base::{Attempt, Cause, Result, capture_panics, gpu, invalid};
use crate::process::Peers;
use crate::program::{Executable, Program, Surroundings};
use crate::results::{Rank, Status};

pub(crate) struct Processes {
    /// The workers go first, so that they end before their programs' files do.
    kept: HashMap<Setting, Worker>,
    /// Ours is the first.
    programs: Vec<Program>,
    /// The builds of the last release. They take only the plain feed, and have no profiler.
    plain_builds: HashSet<BuildId>,
    /// Those of the working tree. They take every request.
    own_builds: HashSet<BuildId>,
    images: Images,
    /// Placements wrap around after so many, since each takes a copy of the program.
    pub(crate) placements: usize,
    /// Another build chooses its variants under it too.
    pub(crate) workload: Option<PathBuf>,
    options: Options,
    peers: Rc<Peers>,
    /// With `--in-process`, this examines the groups.
    local: Option<Runner>,
    flag_variables: Vec<String>,
    entry_points: HashMap<(BuildId, CaseKey), Vec<i64>>,
    /// The time that was spent on writing copies, which no experiment is charged for.
    writing_ns: f64,
}

impl Processes {
    pub(crate) fn new(
        ours: Program,
        options: Options,
        in_process: bool,
        flag_variables: Vec<String>,
    ) -> Self {
        // Whoever asks for one process is debugging, and may want a panic's backtrace.
        if in_process && std::env::var_os("RUST_BACKTRACE").is_none() {
            capture_panics();
        }
        let peers = Peers::new(options.timeout);
        let local = in_process.then(|| peers.clone().runner());
        Self {
            peers,
            kept: HashMap::new(),
            programs: vec![ours],
            plain_builds: HashSet::new(),
            own_builds: [OURS].into(),
            images: Images::default(),
            placements: usize::MAX,
            workload: None,
            options,
            local,
            flag_variables,
            entry_points: HashMap::new(),
            writing_ns: 0.0,
        }
    }

    /// Fails if it does not start as a worker.
    pub(crate) fn add_build(
        &mut self,
        executable: Executable,
        surroundings: Surroundings,
    ) -> Attempt<BuildId> {
        self.programs.push(Program::new(
            executable,
            surroundings,
            self.programs[0].scratch.clone(),
        ));
        let build = BuildId(self.programs.len() - 1);
        let worker = self.worker(
            Setting { build, ..Setting::of(&self.options) },
            false,
            &self.options.clone(),
        )?;
        self.plain_builds.extend((!worker.child.takes_feeds).then_some(build));
        Ok(build)
    }

    /// For another build of the working tree.
    pub(crate) fn add_own_build(
        &mut self,
        executable: Executable,
        surroundings: Surroundings,
    ) -> Attempt<BuildId> {
        self.add_build(executable, surroundings).inspect(|&build| _ = self.own_builds.insert(build))
    }

    /// Fails if the build does not start at this tier.
    pub(crate) fn try_tier(&mut self, build: BuildId, tier: Tier) -> Result<()> {
        let options = self.options.clone();
        self.worker(Setting { build, tier, ..Setting::of(&options) }, false, &options)?;
        Ok(())
    }

    fn worker(
        &mut self,
        setting: Setting,
        may_be_used: bool,
        options: &Options,
    ) -> Attempt<Worker> {
        let setting =
            Setting { placement: setting.placement.map(|it| it % self.placements), ..setting };
        let options = setting.applied_to(options);
        if let Some(mut worker) = may_be_used.then(|| self.kept.remove(&setting)).flatten()
            && worker.configure(options.clone()).is_ok()
        {
            return Ok(worker);
        }
        let program = self.programs[setting.build.0].at_tier(setting.tier)?;
        if setting.placement.is_some() {
            let start = wall_clock();
            program
                .copy(setting.placement)
                .map_err(|it| invalid!("this program cannot be moved: {it}"))?;
            self.writing_ns += wall_clock() - start;
        }
        let mut worker = Worker::start(program, setting, self.peers.clone(), options.timeout)?;
        worker.configure(options).map(|()| worker)
    }

    /// A fresh one, unless it `reopens` or is for a GPU. There a start takes a second or more, for the context and
    /// the compiler, and the place of the host's code has no bearing on the time.
    fn worker_for(&mut self, arm: &Arm, reopens: bool) -> Result<Worker, Mishap> {
        let may_be_used = reopens || arm.is_on_gpu;
        self.worker(arm.setting, may_be_used, &self.options.clone()).map_err(Mishap::Unstarted)
    }

    /// Takes back a worker from [`Self::worker_for`] in which nothing has failed.
    fn take_back(&mut self, worker: Worker, arm: &Arm, reopens: bool) {
        if reopens || arm.is_on_gpu {
            self.keep(arm.setting, worker, arm.is_on_gpu);
        }
    }

    /// For a request about one case, which no worker refuses unless the case fails.
    fn ask_about(&mut self, arm: &Arm, request: &Request) -> Result<Reply, Mishap> {
        let mut worker = self.worker_for(arm, false)?;
        match worker.ask(request).map_err(|it| Mishap::of(0, it))? {
            it @ (Reply::Failed { .. } | Reply::Skipped { .. }) => {
                Err(Mishap::of(0, it.into_failure()))
            }
            reply => {
                self.take_back(worker, arm, false);
                Ok(reply)
            }
        }
    }

    fn keep(&mut self, setting: Setting, worker: Worker, has_used_gpu: bool) {
        // It would lock out whatever is to use the card next.
        if !(has_used_gpu && gpu::is_exclusive()) {
            self.kept.insert(setting, worker);
        }
    }

    /// The fast path: all arms in one process, with no round trip for a sample.
    fn sample_together(
        &mut self,
        arms: &[Arm],
        request: &Request,
    ) -> Result<Vec<Option<Series>>, Mishap> {
        let mut worker = self.worker_for(&arms[0], false)?;
        let (observations, crash) = match worker.ask_about_cases(request) {
            Ok(outcome) => (outcome.observations, None),
            Err(Setback { crash, faults, .. }) => (faults, Some(*crash)),
        };
        let position = |id: &CaseKey| arms.iter().position(|arm| arm.id() == *id);
        let mut stops = Vec::from_iter(
            observations.iter().filter_map(|it| position(&it.case.id).zip(it.failure.clone())),
        );
        if let Some(Crash { activity, failure }) = crash {
            stops.extend(
                activity
                    .case
                    .map_or(0..arms.len(), |at| at..at + 1)
                    .map(|at| (at, failure.clone())),
            );
        }
        if stops.is_empty() {
            self.take_back(worker, &arms[0], false);
            Ok(observations.into_iter().map(|it| it.series).collect())
        } else {
            Err(Mishap::Stopped(stops))
        }
    }

    /// Each arm in a process of its own. `first` is the position of the first in its launch. Each series comes
    /// with a hash of its inputs.
    fn sample_apart(
        &mut self,
        arms: &[Arm],
        first: usize,
        method: Method,
    ) -> Result<Vec<(u64, Series)>, Mishap> {
        let (start, core) = (self.now(), Rc::default());
        let mut opened = Vec::new();
        for (arm, at) in arms.iter().zip(first..) {
            let worker = self.worker_for(arm, method.renewal == Renewal::Reopening)?;
            let mut subject =
                WorkerSubject::open(worker, &arm.case).map_err(|it| Mishap::of(at, it))?;
            subject.pauses = method.is_isolated;
            if arm.setting.threads == arms[0].setting.threads {
                subject.core = Rc::clone(&core);
            }
            if method.renewal == Renewal::Moving {
                self.entry_points
                    .insert((arm.setting.build, arm.case.id.clone()), subject.entry_points.clone());
            }
            opened.push(subject);
        }
        // Where the inputs are slow to build, a launch is worth more samples.
        let ns =
            method.sample_ns.max(((self.now() - start) / 4.0).min(self.options.budget().ns / 8.0));
        let mut subjects = Vec::from_iter(opened.iter_mut().map(|it| it as &mut dyn Subject));
        let series = measure(&mut subjects, self.options.brief_budget(ns), &wall_clock);
        let (mut sampled, mut stops) = (Vec::new(), Vec::new());
        for (((arm, at), subject), series) in arms.iter().zip(first..).zip(opened).zip(series) {
            let identity = subject.inputs_identity;
            match series.and_then(|series| Ok((subject.close()?, series))) {
                Ok((worker, series)) => {
                    self.take_back(worker, arm, method.renewal == Renewal::Reopening);
                    sampled.push((identity, series));
                }
                Err(failure) => stops.push((at, failure)),
            }
        }
        if stops.is_empty() { Ok(sampled) } else { Err(Mishap::Stopped(stops)) }
    }

    /// `at` is the arm's position in its pair.
    fn dump(&self, arm: &Arm, at: usize) -> Result<Dump, Mishap> {
        self.command_line(arm.setting).dump(&arm.case.id).map_err(|it| Mishap::of(at, it))
    }

    fn command_line(&self, setting: Setting) -> CommandLine<'_> {
        let program = &self.programs[setting.build.0];
        CommandLine {
            program,
            tier: setting.tier,
            options: setting.applied_to(&self.options),
            flag_variables: &self.flag_variables,
        }
    }
}

fn cases_of(arms: &[Arm]) -> Vec<Named> {
    arms.iter().map(|arm| arm.case.clone()).collect()
}

impl Launcher for Processes {
    fn now(&self) -> f64 {
        wall_clock() - self.writing_ns
    }

    fn examine(
        &mut self,
        setting: Setting,
        options: &Options,
        cases: &[Entry],
        crashes: &[Crash],
        feed: &Feed,
    ) -> Result<Outcome, Setback> {
        if let Some(runner) = &mut self.local {
            runner.configure(options.clone());
            return Ok(runner.examine(cases, crashes, feed.clone()));
        }
        // In a fresh process, nothing that earlier groups did can bear on the times. But a CUDA context
        // takes seconds to start.
        let is_on_gpu = cases.iter().any(|case| case.info.is_on_gpu());
        let shares = !(options.times && options.measures_resources) || is_on_gpu;
        let mut worker = self.worker(setting, shares, options)?;
        let outcome = worker.ask_about_cases(&Request::Examine {
            cases: cases.to_vec(),
            crashes: crashes.to_vec(),
            feed: feed.clone(),
        })?;
        if shares && !outcome.has_new_threads {
            self.keep(setting, worker, is_on_gpu);
        }
        Ok(outcome)
    }

    fn sample(&mut self, arms: &[Arm], method: Method) -> Result<Vec<Series>, Mishap> {
        let can_share = |arm: &Arm| {
            arm.setting == arms[0].setting
                && self.own_builds.contains(&arm.setting.build)
                && arm.case.peer.is_none()
        };
        if !method.is_isolated && arms.iter().all(can_share) {
            let request = Request::Alternate { cases: cases_of(arms), ns: method.sample_ns };
            return Ok(self.sample_together(arms, &request)?.into_iter().flatten().collect());
        }
        // Some cards admit only one process at a time.
        let at_once = if arms.iter().any(|arm| arm.is_on_gpu) && gpu::is_exclusive() {
            1
        } else {
            arms.len()
        };
        let mut all = Vec::new();
        for some in arms.chunks(at_once) {
            all.extend(self.sample_apart(some, all.len(), method)?);
        }
        let has_other_inputs = |(arm, (identity, _)): (&Arm, &(u64, _))| {
            arm.setting.build != arms[0].setting.build && *identity != all[0].0
        };
        if arms.iter().zip(&all).any(has_other_inputs) {
            return Err(Mishap::OtherInputs);
        }
        Ok(all.into_iter().map(|(_, series)| series).collect())
    }

    fn replay(
        &mut self,
        arms: &[Arm],
        lineups: &[Vec<Step>],
        ns: f64,
    ) -> Result<Vec<Option<Series>>, Mishap> {
        // Only some of the arms may be on a GPU, so this gets a fresh process, and leaves none.
        self.retire();
        let outcome = self.sample_together(
            arms,
            &Request::Replay { cases: cases_of(arms), lineups: lineups.to_vec(), ns },
        );
        self.retire();
        outcome
    }

    fn profile(&mut self, arm: &Arm, ns: f64, traces: bool) -> Attempt<Profile> {
        if !self.takes_feeds(arm.setting.build) {
            return Err(Cause::Skip.with("its opbench is too old to be sampled".into()));
        }
        match self.ask_about(arm, &Request::Profile { case: arm.case.clone(), ns, traces })? {
            Reply::Profile(profile) => Ok(profile),
            other => Err(other.into_failure()),
        }
    }

    fn read(&mut self, build: BuildId, profile: Profile) -> Sampled {
        let program = &self.programs[build.0];
        Sampled::new(profile, &mut |path| self.images.get(program.lasting_path(path.as_ref())))
    }

    fn takes_feeds(&self, build: BuildId) -> bool {
        !self.plain_builds.contains(&build)
    }

    fn needed_feed(&mut self, arm: &Arm) -> Attempt<Feed> {
        match self.ask_about(
            arm,
            &Request::Try { id: arm.case.id.clone(), feed: arm.case.feed.clone() },
        )? {
            Reply::Fed { feed } => Ok(feed),
            refusal => Err(refusal.into_failure()),
        }
    }

    fn compare_answers(&mut self, [ours, theirs]: [&Arm; 2]) -> Result<AnswerChange, Mishap> {
        let dump = self.dump(theirs, 1)?;
        let request = Request::Compare { id: ours.case.id.clone(), folder: dump.folder.clone() };
        let change = match self.ask_about(ours, &request)? {
            Reply::Compared { change } => change,
            other => return Err(Mishap::of(0, other.into_failure())),
        };
        // A seeded random op gives each process the same answers, so both builds are tested alike.
        let has_become_erratic = matches!(change, AnswerChange::Unrepeatable)
            && dump.tensors() == self.dump(theirs, 1)?.tensors()
            && self.dump(ours, 0)?.tensors() != self.dump(ours, 0)?.tensors();
        let mismatch =
            Some("its output differs from run to run, and the other build's does not".into());
        let erratic = AnswerChange::Compared(OutputChange { worst: None, norm: None, mismatch });
        Ok(if has_become_erratic { erratic } else { change })
    }

    fn have_same_code(&mut self, arms: [&Arm; 2]) -> bool {
        let [ours, theirs] = arms.map(|Arm { case, setting, .. }| {
            let entry_points = self.entry_points.get(&(setting.build, case.id.clone()))?;
            self.programs[setting.build.0].code().ok()?.fingerprint(entry_points)
        });
        ours.is_some() && ours == theirs
    }

    fn list(&mut self, build: BuildId, selection: &Selection) -> Attempt<Vec<CaseKey>> {
        let setting = Setting { build, ..Setting::of(&self.options) };
        if let Some(workload) = &selection.workload {
            let command_line = self.command_line(setting);
            let records = command_line.run(
                command_line.folder()?.path(),
                &listing_flags(&std::path::absolute(workload).unwrap_or_default(), selection),
                false,
            )?;
            return Ok(records.into_iter().map(|it| it.id).collect());
        }
        let mut worker = self.worker(setting, true, &self.options.clone())?;
        let reply = worker.ask(&Request::List { selection: selection.clone() })?;
        self.keep(setting, worker, false);
        if let Reply::Ids { ids } = reply { Ok(ids) } else { Err(reply.into_failure()) }
    }

    fn best_variant(&mut self, variants: &[Arm], options: &Options) -> Attempt<CaseKey> {
        let command_line =
            CommandLine { options: options.clone(), ..self.command_line(variants[0].setting) };
        let ids = variants.iter().map(|arm| arm.case.id.to_string());
        let flags = match &self.workload {
            Some(path) => [
                "--workload".into(),
                std::path::absolute(path).unwrap_or_default().into(),
                "--".into(),
            ]
            .into_iter()
            .chain(ids.map(Into::into))
            .collect(),
            None => Vec::from_iter(ids.map(|id| format!("--exact={id}").into())),
        };
        let mut records = command_line.run(command_line.folder()?.path(), &flags, true)?;
        // A filter also matches the ids that go on where ours ends.
        records.retain(|it| it.id.group() == variants[0].case.id.group());
        let best = records.iter().find(|it| it.rank() == Some(Rank::Best));
        let stopped = records.iter().find(|it| it.status == Status::Failed).or(records.first());
        best.map(|it| it.id.clone()).ok_or_else(|| why_it_gave_nothing(stopped))
    }

    fn retire(&mut self) {
        self.kept.clear();
    }
}
