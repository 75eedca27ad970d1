//! Running one group in this process: gather its members, check them, time and audit them, and probe them.

use std::rc::Rc;
use std::time::Instant;

use super::checks::{Clues, Stage};
use super::dump::dump;
use super::member::Member;
use super::probing::Probing;
use super::resources::record_leftovers;
use super::timing::time_group;
use super::verify::verify;
use crate::base::{Attempt, skip, sort_by_key};
use crate::contender::{
    ArgumentBuilder, ArgumentCache, Blame, FunctionContender, PeerContender, PeerProgram,
};
use crate::ipc::Progress;
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::results::{Crash, Leftover, Outcome, Record, Status};

/// A step of a probe counts as a hang after this many seconds, plus this many times what the checks took.
const PROBE_PATIENCE: f64 = 10.0;

#[derive(Default)]
pub(crate) struct Runner {
    pub(crate) options: Options,
    pub(super) progress: Rc<Progress>,
    peers: Vec<PeerProgram>,
}

#[derive(Default)]
struct Roster<'a> {
    members: Vec<Member<'a>>,
    /// The records of contenders that could not join.
    absent: Vec<Record>,
    /// The arguments of the members that are functions.
    builders: Vec<Rc<ArgumentBuilder>>,
    cache: Rc<ArgumentCache>,
}

impl Runner {
    /// Peers that are still wanted keep running.
    pub(crate) fn configure(&mut self, options: Options) {
        options.apply();
        if options.peers != self.options.peers {
            self.peers = options.peers.iter().map(|it| PeerProgram::new(it, &options)).collect();
        }
        self.options = options;
    }

    /// Checks and times the cases of one group, the first of which is its baseline.
    /// `crashes` are those of earlier attempts that happened in a probe.
    pub(crate) fn run(&self, cases: &[Case], crashes: &[Crash]) -> Outcome {
        self.progress.thread_owner.set(None);
        let mut roster = Roster::default();
        for (position, case) in cases.iter().enumerate() {
            if let Err(failure) = self.add_function(&mut roster, position, case) {
                let record = Record { cache: self.options.cache, ..case.record() };
                roster.absent.extend(case.is_selected.then_some(record.stopped(failure)));
            }
        }
        self.blame_nobody().start_step();
        self.add_peers(&mut roster);
        let Roster { mut members, absent: mut records, cache, .. } = roster;
        self.name_the_reference(&mut members);
        self.check_and_time(&mut members, &cache, crashes);
        self.blame_nobody().start_step();
        self.peers.iter().for_each(PeerProgram::close);

        let mut outcome = Outcome::default();
        outcome.broke_gpu = gpu_culprit(&members);
        outcome.intruder = self.intruder(&members);
        outcome.has_new_threads =
            self.progress.thread_owner.get().is_some() || members.iter().any(leaves_a_thread);
        for Member { contender, mut record, .. } in members.into_iter().filter(|it| it.is_selected)
        {
            record_leftovers(&mut record, contender.blame().leftovers.found());
            records.push(record);
        }
        put_in_order(&mut records, cases);
        outcome.with_records(records)
    }

    /// The position of a case whose thread would slow the others, if a supervisor can time them apart.
    fn intruder(&self, members: &[Member<'_>]) -> Option<usize> {
        let position = |member: &Member<'_>| member.contender.blame().position;
        let intruder = members.iter().find(|it| leaves_a_thread(it)).and_then(position)?;
        let is_harmed =
            |it: &Member<'_>| it.is_selected && position(it).is_some_and(|at| at != intruder);
        (self.options.times && self.progress.is_watched() && members.iter().any(is_harmed))
            .then_some(intruder)
    }

    fn blame_nobody(&self) -> Blame {
        Blame::new(self.progress.clone(), None, false)
    }

    fn add_function(&self, roster: &mut Roster<'_>, position: usize, case: &Case) -> Attempt<()> {
        let blame = Blame::new(self.progress.clone(), Some(position), case.device == Device::Cuda);
        let runs = if case.only_lends {
            Err(skip("it only lends its reference"))
        } else {
            case.check_device()
        };
        // A baseline that cannot run still lends its reference and its tolerance.
        let lends = case.is_baseline && (case.only_lends || !case.is_unavailable());
        if !lends {
            runs.clone()?;
        }
        let cache = roster.cache.clone();
        let builder = blame.step(|| ArgumentBuilder::new(case, &self.options, cache));
        let builder =
            Rc::new(builder.map_err(|failure| runs.clone().err().map_or(failure, Into::into))?);
        roster.builders.iter().try_for_each(|rival| builder.check_agrees_with(rival))?;
        roster.builders.push(builder.clone());
        let record = builder.declared.clone();
        let mut member = Member::new(FunctionContender::new(builder, blame), record);
        member.is_selected = case.is_selected;
        member.forward = case.function.forward.as_ref();
        member.exempt = case.function.exempt;
        runs.unwrap_or_else(|why| member.record.stop(why));
        roster.members.push(member);
        Ok(())
    }

    /// Applies `--reference`.
    fn name_the_reference(&self, members: &mut [Member<'_>]) {
        let Some(name) = &self.options.reference else { return };
        members.iter_mut().for_each(|member| member.is_named = member.record.contender == *name);
    }

    /// Adds the peers' functions for this op. They get the inputs of the first selected case, if possible
    /// one that has the op's own types.
    fn add_peers<'a>(&'a self, Roster { members, absent, builders, .. }: &mut Roster<'a>) {
        let lenders =
            (0..members.len()).filter(|&at| members[at].is_selected && members[at].is_alive());
        let Some(lender) = lenders.min_by_key(|&at| !builders[at].case.conversions.is_empty())
        else {
            return;
        };
        let ours = &builders[lender].declared;
        let record_of = |name: &str| ours.clone().renamed(name);
        for (program, number) in self.peers.iter().zip(1..) {
            let absent_count = absent.len();
            let offers = program.offers(&ours.op, &ours.device).unwrap_or_else(|failure| {
                absent.push(record_of(&format!("peer{number}")).stopped(failure));
                Vec::new()
            });
            for name in offers {
                // If the baseline is not selected, the lender is what the peer's time is compared with.
                let has_baseline =
                    members[0].is_alive() && members[0].contender.blame().position == Some(0);
                members[lender].record.baseline |= has_baseline;
                if members.iter().any(|member| member.record.contender == name) {
                    let command = &program.command;
                    let why = format!("the peer `{command}` uses a contender's name that is taken");
                    let name = format!("{name}@{}", members.len() + absent_count);
                    absent.push(record_of(&name).stopped(skip(why)));
                    continue;
                }
                let peer = PeerContender::new(
                    program,
                    &name,
                    builders[lender].clone(),
                    self.blame_nobody(),
                );
                // A peer cannot declare what it is meant for, so the op's declaration holds for it too.
                let exempt = members[lender].exempt;
                members.push(Member { exempt, ..Member::new(peer, record_of(&name)) });
            }
        }
    }

    fn check_and_time(&self, members: &mut [Member<'_>], cache: &ArgumentCache, crashes: &[Crash]) {
        let Self { options, progress, .. } = self;
        let start = Instant::now();
        let clues = verify(Stage::First, &Clues::default(), members, cache);
        if self.intruder(members).is_some() {
            return;
        }
        let first_seconds = start.elapsed().as_secs_f64();
        verify(Stage::OtherData, &clues, members, cache);
        // The first check has one-off costs, such as starting threads, that a probe does not.
        let seconds_each = (start.elapsed().as_secs_f64() - first_seconds).min(first_seconds) / 2.0;
        let timeout = (PROBE_PATIENCE * (1.0 + start.elapsed().as_secs_f64())) as usize;
        if let Some(name) = &options.reference
            && !members.iter().any(|member| member.is_named && member.is_alive())
        {
            let note = format!("not compared with `{name}`, which gave no answer in this group");
            members
                .iter_mut()
                .filter(|it| it.is_alive())
                .for_each(|it| it.record.notes.push(note.clone()));
        }
        if gpu_culprit(members).is_none() {
            time_group(members, options);
        }
        if gpu_culprit(members).is_none() {
            Probing { options, progress, cache, crashes, timeout, seconds_each }.run(members);
        }
        let Some(folder) = &self.options.dump else { return };
        let is_dumped = |it: &&mut Member| it.is_selected && it.record.status != Status::Skipped;
        for member in members.iter_mut().filter(is_dumped) {
            if let Err(failure) = dump(folder, member)
                && member.is_alive()
            {
                member.record.stop(failure);
            }
        }
    }
}

fn leaves_a_thread(member: &Member<'_>) -> bool {
    member.contender.blame().leftovers.found().contains(&Leftover::Thread)
}

/// How a case left the CUDA context unusable, if one did.
fn gpu_culprit(members: &[Member<'_>]) -> Option<Crash> {
    members.iter().find_map(|member| member.contender.blame().broke_gpu())
}

/// The order of the cases, and then the peers.
pub(super) fn put_in_order(records: &mut [Record], cases: &[Case]) {
    let place = |id: &str| cases.iter().position(|case| case.id == id).unwrap_or(cases.len());
    sort_by_key(records, |record| place(&record.id));
}
