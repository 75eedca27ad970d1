//! Running one group in this process: gather its members, check them, time them, and check again.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::checks::{Clues, Stage};
use super::dump::dump;
use super::member::Member;
use super::timing::time_group;
use super::verify::verify;
use crate::base::{Attempt, skip, sort_by_key};
use crate::contender::{
    ArgumentBuilder, ArgumentCache, Blame, FunctionContender, PeerContender, PeerProgram,
};
use crate::ipc::Progress;
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::results::{Outcome, Record, Status};

/// A group whose checks take less than this is checked again after it is timed.
const QUICK_CHECKS: Duration = Duration::from_millis(40);

#[derive(Default)]
pub(crate) struct Runner {
    pub(crate) options: Options,
    /// Set in a worker.
    pub(super) progress: Option<Rc<Progress>>,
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
    pub(crate) fn run(&self, cases: &[Case]) -> Outcome {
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
        self.check_and_time(&mut members, &cache);
        self.blame_nobody().start_step();
        self.peers.iter().for_each(PeerProgram::close);

        let broke_gpu = gpu_culprit(&members);
        records.extend(members.into_iter().filter(|it| it.is_selected).map(|it| it.record));
        put_in_order(&mut records, cases);
        Outcome::new(records, broke_gpu)
    }

    fn blame_nobody(&self) -> Blame {
        Blame::new(self.progress.clone(), None, false)
    }

    fn add_function(&self, roster: &mut Roster<'_>, position: usize, case: &Case) -> Attempt<()> {
        let blame = Blame::new(self.progress.clone(), Some(position), case.device == Device::Cuda);
        let cache = roster.cache.clone();
        let builder = Rc::new(blame.step(|| ArgumentBuilder::new(case, &self.options, cache))?);
        roster.builders.iter().try_for_each(|rival| builder.check_agrees_with(rival))?;
        roster.builders.push(builder.clone());
        let record = builder.declared.clone();
        let member = Member::new(FunctionContender::new(builder, blame), record);
        let forward = case.function.forward.as_ref();
        roster.members.push(Member { is_selected: case.is_selected, forward, ..member });
        Ok(())
    }

    /// Adds the peers' functions for this op. They get the inputs of the first selected case.
    fn add_peers<'a>(&'a self, Roster { members, absent, builders, .. }: &mut Roster<'a>) {
        let Some(lender) = members.iter().position(|member| member.is_selected) else { return };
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
                members[lender].record.baseline |= members[0].contender.blame().position == Some(0);
                if members.iter().any(|member| member.record.contender == name) {
                    let command = &program.command;
                    let why = format!("the peer `{command}` uses a contender's name that is taken");
                    let name = format!("{name}@{}", members.len() + absent_count);
                    absent.push(record_of(&name).stopped(skip(why)));
                    continue;
                }
                let record = record_of(&name);
                let builder = builders[lender].clone();
                let peer = PeerContender { program, name, builder, blame: self.blame_nobody() };
                members.push(Member::new(peer, record));
            }
        }
    }

    fn check_and_time(&self, members: &mut [Member<'_>], cache: &ArgumentCache) {
        let start = Instant::now();
        let mut clues = verify(Stage::First, &Clues::default(), members, cache);
        verify(Stage::OtherData, &clues, members, cache);
        clues.is_quick = start.elapsed() < QUICK_CHECKS;
        if self.options.times && gpu_culprit(members).is_none() {
            time_group(members, &self.options);
            verify(Stage::AfterTiming, &clues, members, cache);
            if !members.first().is_some_and(Member::is_alive) {
                members.iter_mut().for_each(|member| member.record.versus = None);
            }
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

/// The position of the case that left the CUDA context unusable, and why it failed.
fn gpu_culprit(members: &[Member<'_>]) -> Option<(usize, String)> {
    let culprit = members.iter().find(|member| member.contender.blame().broke_gpu())?;
    let reason = culprit.record.reason.as_deref().unwrap_or("its work on the GPU failed");
    Some((culprit.contender.blame().position?, reason.to_owned()))
}

/// The order of the cases, and then the peers.
pub(super) fn put_in_order(records: &mut [Record], cases: &[Case]) {
    let place = |id: &str| cases.iter().position(|case| case.id == id).unwrap_or(cases.len());
    sort_by_key(records, |record| place(&record.id));
}
