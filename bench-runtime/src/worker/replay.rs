//! Making a model's calls in its order, and timing each.

use super::member::Member;
use crate::base::{Attempt, Failure};
use crate::contender::{Loaded, PeerLink};
use crate::input::Sharing;
use crate::measure::{Series, wall_clock};
use crate::plan::{Step, fits_the_caches};
use crate::protocol::{Cue, Named, Reply, Request};

const ROUNDS: std::ops::RangeInclusive<usize> = 5..=200;

/// With the position of the case that has failed.
type Played<T> = Result<T, (usize, Failure)>;

/// Gives each member a series, with one sample for each pass: the mean of its calls. One that fails is stopped,
/// and then none gets a series.
pub(super) fn replay(members: &mut [Member<'_>], cases: &[Named], lineups: &[Vec<Step>], ns: f64) {
    match sample(members, cases, lineups, ns) {
        Ok(all) => {
            for (member, samples) in members.iter_mut().zip(all) {
                member.seen.series = (!samples.is_empty()).then(|| Series::unpaired(samples));
            }
        }
        Err((at, failure)) => members[at].stop(failure),
    }
}

fn sample(
    members: &[Member<'_>],
    cases: &[Named],
    lineups: &[Vec<Step>],
    ns: f64,
) -> Played<Vec<Vec<f64>>> {
    let mut cast = Vec::new();
    for (at, (member, case)) in members.iter().zip(cases).enumerate() {
        cast.push(member.contender.load(&case.feed, Sharing::Rivals).map_err(|it| (at, it))?);
    }
    let is_playable = |steps: &&Vec<Step>| steps.iter().all(|step| cast[step.case].is_fed());
    let lineups = Vec::from_iter(lineups.iter().filter(is_playable));
    let reuse_bytes = cases.iter().flat_map(|it| &it.feed.model).map(|it| it.reuse_bytes);
    let leads_in = reuse_bytes.min().is_some_and(fits_the_caches) && lineups.len() > 1;
    let (start, mut samples) = (wall_clock(), vec![Vec::new(); cast.len()]);
    for round in 0..*ROUNDS.end() {
        if round >= *ROUNDS.start() && wall_clock() - start > ns {
            break;
        }
        for steps in &lineups {
            // Another lineup's weights have taken the place of this one's.
            if round == 0 || leads_in {
                perform(&mut cast, steps)?;
            }
            let mut sums = vec![(0.0, 0.0); cast.len()];
            for (step, ns) in
                steps.iter().zip(perform(&mut cast, steps)?).filter(|(it, _)| it.counts)
            {
                sums[step.case] = (sums[step.case].0 + ns, sums[step.case].1 + 1.0);
            }
            for (all, (ns, calls)) in
                samples.iter_mut().zip(sums).filter(|(_, (_, calls))| *calls > 0.0)
            {
                all.push((ns / calls).max(1e-3));
            }
        }
    }
    for (at, loaded) in cast.iter_mut().enumerate() {
        loaded.check_memory().map_err(|it| (at, it))?;
    }
    Ok(samples)
}

/// The nanoseconds of each step's call.
fn perform(cast: &mut [Box<dyn Loaded + '_>], mut steps: &[Step]) -> Played<Vec<f64>> {
    let mut times = Vec::with_capacity(steps.len());
    while let [Step { case, layer, traffic, .. }, ..] = *steps {
        let done = times.len();
        if let Some((link, _)) = cast[case].in_peer() {
            let cue = |step: &Step| {
                let (_, cue) =
                    cast[step.case].in_peer().filter(|(it, _)| it.address == link.address)?;
                Some(Cue { layer: step.layer, traffic: step.traffic, ..cue })
            };
            times.extend(
                perform_in(link, steps.iter().map_while(cue).collect()).map_err(|it| (case, it))?,
            );
        } else {
            times.push(cast[case].call_in_layer(layer, traffic).map_err(|it| (case, it))?);
        }
        steps = &steps[times.len() - done..];
    }
    Ok(times)
}

fn perform_in(link: &PeerLink, calls: Vec<Cue>) -> Attempt<Vec<f64>> {
    let count = calls.len();
    match link.ask(Request::Perform { calls })? {
        Reply::Times { ns } if ns.len() == count => Ok(ns),
        other => Err(other.into_failure()),
    }
}
