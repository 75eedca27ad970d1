//! Timing each case at several thread counts in alternation.
//!
//! The times in the table were taken one count after another, and the machine's speed moves in between. So
//! their ratios are not used. Each count gets a process, and those take turns.

use std::rc::Rc;

use crate::base::{Attempt, guarded, invalid};
use crate::contender::{
    ArgumentBuilder, Blame, Contender, PeerContender, PeerProgram, WorkerSubject,
};
use crate::input::Sharing;
use crate::ipc::{start_worker, this_program};
use crate::measure::{Subject, measure, wall_clock};
use crate::plan::{Case, Options};
use crate::results::{Record, Scaling, Status, THREADS};

/// A scaling that differs by this factor from the ratio of the two times gets a note.
const NOTABLE_GAP: f64 = 1.25;

pub(crate) struct Scaler {
    /// The fewest threads first.
    counts: Vec<Count>,
}

struct Count {
    options: Options,
    peers: Vec<PeerProgram>,
}

impl Scaler {
    pub(crate) fn new(threads: &[usize], options: &Options) -> Self {
        let count = |&threads: &usize| {
            let at_count = Options { threads, ..options.for_single_cases() };
            let peers = options.peers.iter().map(|it| PeerProgram::new(it, &at_count)).collect();
            Count { options: at_count, peers }
        };
        Self { counts: threads.iter().map(count).collect() }
    }

    /// Gives a speed-up to the records that one group has at all counts.
    pub(crate) fn apply(&self, group: &[Case], records: &mut [Record]) {
        let fewest = self.counts[0].options.threads;
        let is_sound = |it: &&Record| it.status == Status::Ok && !it.impossible;
        let bases = records.iter().filter(|it| is_sound(it) && threads_of(it) == Some(fewest));
        for name in Vec::from_iter(bases.map(|it| it.contender.clone())) {
            // A variant that lost with few threads may be a finalist with many, so the first needs no time.
            let takes_part = |it: &&mut Record| {
                let has_time = it.time_ns.is_some() || threads_of(it) == Some(fewest);
                it.contender == name && is_sound(&&**it) && has_time
            };
            let mut ours = Vec::from_iter(records.iter_mut().filter(takes_part));
            let is_ours =
                |it: &&Count| ours.iter().any(|own| threads_of(own) == Some(it.options.threads));
            let counts = Vec::from_iter(self.counts.iter().filter(is_ours));
            if counts.len() < 2 {
                continue;
            }
            let speed_ups = match group.iter().find(|case| case.contender == name) {
                Some(case) => of_function(case, &counts),
                None => of_peer(&name, group, &counts),
            };
            match speed_ups {
                Ok(speed_ups) => write(&mut ours, &counts, &speed_ups),
                Err(why) => ours.iter_mut().for_each(|record| {
                    record.note(format!("its scaling was not measured: {}", why.reason));
                }),
            }
        }
    }
}

/// All three are of one contender, at the same counts in rising order.
fn write(records: &mut [&mut Record], counts: &[&Count], speed_ups: &[f64]) {
    let from_threads = counts[0].options.threads;
    let first_time = records[0].time_ns;
    let cores = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
    for ((record, count), &speed_up) in records.iter_mut().zip(counts).zip(speed_ups) {
        let Some(time) = record.time_ns else { continue };
        let efficiency = speed_up * from_threads as f64 / count.options.threads as f64;
        record.scaling = Some(Scaling { from_threads, speed_up, efficiency });
        let of_rows = first_time.map_or(speed_up, |first| first.median / time.median);
        if (of_rows / speed_up).ln().abs() > NOTABLE_GAP.ln() {
            record.note(
                "its scaling and its times disagree by over 25%, so the machine's load has changed"
                    .to_owned(),
            );
        }
        if count.options.threads > cores {
            record.note(format!("there are more threads than the machine's {cores} cores"));
        }
    }
}

fn threads_of(record: &Record) -> Option<usize> {
    Some(record.params.get(THREADS)?.as_u64()? as usize)
}

fn of_function(case: &Case, counts: &[&Count]) -> Attempt<Vec<f64>> {
    let open = |count: &&Count| {
        let mut subject =
            WorkerSubject::open(start_worker(&this_program()?, &count.options)?, &case.id)?;
        // The threads of a pool spin for a while after their work.
        subject.pauses = true;
        Ok(subject)
    };
    let mut subjects = counts.iter().map(open).collect::<Attempt<Vec<_>>>()?;
    speed_ups(subjects.iter_mut().map(|it| it as &mut dyn Subject), &counts[0].options)
}

fn of_peer(name: &str, group: &[Case], counts: &[&Count]) -> Attempt<Vec<f64>> {
    let lenders = group.iter().filter(|case| case.is_selected);
    let lender = lenders.min_by_key(|case| !case.conversions.is_empty()).expect("one is selected");
    let builder = guarded(|| ArgumentBuilder::new(lender, &counts[0].options, Rc::default()))?;
    let builder = Rc::new(builder);
    let has_it = |program: &&PeerProgram| {
        let offers = program.offers(lender.function.op, &builder.declared.device);
        offers.is_ok_and(|offers| offers.iter().any(|offer| offer == name))
    };
    let programs = counts.iter().map(|count| count.peers.iter().find(has_it));
    let programs = programs
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| invalid!("its program did not start again"))?;
    let peer = |program| PeerContender::new(program, name, builder.clone(), Blame::default());
    let peers = Vec::from_iter(programs.iter().copied().map(peer));
    let loaded = peers.iter().map(|peer| peer.load(Sharing::Rivals)).collect::<Attempt<Vec<_>>>();
    let outcome = loaded.and_then(|mut loaded| {
        speed_ups(loaded.iter_mut().map(|it| &mut **it as &mut dyn Subject), &counts[0].options)
    });
    programs.into_iter().for_each(PeerProgram::close);
    outcome
}

/// The first subject's time over that of each.
fn speed_ups<'a>(
    subjects: impl Iterator<Item = &'a mut dyn Subject>,
    options: &Options,
) -> Attempt<Vec<f64>> {
    let series = measure(&mut Vec::from_iter(subjects), options.budget(), &wall_clock);
    let series = series.into_iter().collect::<Attempt<Vec<_>>>()?;
    Ok(series.iter().map(|it| series[0].over(it).comparison(options.threshold).ratio).collect())
}
