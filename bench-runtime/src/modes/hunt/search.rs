//! Choosing the configs to probe.
//!
//! Every space gets an equal share of the time, and so does every tactic within it. A tactic that finds
//! quick configs therefore tries many, and a few huge ones cannot use up the hunt.

use std::collections::HashSet;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::cliff::{LEAST_DIP, LEAST_STEP};
use super::confirm::confirm;
use super::hunter::Hunter;
use super::moves::{at_edge, drawn, mutated};
use super::probes::Probes;
use super::space::{Space, int};
use super::suspects::Suspects;
use crate::base::Random;
use crate::params::Config;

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
    /// A move from a config that was quick to probe.
    Quick,
    /// A move from a config that was slow, or is suspected to be.
    Bad,
    /// Doubling or halving a parameter, then bisecting if the throughput differs.
    Slope,
}

const TACTICS: [Tactic; 5] =
    [Tactic::Draw, Tactic::Edge, Tactic::Quick, Tactic::Bad, Tactic::Slope];

/// How far the search of one space has come.
struct Coverage<'s> {
    space: &'s Space,
    /// Seconds, for each tactic.
    spent: [f64; TACTICS.len()],
    idle_turns: usize,
    /// Configs that ran, with the seconds that their probe took.
    known: Vec<(Config, f64)>,
    /// The configs that have been compared with their neighbours along a parameter.
    explored: HashSet<(String, &'static str)>,
    /// The time that was really spent. `spent` is also raised when a tactic must wait.
    seconds: f64,
}

struct Search<'a> {
    hunter: Hunter<'a>,
    random: Random,
}

/// Runs the hunt, and calls `watch` after each step.
pub(super) fn search<'a>(
    probes: Probes<'a>,
    spaces: &[Space],
    watch: &mut dyn FnMut(&Probes<'_>),
) -> Probes<'a> {
    let goal = probes.goal;
    let hunter = Hunter { probes, suspects: Suspects::default() };
    let mut search = Search { hunter, random: goal.seed.random() };
    let mut coverages = Vec::from_iter(spaces.iter().map(Coverage::new));
    let mut confirming = 0.0;
    while !search.hunter.probes.is_out_of_time() {
        let Hunter { probes, suspects } = &mut search.hunter;
        let start = probes.lab.now();
        let open = coverages.iter_mut().filter(|coverage| coverage.idle_turns < MOST_IDLE_TURNS);
        let least_searched = open.min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let may_confirm = least_searched.is_none()
            || confirming <= CONFIRMING_SHARE * (start - confirming)
            || start > CLOSING * goal.seconds;
        if may_confirm && let Some(suspect) = suspects.take_worst(&probes.findings) {
            if let Some(found) = confirm(probes.lab, goal, &suspect) {
                probes.findings.add(found);
            }
            confirming += probes.lab.now() - start;
        } else if let Some(coverage) = least_searched {
            search.take_turn(coverage);
        } else {
            break;
        }
        watch(&search.hunter.probes);
    }
    search.hunter.probes
}

impl Search<'_> {
    fn now(&self) -> f64 {
        self.hunter.probes.lab.now()
    }

    fn tried(&self, space: &Space) -> usize {
        self.hunter.probes.tried(space.op)
    }

    fn take_turn(&mut self, coverage: &mut Coverage<'_>) {
        let turn =
            (0..TACTICS.len()).min_by(|&a, &b| coverage.spent[a].total_cmp(&coverage.spent[b]));
        let turn = turn.expect("there are tactics");
        let start = self.now();
        let tried = self.tried(coverage.space);
        for _ in 0..PROPOSALS {
            let Some((config, name)) = self.propose(coverage, TACTICS[turn]) else { continue };
            if TACTICS[turn] == Tactic::Slope {
                self.follow_slope(coverage, config, name);
            } else {
                self.explore(coverage, &config, name);
            }
            if self.tried(coverage.space) > tried {
                break;
            }
        }
        let seconds = self.now() - start;
        coverage.seconds += seconds;
        coverage.spent[turn] += seconds;
        if self.tried(coverage.space) > tried {
            coverage.idle_turns = 0;
        } else {
            coverage.idle_turns += 1;
            // A tactic that found nothing new waits until all the others have had a turn.
            coverage.spent[turn] = coverage.spent.into_iter().fold(0.0, f64::max).next_up();
        }
    }

    /// A config, and the parameter along which to look around it.
    fn propose(
        &mut self,
        coverage: &Coverage<'_>,
        tactic: Tactic,
    ) -> Option<(Config, &'static str)> {
        let space = coverage.space;
        let Self { hunter, random } = self;
        let name = space.free.choose(random).copied().unwrap_or_default();
        let config = match tactic {
            Tactic::Draw => drawn(space, random)?,
            Tactic::Edge => {
                let mut config = drawn(space, random)?;
                for other in &space.free {
                    if random.random_bool(0.3) {
                        config = at_edge(space, &config, other, random).unwrap_or(config);
                    }
                }
                at_edge(space, &config, name, random)?
            }
            Tactic::Slope => coverage.known.choose(random)?.0.clone(),
            Tactic::Quick => {
                let some = coverage.known.sample(random, 3);
                let (config, _) = some.min_by(|a, b| a.1.total_cmp(&b.1))?;
                mutated(space, config, name, random)?
            }
            Tactic::Bad => {
                let suspected = hunter.suspects.0.iter().map(|it| (it.op, &it.config));
                let bad = hunter.probes.findings.slow_configs().chain(suspected.rev().take(4));
                let bad =
                    Vec::from_iter(bad.filter(|(op, it)| *op == space.op && space.holds(&it.0)));
                let config = bad.choose(random)?.1.clone();
                mutated(space, &config, name, random)?
            }
        };
        Some((config, name))
    }

    /// Probes a config and its neighbours along a parameter.
    fn explore(&mut self, coverage: &mut Coverage<'_>, config: &Config, name: &'static str) {
        if !coverage.explored.insert((config.to_string(), name)) {
            return;
        }
        let start = self.now();
        let tried = self.tried(coverage.space);
        let is_timed = !self.hunter.look(coverage.space, config).is_empty();
        if self.tried(coverage.space) > tried {
            coverage.known.push((config.clone(), self.now() - start));
        }
        if is_timed {
            self.hunter.look_for_cliffs(coverage.space, config, name);
        }
    }

    /// Doubles or halves a parameter, and bisects while the two ends differ in throughput. If the kernel
    /// changes its method between them, the ends become neighbours. A gradual fall shrinks away instead.
    fn follow_slope(&mut self, coverage: &mut Coverage<'_>, config: Config, name: &'static str) {
        let space = coverage.space;
        let Some(value) = int(&config, name).filter(|_| self.hunter.probes.goal.times) else {
            return;
        };
        let other = match self.random.random() {
            true => space.nearest(&config, name, value * 2, -1),
            false => space.nearest(&config, name, value / 2, 1),
        };
        let Some(other) = other.filter(|other| *other != config) else { return };
        for reading in self.hunter.look(space, &config).iter() {
            let point = |search: &mut Self, config: &Config| {
                search.hunter.point(space, config, name, &reading.contender)
            };
            let (Some(mut slow), Some(mut fast)) = (point(self, &config), point(self, &other))
            else {
                continue;
            };
            if slow.fall_from(&fast) < fast.fall_from(&slow) {
                (slow, fast) = (fast, slow);
            }
            let mut least = LEAST_STEP;
            while slow.fall_from(&fast) > least {
                self.hunter.probes.repeat(space, &slow.config);
                if point(self, &slow.config).is_none_or(|again| again.fall_from(&fast) <= least) {
                    break;
                }
                let (low, high) = (slow.value.min(fast.value), slow.value.max(fast.value));
                let middle = [1, -1]
                    .into_iter()
                    .filter_map(|sign| space.nearest(&config, name, low.midpoint(high), sign))
                    .find(|it| int(it, name).is_some_and(|value| low < value && value < high));
                let Some(middle) = middle else {
                    self.explore(coverage, &slow.config, name);
                    break;
                };
                let Some(middle) = point(self, &middle) else { break };
                if slow.fall_from(&middle) > middle.fall_from(&fast) {
                    fast = middle;
                } else {
                    slow = middle;
                }
                least = LEAST_DIP;
            }
        }
    }
}

impl<'s> Coverage<'s> {
    fn new(space: &'s Space) -> Self {
        Self {
            space,
            spent: [0.0; TACTICS.len()],
            idle_turns: 0,
            known: Vec::new(),
            explored: HashSet::new(),
            seconds: 0.0,
        }
    }
}
