//! Choosing the configs to try.
//!
//! Every space gets an equal share of the time, and so does every tactic within it. A tactic that finds
//! quick configs therefore tries many, and a few huge ones cannot use up the hunt.

use std::collections::HashSet;

use opbench_runtime::Config;
use opbench_runtime::plan::{Space, int};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::cliff::{LEAST_DIP, LEAST_STEP};
use super::confirm::confirm;
use super::glances::{Glances, Reading};
use super::hunter::{Hunter, point};
use super::moves::Mover;
use super::suspects::Suspects;
use crate::base::Random;
use crate::results::Kind;

/// Proposals that a tactic makes in one turn, to find one that is new.
const PROPOSALS: usize = 16;
/// A space in which nothing new runs for this many turns is exhausted, or cannot run here.
const MOST_IDLE_TURNS: usize = 100;
/// Confirming gets up to this share of the time that searching has had.
const CONFIRMING_SHARE: f64 = 0.5;
/// From this share of the time on, waiting suspects go first.
const CLOSING: f64 = 0.9;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Tactic {
    /// A draw, as a sweep makes it.
    Draw,
    /// A draw, with some parameters then moved to edges.
    Edge,
    /// A move from a config that was quick to try.
    Quick,
    /// A move from a config that was slow, or is suspected to be.
    Bad,
    /// Doubling or halving a parameter, then bisecting if the throughput differs.
    Slope,
}

const TACTICS: [Tactic; 5] =
    [Tactic::Draw, Tactic::Edge, Tactic::Quick, Tactic::Bad, Tactic::Slope];

/// How far the search of one space has come.
#[derive(Default)]
struct Coverage {
    /// Seconds, for each tactic.
    spent: [f64; TACTICS.len()],
    idle_turns: usize,
    /// Configs that ran, with the seconds that their glance took.
    known: Vec<(Config, f64)>,
    /// The configs that have been compared with their neighbours along a parameter.
    explored: HashSet<(String, &'static str)>,
    /// The time that was really spent. `spent` is also raised when a tactic must wait.
    seconds: f64,
}

/// One turn of the search, in one space.
struct Turn<'t, 'a> {
    hunter: &'t mut Hunter<'a>,
    random: &'t mut Random,
    space: &'t Space,
    coverage: &'t mut Coverage,
}

/// Runs the hunt, and calls `watch` after each step.
pub(super) fn search<'a>(
    glances: Glances<'a>,
    spaces: &[Space],
    watch: &mut dyn FnMut(&Glances<'_>),
) -> Glances<'a> {
    let goal = glances.goal;
    let mut hunter = Hunter { glances, suspects: Suspects::default() };
    let mut random = goal.seed.random();
    let mut coverages = Vec::from_iter(spaces.iter().map(|space| (space, Coverage::default())));
    let mut confirming = 0.0;
    while !hunter.glances.is_out_of_time() {
        let Hunter { glances, suspects } = &mut hunter;
        let start = glances.lab.now();
        let open = coverages.iter_mut().filter(|(_, it)| it.idle_turns < MOST_IDLE_TURNS);
        let least_searched = open.min_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds));
        let may_confirm = least_searched.is_none()
            || confirming <= CONFIRMING_SHARE * (start - confirming)
            || start > CLOSING * goal.seconds;
        if may_confirm && let Some(suspect) = suspects.take_worst(&glances.findings) {
            if let Some(found) = confirm(glances, &suspect) {
                glances.findings.add(found);
            }
            confirming += glances.lab.now() - start;
        } else if let Some((space, coverage)) = least_searched {
            Turn { hunter: &mut hunter, random: &mut random, space, coverage }.take();
        } else {
            break;
        }
        conclude_step(&mut hunter.glances, watch);
    }
    // A gate must not pass for lack of time, so each function's worst suspected regression is settled.
    let Hunter { mut glances, mut suspects } = hunter;
    suspects.0.retain(|it| {
        it.cluster.kind == Kind::Regressed && glances.findings.severity(&it.cluster).is_none()
    });
    while let Some(suspect) = suspects.take_worst(&glances.findings) {
        suspects.0.retain(|it| it.cluster != suspect.cluster);
        confirm(&mut glances, &suspect).into_iter().for_each(|found| glances.findings.add(found));
        conclude_step(&mut glances, watch);
    }
    glances
}

fn conclude_step(glances: &mut Glances<'_>, watch: &mut dyn FnMut(&Glances<'_>)) {
    watch(glances);
    while glances.has_unshrunk() {
        glances.shrink_next();
        watch(glances);
    }
}

impl Turn<'_, '_> {
    fn now(&self) -> f64 {
        self.hunter.glances.lab.now()
    }

    fn tried(&self) -> usize {
        self.hunter.glances.tried(self.space.op)
    }

    fn take(mut self) {
        let spent = self.coverage.spent;
        let least_used = (0..TACTICS.len()).min_by(|&a, &b| spent[a].total_cmp(&spent[b]));
        let turn = least_used.expect("there are tactics");
        let start = self.now();
        let tried = self.tried();
        let has_found_new = (0..PROPOSALS).any(|_| {
            match self.propose(TACTICS[turn]) {
                Some((config, name)) if TACTICS[turn] == Tactic::Slope => self.bisect(config, name),
                Some((config, name)) => self.explore(&config, name),
                None => {}
            }
            self.tried() > tried
        });
        let seconds = self.now() - start;
        let coverage = self.coverage;
        coverage.seconds += seconds;
        coverage.spent[turn] += seconds;
        if has_found_new {
            coverage.idle_turns = 0;
        } else {
            coverage.idle_turns += 1;
            // A tactic that found nothing new waits until all the others have had a turn.
            coverage.spent[turn] = coverage.spent.into_iter().fold(0.0, f64::max).next_up();
        }
    }

    /// A config, and the parameter along which to look around it.
    fn propose(&mut self, tactic: Tactic) -> Option<(Config, &'static str)> {
        let Self { hunter, random, space, coverage } = self;
        let name = space.free.choose(random).copied().unwrap_or_default();
        let mut mover = Mover { space, random };
        let config = match tactic {
            Tactic::Draw => mover.draw()?,
            Tactic::Edge => {
                let mut config = mover.draw()?;
                for other in &space.free {
                    if mover.random.random_bool(0.3) {
                        config = mover.at_edge(&config, other).unwrap_or(config);
                    }
                }
                mover.at_edge(&config, name)?
            }
            Tactic::Slope => coverage.known.choose(random)?.0.clone(),
            Tactic::Quick => {
                let some = coverage.known.sample(mover.random, 3);
                mover.mutate(&some.min_by(|a, b| a.1.total_cmp(&b.1))?.0, name)?
            }
            Tactic::Bad => {
                let suspected = hunter.suspects.0.iter().map(|it| (it.space.op, &it.config));
                let bad = hunter.glances.findings.slow_configs().chain(suspected.rev().take(4));
                let bad = bad.filter(|(op, it)| *op == space.op && space.holds(it));
                let (_, config) = *Vec::from_iter(bad).choose(mover.random)?;
                mover.mutate(config, name)?
            }
        };
        Some((config, name))
    }

    /// Glances at a config and its neighbours along a parameter.
    fn explore(&mut self, config: &Config, name: &'static str) {
        if !self.coverage.explored.insert((config.to_string(), name)) {
            return;
        }
        let start = self.now();
        let tried = self.tried();
        let is_timed = !self.hunter.look(self.space, config).is_empty();
        if self.tried() > tried {
            self.coverage.known.push((config.clone(), self.now() - start));
        }
        if is_timed {
            self.hunter.look_for_cliffs(self.space, config, name);
        }
    }

    /// Doubles or halves a parameter, and bisects while the two ends differ in throughput. If the kernel
    /// changes its method between them, the ends become neighbours. A gradual fall shrinks away instead.
    fn bisect(&mut self, config: Config, name: &'static str) {
        let space = self.space;
        let Some(value) = int(&config, name).filter(|_| self.hunter.glances.goal.times) else {
            return;
        };
        let (from, sign) = if self.random.random() { (value * 2, -1) } else { (value / 2, 1) };
        let other = space.nearest(&config, name, from, sign);
        let Some(other) = other.filter(|other| *other != config) else { return };
        for Reading { cluster, .. } in self.hunter.look(space, &config).iter() {
            let point = |turn: &mut Self, at: &Config| {
                point(&turn.hunter.look(space, at), at, name, cluster)
            };
            let [Some(mut slow), Some(mut fast)] = [&config, &other].map(|it| point(self, it))
            else {
                continue;
            };
            if slow.fall_from(&fast) < fast.fall_from(&slow) {
                (slow, fast) = (fast, slow);
            }
            let mut least = LEAST_STEP;
            while slow.fall_from(&fast) > least {
                self.hunter.glances.repeat(space, &slow.config);
                if point(self, &slow.config).is_none_or(|again| again.fall_from(&fast) <= least) {
                    break;
                }
                let (low, high) = (slow.value.min(fast.value), slow.value.max(fast.value));
                let is_inside = |it: &Config| int(it, name).is_some_and(|it| low < it && it < high);
                let near = |sign| space.nearest(&config, name, low.midpoint(high), sign);
                let Some(middle) = [1, -1].into_iter().filter_map(near).find(is_inside) else {
                    self.explore(&slow.config, name);
                    break;
                };
                let Some(middle) = point(self, &middle) else { break };
                let is_nearer_fast = slow.fall_from(&middle) > middle.fall_from(&fast);
                *(if is_nearer_fast { &mut fast } else { &mut slow }) = middle;
                least = LEAST_DIP;
            }
        }
    }
}
