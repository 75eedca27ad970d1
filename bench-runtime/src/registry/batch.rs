//! The timed loop. It is the only code that is compiled for each benchmark, so that the call is static.

#![expect(missing_docs, reason = "only generated code names these")]

use std::hint::black_box;
use std::sync::LazyLock;

use crate::base::Result;
use crate::input::{ArgList, Slot};
use crate::measure::{elapsed_ns, least_ns, note_timed_loop};
use crate::tensor::Data;

/// Sets of arguments, which calls take in turn.
pub struct SlotSets<'a>(pub(crate) Vec<Vec<Slot<'a>>>);

/// A function bound to its sets of arguments.
pub trait Batch {
    /// Drops earlier results, and gets ready for `calls` calls that start at set `first`.
    fn prepare(&mut self, first: usize, calls: u64);
    fn run(&mut self) -> Result<()>;
    /// Whether results are held until the next `prepare`, so that dropping them is not timed.
    fn keeps_results(&self) -> bool;
    /// Whether the calls are of closures that the function has returned.
    fn is_set_up(&self) -> bool;
    /// The last call's return value, or `None` if its type cannot be read.
    fn last_result(&self) -> Option<Result<Data>>;
}

pub type Bound<'a> = Result<Box<dyn Batch + 'a>>;
pub(super) type Reader<V> = Option<fn(&V) -> Result<Data>>;

pub struct Lap<V> {
    start: Cursor,
    kept: Vec<V>,
    reader: Reader<V>,
}

#[derive(Clone, Copy)]
pub struct Cursor {
    set: usize,
    calls_left: u64,
}

impl Cursor {
    #[inline(always)]
    pub fn next<'s, S>(&mut self, sets: &'s mut [S]) -> Option<&'s mut S> {
        self.calls_left = self.calls_left.checked_sub(1)?;
        let set = self.set;
        self.set = if set + 1 == sets.len() { 0 } else { set + 1 };
        Some(&mut sets[set])
    }
}

impl<V> Lap<V> {
    #[inline(always)]
    pub fn cursor(&self) -> Cursor {
        self.start
    }

    #[inline(always)]
    pub fn keep(&mut self, cursor: Cursor, reader: Reader<V>, value: V) {
        let value = black_box(value);
        if std::mem::needs_drop::<V>() || cursor.calls_left == 0 {
            self.kept.push(value);
            self.reader = reader;
        }
    }
}

type Loop<S, V> = fn(&mut [S], &mut Lap<V>) -> Result<()>;

struct Looped<S, V> {
    lap: Lap<V>,
    sets: Vec<S>,
    run: Loop<S, V>,
    is_set_up: bool,
}

impl<S, V> Batch for Looped<S, V> {
    fn prepare(&mut self, first: usize, calls: u64) {
        self.lap.kept.clear();
        self.lap.kept.reserve(if self.keeps_results() { calls as usize } else { 1 });
        self.lap.start = Cursor { set: first % self.sets.len(), calls_left: calls };
    }

    fn run(&mut self) -> Result<()> {
        (self.run)(&mut self.sets, &mut self.lap)
    }

    fn keeps_results(&self) -> bool {
        std::mem::needs_drop::<V>()
    }

    fn is_set_up(&self) -> bool {
        self.is_set_up
    }

    fn last_result(&self) -> Option<Result<Data>> {
        Some(self.lap.reader?(self.lap.kept.last()?))
    }
}

pub fn plain<'a, A: ArgList, V: 'a>(slot_sets: SlotSets<'a>, run: Loop<A::At<'a>, V>) -> Bound<'a>
where
    A::At<'a>: 'a,
{
    bound::<A, _, V>(slot_sets, Ok, run, false)
}

type SetUp<'a, A, S> = fn(<A as ArgList>::At<'a>) -> Result<S>;

/// Gives a closure the types of the arguments, so that its return type is known before it is called.
pub fn as_set_up<'a, A: ArgList, S>(_: &SlotSets<'a>, set_up: SetUp<'a, A, S>) -> SetUp<'a, A, S> {
    set_up
}

pub fn with_set_up<'a, A: ArgList, S: 'a, V: 'a>(
    slot_sets: SlotSets<'a>,
    set_up: SetUp<'a, A, S>,
    run: Loop<S, V>,
) -> Bound<'a> {
    bound::<A, S, V>(slot_sets, set_up, run, true)
}

fn bound<'a, A: ArgList, S: 'a, V: 'a>(
    slot_sets: SlotSets<'a>,
    set_up: SetUp<'a, A, S>,
    run: Loop<S, V>,
    is_set_up: bool,
) -> Bound<'a> {
    note_timed_loop(run as usize);
    let mut sets = Vec::with_capacity(slot_sets.0.len());
    for slots in slot_sets.0 {
        sets.push(set_up(A::take(&mut slots.into_iter())?)?);
    }
    let lap = Lap { start: Cursor { set: 0, calls_left: 0 }, kept: Vec::new(), reader: None };
    Ok(Box::new(Looped { lap, sets, run, is_set_up }))
}

/// What the timed loop alone costs for each call, in nanoseconds.
pub(crate) fn loop_floor() -> f64 {
    static FLOOR: LazyLock<f64> = LazyLock::new(|| least_ns(20, || elapsed_ns(empty_loop)) / 1e4);
    *FLOOR
}

/// The timed loop, making 10,000 calls of a function that does nothing with one argument.
fn empty_loop() {
    let mut cursor = Cursor { set: 0, calls_left: 10_000 };
    let mut lap = Lap { start: cursor, kept: Vec::with_capacity(1), reader: None };
    let mut sets = [0_usize];
    let sets = black_box(&mut sets[..]);
    while let Some(argument) = cursor.next(sets) {
        lap.keep(cursor, None, black_box(*argument));
    }
}
