//! Cutting a profile into regions: each loop that its traces show, and the rest of each function.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use opbench_runtime::measure::Trace;

use super::sampled::{Function, Sampled};
use super::strides::Access;
use crate::base::{Seed, sort_by, sort_by_key};
use crate::program::{Flow, Memory, Operation, RBP, RSP};

/// A compiler makes an inner loop of a branch that skips the rest of a round. So one that has no more rounds than
/// this for each of the loop around it counts as a part of that.
const FEWEST_ROUNDS: usize = 4;
/// No frame on the stack is larger.
const LARGEST_FRAME: u64 = 1 << 20;

pub(super) struct Region {
    /// The one that holds the loop.
    pub(super) function: Rc<Function>,
    pub(super) is_loop: bool,
    pub(super) share: f64,
    /// Those of one round, with what it calls, and without the loops inside it.
    pub(super) instructions: BTreeMap<u64, Operation>,
}

/// What the traces show of single instructions, by their addresses.
#[derive(Default)]
pub(super) struct Traced {
    pub(super) callees: HashMap<u64, Rc<Function>>,
    /// The addresses that it read or wrote, in each trace. The stack's slots and constants are left out.
    pub(super) accesses: HashMap<u64, Vec<Vec<Access>>>,
    pub(super) on_stack: HashSet<u64>,
    steps: usize,
}

/// The addresses of one round of a loop, each with whether it lies in the loop's own function.
type Round = BTreeMap<u64, bool>;

/// The regions, the hottest first.
pub(super) fn regions(sampled: &Sampled) -> (Vec<Region>, Traced) {
    let mut seen = Traced::default();
    sampled.traces.iter().for_each(|trace| seen.add(trace, sampled));
    let mut loops = loops(sampled);
    let share_of = |address: &u64| sampled.shares.get(address).copied().unwrap_or(0.0);
    let mut owners = HashMap::new();
    // An outer loop's round holds one round of each inner loop, so the shortest takes an instruction.
    for (first, round) in &mut loops {
        round.retain(|&address, is_own| {
            !*is_own || *owners.entry(address).or_insert(*first) == *first
        });
    }
    // A function that several loops call goes to the one that has the most time of its own.
    let own_share =
        |round: &Round| round.iter().filter(|it| *it.1).map(|it| share_of(it.0)).sum::<f64>();
    sort_by(&mut loops, |a, b| own_share(&b.1).total_cmp(&own_share(&a.1)));
    for (first, round) in &loops {
        round.keys().for_each(|&address| _ = owners.entry(address).or_insert(*first));
    }
    let mut regions = IndexMap::new();
    let traced = sampled.traces.iter().flatten().map(|(address, _)| address);
    for &address in HashSet::<_>::from_iter(sampled.shares.keys().chain(traced)) {
        let first = owners.get(&address).copied();
        let function = sampled.function_at(first.unwrap_or(address));
        let new = Region {
            function: function.clone(),
            is_loop: first.is_some(),
            share: 0.0,
            instructions: BTreeMap::new(),
        };
        let region = regions.entry((first, function)).or_insert(new);
        region.share += share_of(&address);
        region.instructions.extend(sampled.operation_at(address).map(|it| (address, it)));
    }
    let mut regions = Vec::from_iter(regions.into_values().filter(|it| it.share > 0.0));
    sort_by(&mut regions, |a, b| b.share.total_cmp(&a.share));
    (regions, seen)
}

/// Each loop's first address, and all paths through it. The shortest comes first.
fn loops(sampled: &Sampled) -> Vec<(u64, Round)> {
    let mut all = BTreeMap::<u64, (Round, usize)>::new();
    for trace in &sampled.traces {
        let steps = trace
            .iter()
            .map_while(|&(address, _)| Some((address, sampled.operation_at(address)?.flow)));
        for round in rounds(steps) {
            let first =
                round.iter().find(|(_, is_own)| **is_own).map_or(0, |(address, _)| *address);
            let (paths, count) = all.entry(first).or_default();
            paths.extend(round);
            *count += 1;
        }
    }
    let mut all = Vec::from_iter(all);
    sort_by_key(&mut all, |(_, (paths, _))| paths.values().filter(|&&is_own| is_own).count());
    let mut loops = Vec::new();
    while !all.is_empty() {
        let (first, (paths, count)) = all.remove(0);
        let around =
            all.iter_mut().map(|(_, it)| it).find(|(outer, _)| outer.get(&first) == Some(&true));
        match around.filter(|(_, outer_count)| {
            count <= FEWEST_ROUNDS * *outer_count && *outer_count >= FEWEST_ROUNDS
        }) {
            Some((outer, outer_count)) => {
                outer.extend(paths);
                *outer_count += count;
            }
            None => loops.push((first, paths)),
        }
    }
    loops
}

/// A round ends when an instruction comes again within the same chain of calls. It is then cut out of the path, so
/// that what is left is a round of the loop around it.
fn rounds(steps: impl Iterator<Item = (u64, Flow)>) -> Vec<Round> {
    let (mut path, mut rounds) = (IndexMap::<(u64, u64), i64>::new(), Vec::new());
    let (mut callers, mut chain, mut depth) = (Vec::new(), Seed(0), 0);
    for (address, flow) in steps {
        if let Some(start) = path.get_index_of(&(address, chain.0)) {
            let steps = path.split_off(start);
            let top = steps.values().copied().min().unwrap_or(0);
            rounds.push(
                steps.into_iter().map(|((address, _), depth)| (address, depth == top)).collect(),
            );
        }
        path.insert((address, chain.0), depth);
        match flow {
            Flow::Call(_) => {
                callers.push(chain);
                chain = chain.with(address);
                depth += 1;
            }
            Flow::Return => {
                chain = callers.pop().unwrap_or(chain.with(0));
                depth -= 1;
            }
            _ => {}
        }
    }
    rounds
}

impl Traced {
    fn add(&mut self, trace: &Trace, sampled: &Sampled) {
        let (mut registers, mut accesses) = ([0; 16], HashMap::<_, Vec<_>>::new());
        for (at, (address, changes)) in trace.iter().enumerate() {
            changes.iter().for_each(|&(number, value)| registers[usize::from(number) % 16] = value);
            let Some(operation) = sampled.operation_at(*address) else { continue };
            if let Flow::Call(_) = operation.flow {
                // A stub of the linker's may come first.
                let next = Vec::from_iter(
                    trace[at + 1..].iter().take(3).map(|it| sampled.function_at(it.0)),
                );
                let callee = next.iter().find(|it| it.has_name).or(next.last());
                self.callees.extend(callee.map(|it| (*address, it.clone())));
            }
            match operation.memory.filter(|it| !it.is_relative) {
                Some(memory) if is_slot(memory, &registers) => _ = self.on_stack.insert(*address),
                Some(memory) => {
                    let access =
                        Access { step: self.steps + at, address: memory.address(&registers) };
                    accesses.entry(*address).or_default().push(access)
                }
                None => {}
            }
        }
        self.steps += trace.len();
        accesses
            .into_iter()
            .for_each(|(address, all)| self.accesses.entry(address).or_default().push(all));
    }
}

/// Whether it is a fixed place in the frame. An array there has an index.
fn is_slot(memory: Memory, registers: &[u64; 16]) -> bool {
    let has_frame_pointer =
        registers[RBP as usize].wrapping_sub(registers[RSP as usize]) < LARGEST_FRAME;
    let is_in_frame = memory.base == Some(RBP) && has_frame_pointer && memory.displacement < 0;
    memory.index.is_none() && (memory.base == Some(RSP) || is_in_frame)
}

#[cfg(test)]
#[test]
fn a_function_that_is_called_twice_in_a_round_is_no_loop() {
    let callee = [(50, Flow::Next), (51, Flow::Return)];
    let inner = [(3, Flow::Next), (4, Flow::Branch(-2))];
    let round = [
        &[(1, Flow::Call(None))],
        &callee[..],
        &[(2, Flow::Call(None))],
        &callee,
        &inner,
        &inner,
        &[(5, Flow::Next)],
    ];
    // The trace starts in the callee.
    let found = rounds([&callee[1..], &round.concat().repeat(2)].concat().into_iter());
    let found = Vec::from_iter(found.iter().take(2).map(|it| Vec::from_iter(it.clone())));
    let outer = [1, 2, 3, 4, 5, 50, 51].map(|address| (address, address < 50));
    assert_eq!(found, [&[(3, true), (4, true)][..], &outer]);
}
