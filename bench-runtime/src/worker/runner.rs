//! Running one group in this process: gather its members, check them, time and audit them, and probe them.

use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;
use std::time::Instant;

use super::checks::{Clues, Stage};
use super::dump::dump;
use super::freshness::add_what_it_needs;
use super::heat::heat;
use super::member::Member;
use super::probe::Probing;
use super::replay::replay;
use super::retake::Shared;
use super::timing::time_group;
use super::verify::verify;
use crate::base::{Attempt, gpu, guarded, invalid, skip};
use crate::contender::{
    ArgumentBuilder, ArgumentCache, Blame, FunctionContender, PeerContender, PeerLink,
};
use crate::params::Device;
use crate::plan::{Case, CaseInfo, CaseKey, Entry, Feed, Involvement, Options, Step, resolve};
use crate::protocol::{
    Courier, Crash, Leftover, Named, Note, Observation, Outcome, PeerAddress, Progress,
};

/// A step of a probe counts as a hang after this many seconds, plus this many times what the checks took.
const PROBE_PATIENCE: f64 = 10.0;

pub struct Runner {
    courier: Courier,
    pub(crate) options: Options,
    pub(super) progress: Rc<Progress>,
    pub(super) shared: Shared,
    peers: Vec<PeerLink>,
}

#[derive(Default)]
struct Roster<'a> {
    members: Vec<Member<'a>>,
    /// The contenders that could not join.
    absent: Vec<Observation>,
    /// The arguments of the members that are functions.
    builders: Vec<Rc<ArgumentBuilder>>,
    cache: Rc<ArgumentCache>,
}

impl Runner {
    pub fn new(courier: Courier) -> Self {
        Self {
            courier,
            options: Options::default(),
            progress: Rc::default(),
            shared: Shared::default(),
            peers: Vec::new(),
        }
    }

    pub fn configure(&mut self, options: Options) {
        options.apply();
        let address =
            |command: &String| PeerAddress { command: command.clone(), threads: options.threads };
        self.peers = options
            .peers
            .iter()
            .map(|it| PeerLink::new(address(it), self.courier.clone()))
            .collect();
        self.options = options;
    }

    /// Checks and times the cases of one group, the first of which is its baseline.
    /// `crashes` are those of earlier attempts that happened in a probe.
    pub fn examine(&self, cases: &[Entry], crashes: &[Crash], mut feed: Feed) -> Outcome {
        self.progress.start_request();
        let mut roster = Roster::default();
        for (position, entry) in
            cases.iter().enumerate().filter(|(_, it)| it.part != Involvement::Absent)
        {
            let case = guarded(|| Case::from_entry(entry));
            if let Err(failure) =
                case.and_then(|case| self.add_function(&mut roster, position, &case))
            {
                let seen = Observation::stopped(
                    CaseInfo { cache: self.options.cache, ..entry.info.clone() },
                    failure,
                );
                roster.absent.extend((entry.part == Involvement::Selected).then_some(seen));
            }
        }
        self.blame_nobody().start_step();
        self.add_peers(&mut roster);
        let Roster { mut members, absent, cache, .. } = roster;
        self.name_the_reference(&mut members);
        self.check_and_time(&mut members, &cache, crashes, &mut feed);
        let intruder = self.intruder(&members);
        let mut outcome = self.conclude(members);
        outcome.observations.extend(absent);
        Outcome { intruder, feed, ..outcome }
    }

    /// Samples the cases in turn, for `ns` each.
    pub(super) fn alternate(&self, cases: &[Named], ns: f64) -> Attempt<Outcome> {
        let mut members = self.open_all(cases, CaseKey::group)?;
        let everyone = Vec::from_iter(0..members.len());
        let all =
            heat(&mut members, &everyone, &|at| &cases[at].feed, self.options.brief_budget(ns));
        members.iter_mut().zip(all).for_each(|(member, series)| member.seen.series = series);
        Ok(self.conclude(members))
    }

    pub(super) fn replay(
        &self,
        cases: &[Named],
        lineups: &[Vec<Step>],
        ns: f64,
    ) -> Attempt<Outcome> {
        let mut members = self.open_all(cases, |id| id.op.clone())?;
        replay(&mut members, cases, lineups, ns);
        Ok(self.conclude(members))
    }

    /// The feed, with what this case needs besides.
    pub(super) fn feed_for(&self, id: CaseKey, mut feed: Feed) -> Attempt<Feed> {
        let mut members =
            [self.open(&Named { id, peer: None, feed: Feed::default() }, None, Rc::default())?];
        add_what_it_needs(&mut feed, &mut members, &self.options).map(|()| feed)
    }

    /// Cases that have one `kin` share their memory.
    fn open_all<K: Hash + Eq>(
        &self,
        cases: &[Named],
        kin: fn(&CaseKey) -> K,
    ) -> Attempt<Vec<Member<'_>>> {
        self.progress.start_request();
        let mut caches = HashMap::new();
        let member = |(position, named): (usize, &Named)| {
            let cache: &Rc<ArgumentCache> = caches.entry(kin(&named.id)).or_default();
            self.open(named, Some(position), cache.clone())
        };
        cases.iter().enumerate().map(member).collect()
    }

    /// A case outside its group. With no `position`, its steps are neither noted nor watched for threads.
    pub(super) fn open(
        &self,
        named: &Named,
        position: Option<usize>,
        cache: Rc<ArgumentCache>,
    ) -> Attempt<Member<'_>> {
        let case = resolve(&named.id.to_string(), self.options.seed)?;
        case.check_device()?;
        let on_gpu = case.device == Device::Cuda;
        let blame = position
            .map_or_else(Blame::default, |_| Blame::new(self.progress.clone(), position, on_gpu));
        let builder = Rc::new(blame.step(|| ArgumentBuilder::new(&case, &self.options, cache))?);
        let seen = Observation::of(builder.declared.clone());
        let Some(name) = &named.peer else {
            return Ok(Member::new(FunctionContender::new(builder, blame), seen));
        };
        self.blame_nobody().start_step();
        let offer_of = |program: &PeerLink| {
            let offers = program.offers(&seen.case.op, &seen.case.device).ok()?;
            offers.into_iter().find(|offer| offer.name == *name)
        };
        let found = self.peers.iter().find_map(|it| Some((it, offer_of(it)?)));
        let (program, offer) = found.ok_or_else(|| invalid!("its program did not start again"))?;
        let peer = PeerContender::new(program, &offer, builder, self.blame_nobody());
        Ok(Member::new(peer, Observation::of(seen.case.of_peer(name))))
    }

    /// Frees what a request has loaded.
    pub(super) fn close(&self) {
        self.blame_nobody().start_step();
        self.peers.iter().for_each(PeerLink::close);
        gpu::release_memory();
    }

    fn conclude(&self, members: Vec<Member<'_>>) -> Outcome {
        let broke_gpu = gpu_culprit(&members);
        let has_new_threads =
            self.progress.thread_owner.get().is_some() || members.iter().any(leaves_a_thread);
        let observed = |Member { contender, mut seen, .. }: Member<'_>| {
            for leftover in contender.blame().leftovers.found() {
                seen.leaves.push(leftover);
                seen.notes.push(if leftover == Leftover::Thread {
                    Note::LeavesThread
                } else {
                    Note::LeavesFloatMode
                });
            }
            seen
        };
        let observations = members
            .into_iter()
            .filter(|it| it.is_selected || it.seen.fault().is_some())
            .map(observed)
            .collect();
        self.close();
        Outcome { observations, broke_gpu, has_new_threads, ..Outcome::default() }
    }

    /// The position of a case whose thread would slow the others, if the driver can time them apart.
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
        let runs = if case.part == Involvement::Lender {
            Err(skip("it only lends its reference"))
        } else {
            case.check_device()
        };
        // A baseline that cannot run still lends its reference and its tolerance.
        let lends =
            case.is_baseline && (case.part == Involvement::Lender || !case.is_unavailable());
        if !lends {
            runs.clone()?;
        }
        let cache = roster.cache.clone();
        let builder = blame.step(|| ArgumentBuilder::new(case, &self.options, cache));
        let builder =
            Rc::new(builder.map_err(|failure| runs.clone().err().map_or(failure, Into::into))?);
        roster.builders.iter().try_for_each(|rival| builder.check_agrees_with(rival))?;
        roster.builders.push(builder.clone());
        let seen = builder.first_observation();
        let mut member = Member::new(FunctionContender::new(builder, blame), seen);
        member.is_selected = case.is_selected();
        member.forward = case.function.forward.as_ref();
        member.exempt = case.function.exempt;
        runs.unwrap_or_else(|why| member.stop(why));
        roster.members.push(member);
        Ok(())
    }

    /// Applies `--reference`.
    fn name_the_reference(&self, members: &mut [Member<'_>]) {
        let Some(name) = &self.options.reference else { return };
        members.iter_mut().for_each(|member| member.is_named = member.seen.case.contender == *name);
    }

    /// Adds the peers' functions for this op. They get the inputs of the first selected case, if possible
    /// one that has the op's own types. One that takes blocks needs a case that has them.
    fn add_peers<'a>(&'a self, Roster { members, absent, builders, .. }: &mut Roster<'a>) {
        let lenders = Vec::from_iter(
            (0..members.len()).filter(|&at| members[at].is_selected && members[at].is_alive()),
        );
        let Some(&plain) =
            lenders.iter().min_by_key(|&&at| !builders[at].case.conversions.is_empty())
        else {
            return;
        };
        let packed = lenders.into_iter().find(|&at| builders[at].case.takes_blocks());
        let ours = &builders[plain].declared;
        let info_of = |name: &str| ours.clone().of_peer(name);
        for (program, number) in self.peers.iter().zip(1..) {
            let absent_count = absent.len();
            let offers = program.offers(&ours.op, &ours.device).unwrap_or_else(|failure| {
                absent.push(Observation::stopped(info_of(&format!("peer{number}")), failure));
                Vec::new()
            });
            for offer in offers {
                let name = &offer.name;
                let Some(lender) = (if offer.packed { packed } else { Some(plain) }) else {
                    let why =
                        skip("it takes blocks, and no selected case has a #[packed] argument");
                    absent.push(Observation::stopped(info_of(name), why));
                    continue;
                };
                // If the baseline is not selected, the lender is what the peer's time is compared with.
                let has_baseline =
                    members[0].is_alive() && members[0].contender.blame().position == Some(0);
                members[lender].seen.case.baseline |= has_baseline;
                if members.iter().any(|member| member.seen.case.contender == *name) {
                    let command = &program.address.command;
                    let why = format!("the peer `{command}` uses a contender's name that is taken");
                    let name = format!("{name}@{}", members.len() + absent_count);
                    absent.push(Observation::stopped(info_of(&name), skip(why)));
                    continue;
                }
                let peer = PeerContender::new(
                    program,
                    &offer,
                    builders[lender].clone(),
                    self.blame_nobody(),
                );
                // A peer cannot declare what it is meant for, so the op's declaration holds for it too.
                let exempt = members[lender].exempt;
                members.push(Member {
                    exempt,
                    ..Member::new(
                        peer,
                        Observation::of(builders[lender].declared.clone().of_peer(name)),
                    )
                });
            }
        }
    }

    fn check_and_time(
        &self,
        members: &mut [Member<'_>],
        cache: &ArgumentCache,
        crashes: &[Crash],
        feed: &mut Feed,
    ) {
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
            members
                .iter_mut()
                .filter(|it| it.is_alive())
                .for_each(|it| it.seen.notes.push(Note::NoAnswerFrom(name.clone())));
        }
        if gpu_culprit(members).is_none() {
            time_group(members, feed, options);
        }
        if gpu_culprit(members).is_none() {
            Probing { options, progress, cache, crashes, timeout, seconds_each }.run(members);
        }
        let Some(folder) = &self.options.dump else { return };
        let is_dumped =
            |it: &&mut Member| it.is_selected && (it.is_alive() || it.seen.fault().is_some());
        for member in members.iter_mut().filter(is_dumped) {
            if let Err(failure) = dump(folder, member) {
                member.stop(failure);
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
