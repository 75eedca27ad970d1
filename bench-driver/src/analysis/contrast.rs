//! How two profiles differ, in the one region that holds most of the difference in their times.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::facts::{Counted, Facts, named};
use super::loops::{Region, regions};
use super::sampled::{Function, Sampled};
use crate::base::{duration, sort_by};

const FEWEST_SAMPLES: usize = 100;
/// A smaller region, such as the loop over a remainder, is nobody's counterpart.
const LEAST_SHARE: f64 = 0.03;
/// Two regions are versions of one loop if this much of their mix of instructions agrees.
const ALIKE: f64 = 0.6;
const UNCHANGED: f64 = 0.97;
/// A region must hold this share of the added time, and so many standard errors of the samples.
const LEAST_PART: f64 = 0.35;
const STANDARD_ERRORS: f64 = 3.0;
const CAUSES_NAMED: usize = 3;
const FUNCTIONS_NAMED: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wording {
    /// Theirs is an earlier build.
    Change,
    Rival,
}

pub(crate) struct Contrast<'a> {
    /// Ours and theirs, each with the nanoseconds of a call.
    sides: [(&'a Sampled, f64); 2],
    wording: Wording,
    /// What holds most of the difference, if any one region does.
    culprit: Option<Culprit>,
}

/// Ours and theirs. The quicker side may have nothing in the place of the slower one's region.
struct Culprit {
    loops: [Option<Loop>; 2],
    is_unchanged: bool,
}

struct Loop {
    /// Such as "the loop in `dot`".
    place: String,
    ns: f64,
    facts: Facts,
}

struct Difference {
    /// Whether ours is the worse for it.
    is_harmful: bool,
    words: String,
}

impl<'a> Contrast<'a> {
    pub(crate) fn new(sides: [(&'a Sampled, f64); 2], wording: Wording) -> Self {
        let is_ours_slower = sides[0].1 > sides[1].1;
        let mut culprit = culprit(if is_ours_slower { sides } else { [sides[1], sides[0]] });
        culprit.iter_mut().filter(|_| !is_ours_slower).for_each(|it| it.loops.reverse());
        Self { sides, wording, culprit }
    }

    /// Why ours is the slower, as far as that is established.
    pub(crate) fn likeliest_cause(&self) -> Option<String> {
        let harmful = |all: Vec<Difference>| {
            Vec::from_iter(all.into_iter().filter(|it| it.is_harmful).map(|it| it.words))
        };
        if let [threads] = &harmful(Vec::from_iter(self.threads()))[..] {
            return Some(threads.clone());
        }
        let Culprit { loops: [Some(ours), theirs], is_unchanged } = self.culprit.as_ref()? else {
            return None;
        };
        let Some(theirs) = theirs else {
            return Some(format!("{} is new, and takes {}", ours.place, duration(ours.ns)));
        };
        let mut causes = harmful(differences([&ours.facts, &theirs.facts], self.wording));
        causes.truncate(CAUSES_NAMED);
        Some(match (&causes[..], is_unchanged) {
            ([], true) => {
                format!("{} is as before, and runs more often or waits longer", ours.place)
            }
            ([], false) => format!("{} has changed, and holds the added time", ours.place),
            _ => format!("{}: {}", ours.place, causes.join("; ")),
        })
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.threads().map(|it| it.words));
        match self.culprit.as_ref().map(|it| &it.loops) {
            Some([Some(ours), Some(theirs)]) => {
                let other = if ours.place == theirs.place {
                    String::new()
                } else {
                    format!(" for {}", theirs.place)
                };
                lines.push(format!(
                    "{} takes {}, against {}{other}",
                    ours.place,
                    duration(ours.ns),
                    duration(theirs.ns)
                ));
                let facts = differences([&ours.facts, &theirs.facts], self.wording);
                lines.extend(facts.into_iter().map(|it| format!("  {}", it.words)));
            }
            Some([Some(only), None]) => lines.push(format!(
                "only this one has {}, which takes {}",
                only.place,
                duration(only.ns)
            )),
            Some([None, Some(only)]) => lines.push(format!(
                "only the other has {}, which takes {}",
                only.place,
                duration(only.ns)
            )),
            _ => lines.push("no one loop holds a difference".to_owned()),
        }
        lines
    }

    fn threads(&self) -> Option<Difference> {
        let [ours, theirs] = self.sides.map(|(it, _)| it.threads);
        let has_samples = self.sides.iter().all(|(it, _)| it.count >= FEWEST_SAMPLES);
        // Other counts vary with the machine's load.
        (has_samples && ours != theirs && ours.min(theirs) == 1).then(|| Difference {
            is_harmful: ours < theirs,
            words: if ours == 1 {
                "one thread does the work, and not several"
            } else {
                "several threads do the work, and not one"
            }
            .to_owned(),
        })
    }

    /// Those with some of the time whose code is not the same on both sides.
    pub(crate) fn changed_functions(&self) -> Vec<String> {
        let mut all = IndexMap::<String, [(f64, Vec<Option<u64>>); 2]>::new();
        for (side, (sampled, ns)) in self.sides.into_iter().enumerate() {
            for (function, share) in sampled.shares_by(|it| Some(sampled.function_at(it))) {
                let (time, hashes) = &mut all.entry(function.quoted()).or_default()[side];
                *time += share * ns;
                hashes.push(sampled.code_hash(&function));
            }
        }
        let least_ns = LEAST_SHARE * self.sides[0].1.min(self.sides[1].1);
        let mut all = Vec::from_iter(all);
        all.retain(|(_, [ours, theirs])| {
            ours.0.max(theirs.0) >= least_ns && ours.1.first() != theirs.1.first()
        });
        sort_by(&mut all, |(_, a), (_, b)| {
            (b[0].0 - b[1].0).abs().total_cmp(&(a[0].0 - a[1].0).abs())
        });
        let line = |(name, [(now, ours), (before, theirs)]): (String, [(f64, Vec<_>); 2])| match () {
            _ if theirs.is_empty() => format!("{name} had no time, and takes {}", duration(now)),
            _ if ours.is_empty() => {
                format!("{name} took {}, and has no time now", duration(before))
            }
            _ => format!(
                "{name} has changed, and takes {} in place of {}",
                duration(now),
                duration(before)
            ),
        };
        all.into_iter().take(FUNCTIONS_NAMED).map(line).collect()
    }
}

/// The slower side comes first.
fn culprit([(slow, slow_ns), (quick, quick_ns)]: [(&Sampled, f64); 2]) -> Option<Culprit> {
    let [(mut slows, slow_seen), (mut quicks, quick_seen)] = [slow, quick].map(regions);
    slows.retain(|it| it.share >= LEAST_SHARE);
    quicks.retain(|it| it.share >= LEAST_SHARE);
    let partners = paired(&slows, &quicks);
    let share_of = |partner: Option<usize>| partner.map_or(0.0, |at| quicks[at].share);
    let gain = |at: usize, partner| slows[at].share * slow_ns - share_of(partner) * quick_ns;
    let at =
        (0..slows.len()).max_by(|&a, &b| gain(a, partners[a]).total_cmp(&gain(b, partners[b])))?;
    // The work of a region that is gone must be done somewhere.
    let gone = Vec::from_iter((0..quicks.len()).filter(|it| !partners.contains(&Some(*it))));
    let is_namesake = |&&it: &&usize| quicks[it].function.name == slows[at].function.name;
    let gone = gone.iter().find(is_namesake).or(gone.first()).copied();
    let partner = if share_of(gone) > share_of(partners[at]) { gone } else { partners[at] };

    let variance =
        |share: f64, ns: f64, count: usize| ns * ns * share * (1.0 - share).max(0.0) / count as f64;
    let error = (variance(slows[at].share, slow_ns, slow.count)
        + variance(share_of(partner), quick_ns, quick.count))
    .sqrt();
    let least = (LEAST_PART * (slow_ns - quick_ns)).max(STANDARD_ERRORS * error);
    if slow.count.min(quick.count) < FEWEST_SAMPLES || gain(at, partner) <= least {
        return None;
    }
    let described = |region: &Region, seen, sampled, ns: f64| Loop {
        place: place_of(region),
        ns: region.share * ns,
        facts: Facts::of(region, seen, sampled),
    };
    let other = partner.map(|it| &quicks[it]);
    let has_same_size = |it: &&Region| it.instructions.len() == slows[at].instructions.len();
    Some(Culprit {
        is_unchanged: other
            .filter(has_same_size)
            .is_some_and(|it| likeness(&slows[at], it) >= UNCHANGED),
        loops: [
            Some(described(&slows[at], &slow_seen, slow, slow_ns)),
            other.map(|it| described(it, &quick_seen, quick, quick_ns)),
        ],
    })
}

fn place_of(Region { function, is_loop, .. }: &Region) -> String {
    let name = Function::quoted(function);
    if *is_loop { format!("the loop in {name}") } else { name }
}

/// For each of ours, the position of its version among theirs.
fn paired(ours: &[Region], theirs: &[Region]) -> Vec<Option<usize>> {
    let mut pairs = Vec::new();
    for (a, one) in ours.iter().enumerate() {
        for (b, other) in theirs.iter().enumerate() {
            let is_namesake = one.function.name == other.function.name;
            // The samples of code with no loop show only a part of it.
            let alike = if is_namesake && !one.is_loop && !other.is_loop { ALIKE } else { 0.0 };
            let likeness = likeness(one, other).max(alike);
            pairs.extend((likeness >= ALIKE).then_some((likeness + f64::from(is_namesake), a, b)));
        }
    }
    sort_by(&mut pairs, |a, b| b.0.total_cmp(&a.0));
    let mut partners = vec![None; ours.len()];
    for (_, a, b) in pairs {
        if partners[a].is_none() && !partners.contains(&Some(b)) {
            partners[a] = Some(b);
        }
    }
    partners
}

/// How much of two mixes of instructions agrees, from 0 to 1.
fn likeness(one: &Region, other: &Region) -> f64 {
    let mut mix = HashMap::<_, [f64; 2]>::new();
    for (side, region) in [one, other].into_iter().enumerate() {
        for operation in region.instructions.values() {
            mix.entry(operation.code).or_default()[side] += 1.0 / region.instructions.len() as f64;
        }
    }
    mix.values().map(|[a, b]| a.min(*b)).sum()
}

/// Those that cost the most come first.
fn differences([ours, theirs]: [&Facts; 2], wording: Wording) -> Vec<Difference> {
    let mut all = Vec::new();
    let mut add = |is_harmful, of_change: String, of_rival: String| {
        all.push(Difference {
            is_harmful,
            words: if wording == Wording::Change { of_change } else { of_rival },
        })
    };
    let only_in = |one: &Facts, other: &Facts| {
        Vec::from_iter(one.calls.iter().filter(|it| !other.calls.contains(it)).cloned())
    };
    let [added, removed] = [only_in(ours, theirs), only_in(theirs, ours)];
    if !added.is_empty() {
        // One callee in the place of another may be a new name.
        let names = named(&added);
        add(
            added.len() > removed.len(),
            format!("it now calls {names}"),
            format!("it calls {names}"),
        );
    }
    if !removed.is_empty() {
        let names = named(&removed);
        add(false, format!("it no longer calls {names}"), format!("the other calls {names}"));
    }
    if let Some((now, before)) = ours.width.zip(theirs.width).filter(|(a, b)| a != b) {
        add(now < before, format!("{before} became {now}"), format!("{now}, against {before}"));
    }
    match [ours, theirs].map(|it| it.strides.jump) {
        [Some(bytes), before] if before.is_none_or(|it| bytes >= 4 * it) => {
            let words = format!("jumps {bytes} bytes between accesses");
            add(true, format!("it now {words}"), format!("it {words}"))
        }
        [None, Some(bytes)] => add(
            false,
            format!("it no longer jumps {bytes} bytes"),
            format!("the other jumps {bytes} bytes between accesses"),
        ),
        _ => {}
    }
    if ours.strides.scattered > 0 && theirs.strides == Default::default() {
        add(
            true,
            "it now accesses memory in no order".into(),
            "it accesses memory in no order".into(),
        );
    }
    for counted in Counted::ALL {
        let [now, before] = [ours, theirs].map(|it| it.count(counted));
        // Unrolling multiplies every count, and a call moves its arguments through the stack.
        let factor = (now * theirs.instructions) as f64 / (before * ours.instructions) as f64;
        let has_grown = now > before && factor >= 1.5;
        let differs = match counted {
            Counted::Fused => (now == 0) != (before == 0),
            Counted::Spills | Counted::Reloads if added.len() != removed.len() => false,
            Counted::Reloads if now.abs_diff(before) < 3 => false,
            _ => has_grown || (now < before && factor <= 1.0 / 1.5),
        };
        if differs {
            let (words, before) = (
                counted.words(now),
                if before == 0 { "none".to_owned() } else { before.to_string() },
            );
            add(
                has_grown != (counted == Counted::Fused),
                format!("it now has {words}, and had {before}"),
                format!("{words}, against {before}"),
            );
        }
    }
    all
}

#[cfg(test)]
#[test]
fn only_a_difference_that_costs_time_is_harmful() {
    use crate::results::Width;

    let facts = |instructions, bits, checks, fused| {
        let mut facts = Facts { instructions, width: Some(Width(bits)), ..Facts::default() };
        (facts.counts[Counted::BoundsChecks as usize], facts.counts[Counted::Fused as usize]) =
            (checks, fused);
        facts
    };
    let found = |ours, theirs| {
        let all = differences([&ours, &theirs], Wording::Change).into_iter();
        Vec::from_iter(
            all.map(|it| format!("{}{}", if it.is_harmful { '-' } else { '+' }, it.words)),
        )
    };
    assert_eq!(found(facts(40, 256, 4, 8), facts(10, 256, 1, 2)), [""; 0]);
    let expected = [
        "-256-bit became scalar",
        "-it now has 2 bounds checks, and had none",
        "-it now has no fused multiply-adds, and had 2",
    ];
    assert_eq!(found(facts(10, 0, 2, 0), facts(10, 256, 0, 2)), expected);
    assert!(found(facts(10, 256, 0, 2), facts(10, 0, 2, 0)).iter().all(|it| it.starts_with('+')));
}
