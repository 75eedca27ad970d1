//! Making in-place inputs fresh between laps, and leaving the caches as a loop of calls would.
//!
//! A copy of a whole input would push the call's own data out of the caches. So it is learnt which parts a call
//! changes, and only those are copied.

use std::ops::Range;
use std::rc::Rc;

use super::builder::DescribedArgument;
use super::cache::Changes;
use super::sets::{ArgumentSets, Held};
use crate::base::Result;
use crate::input::Span;
use crate::measure::{Cores, elapsed_ns, wall_clock};

/// Calls this quick are timed once more, to see how many of them a lap needs.
const QUICK_CALL_NS: f64 = 20e3;
const TIMED_CALLS: usize = 8;

/// For each argument, the bytes that a call changes. `None` if it is not restored in parts.
type Changed = Vec<Option<Rc<[Range<usize>]>>>;

#[derive(Default)]
pub(super) struct Restorer {
    /// For each set of a cycle. If there is just one, it holds for all.
    changed: Vec<Changed>,
    /// Whether a call changes most of each in-place input.
    changes_most: bool,
}

/// The elements of an in-place input and of its original, if one can be copied to the other.
fn pair<'s>(sets: &ArgumentSets, arg: &DescribedArgument, held: &'s Held) -> Option<[&'s Span; 2]> {
    let [original] = &*held.original.as_ref()?.spans else { return None };
    sets.elements(arg, &held.built)
        .filter(|copy| copy.is_like(original))
        .map(|copy| [copy, original])
}

fn call(sets: &ArgumentSets, at: usize) -> Result<f64> {
    sets.with_batch(at..at + 1, &mut |batch| {
        batch.prepare(0, 1);
        let mut outcome = Ok(());
        let ns = elapsed_ns(|| outcome = batch.run());
        outcome.map(|()| ns)
    })
}

/// Calls the function on a fresh set. Returns what it changed, and its nanoseconds.
fn observe(sets: &ArgumentSets, at: usize) -> Result<(Changed, f64)> {
    sets.set(at).try_for_each(|(arg, held)| held.restore(arg))?;
    let ns = call(sets, at)?;
    let changed = sets.set(at).map(|(arg, held)| {
        let Some([copy, original]) = pair(sets, arg, held) else { return Ok(None) };
        let ranges = copy.differences(original)?;
        Ok(Some(if 2 * size(&ranges) > copy.addresses().len() {
            whole(copy)
        } else {
            ranges.into()
        }))
    });
    Ok((changed.collect::<Result<_>>()?, ns))
}

fn whole(span: &Span) -> Rc<[Range<usize>]> {
    std::iter::once(0..span.addresses().len()).collect()
}

fn size(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).sum()
}

impl Restorer {
    /// From calls on the first set. Also returns the time of a call.
    pub(super) fn learn(sets: &ArgumentSets) -> Result<(Self, f64)> {
        let start = wall_clock();
        let (mut changed, mut call_ns) = observe(sets, 0)?;
        let observed_ns = wall_clock() - start;
        for ((arg, held), ranges) in sets.set(0).zip(&mut changed) {
            if let Some(known) = ranges
                && !is_undone_by(known, sets, arg, held)?
            {
                *ranges = None;
            }
        }
        let mut restorer = Self { changed: vec![changed], changes_most: false };
        restorer.changes_most = restorer.is_whole(sets);
        if !restorer.changes_most {
            sets.builder.set_ns.set(observed_ns);
            // What a random op changes cannot be learnt.
            let (again, ns) = observe(sets, 0)?;
            call_ns = call_ns.min(ns);
            restorer.changed[0]
                .iter_mut()
                .zip(again)
                .for_each(|(first, again)| _ = first.take_if(|it| Some(&*it) != again.as_ref()));
        }
        for _ in (0..TIMED_CALLS).take(if call_ns < QUICK_CALL_NS { usize::MAX } else { 0 }) {
            restorer.restore(sets, 0..1, Cores::This)?;
            call_ns = call_ns.min(call(sets, 0)?);
            restorer.note_calls(sets, 0..1);
        }
        Ok((restorer, call_ns))
    }

    fn is_whole(&self, sets: &ArgumentSets) -> bool {
        let mut known = sets
            .set(0)
            .zip(&self.changed[0])
            .filter_map(|((_, held), it)| Some((held, it.as_ref()?)));
        known.all(|(held, ranges)| size(ranges) == held.built.spans[0].addresses().len())
    }

    /// Other values may lead a call to other parts of its input.
    pub(super) fn learn_other_sets(&mut self, sets: &ArgumentSets) -> Result<()> {
        for at in (1..sets.cycle).take(if self.changed.is_empty() || self.changes_most {
            0
        } else {
            usize::MAX
        }) {
            let (changed, _) = observe(sets, at)?;
            let trusted = changed
                .into_iter()
                .zip(&self.changed[0])
                .map(|(it, first)| it.filter(|_| first.is_some()));
            self.changed.push(trusted.collect());
        }
        Ok(())
    }

    /// Follows one call on each of these sets.
    pub(super) fn note_calls(&self, sets: &ArgumentSets, used: Range<usize>) {
        for at in used.filter(|_| !self.changed.is_empty()) {
            let changed = &self.changed[at % sets.cycle % self.changed.len()];
            for ((_, held), ranges) in sets.set(at).zip(changed) {
                let known = held.original.as_ref().zip(ranges.clone());
                held.built
                    .changes
                    .set(known.map(|(it, ranges)| Changes { original: it.value.clone(), ranges }));
            }
        }
    }

    /// Returns how many bytes were copied. A call must be followed by [`Self::note_calls`].
    pub(super) fn restore(
        &self,
        sets: &ArgumentSets,
        used: Range<usize>,
        cores: Cores,
    ) -> Result<u64> {
        let mut bytes = 0;
        for (arg, held) in used.flat_map(|at| sets.set(at)) {
            let Some(original) = &held.original else { continue };
            match held.built.changes.take().zip(pair(sets, arg, held)) {
                Some((changes, [copy, from])) => {
                    let is_same = Rc::ptr_eq(&changes.original, &original.value);
                    let ranges = if is_same { changes.ranges } else { whole(copy) };
                    copy.copy_from(from, &ranges, cores);
                    bytes += size(&ranges) as u64;
                }
                None => {
                    held.restore(arg)?;
                    bytes += held.built.info.as_ref().map_or(0, |it| it.bytes);
                }
            }
        }
        Ok(bytes)
    }

    /// Restores now what can be restored in parts, so that the next call finds a weight as cold as it would be.
    pub(super) fn restore_ahead(&self, sets: &ArgumentSets, used: Range<usize>) {
        for (arg, held) in used.flat_map(|at| sets.set(at)) {
            if let Some((changes, [copy, from])) =
                held.built.changes.take().zip(pair(sets, arg, held))
            {
                copy.copy_from(from, &changes.ranges, Cores::This);
                held.built.changes.set(Some(Changes { ranges: [].into(), ..changes }));
            }
        }
    }
}

/// Whether copying these bytes back makes the input as it was. A call may also have changed its shape or strides.
fn is_undone_by(
    ranges: &[Range<usize>],
    sets: &ArgumentSets,
    arg: &DescribedArgument,
    held: &Held,
) -> Result<bool> {
    let parts = pair(sets, arg, held)
        .zip(arg.form.writable)
        .zip(held.built.cell().zip(held.original.as_ref()));
    let Some((([copy, from], writable), (value, original))) = parts else { return Ok(false) };
    copy.copy_from(from, ranges, Cores::This);
    Ok((writable.read)(&**value.borrow())?.0 == (writable.read)(&*original.value)?.0)
}
