//! A function's arguments in memory, and binding it to them.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::builder::{ArgumentBuilder, DescribedArgument};
use super::cache::BuiltArgument;
use crate::base::Result;
use crate::input::{Loan, Sharing, Slot, Variation};
use crate::registry::{Batch, SlotSets};
use crate::tensor::inputs_identity;

/// Copies of an in-place input take at most about this much, so that they stay in a near cache.
const COPIES_BYTES: u64 = 64 << 10;
const MOST_COPIES: u64 = 256;

/// Sets of arguments, which calls take in turn.
pub(super) struct ArgumentSets {
    /// The closures from a set-up that is kept. They borrow `sets`, so they are declared and dropped first.
    closures: RefCell<Option<Closures>>,
    sets: Vec<Vec<Held>>,
    pub(super) builder: Rc<ArgumentBuilder>,
}

struct Closures {
    batch: Box<dyn Batch>,
    _loans: Vec<Loan>,
}

pub(super) struct Held {
    pub(super) built: BuiltArgument,
    /// What an in-place input is restored from.
    pub(super) original: Option<BuiltArgument>,
}

impl ArgumentSets {
    /// One set, with fresh mutable arguments.
    pub(super) fn single(builder: &Rc<ArgumentBuilder>, variation: Variation<'_>) -> Result<Self> {
        let mut sets =
            Self { closures: RefCell::default(), sets: Vec::new(), builder: builder.clone() };
        sets.add_set(variation, Sharing::Nobody)?;
        builder
            .infos
            .get_or_init(|| sets.set(0).map(|(_, held)| held.built.info.clone()).collect());
        Ok(sets)
    }

    /// A set for each rotation. In-place work gets more copies, so that several short calls fit in a lap.
    pub(super) fn timed(builder: &Rc<ArgumentBuilder>, sharing: Sharing) -> Result<Self> {
        let mut sets =
            Self { closures: RefCell::default(), sets: Vec::new(), builder: builder.clone() };
        let variation = Variation { sharing, ..Variation::TIMED };
        // A closure from set-up holds on to its mutable arguments, so they cannot be shared.
        let mutable_sharing =
            if builder.case.variant.sets_up() { Sharing::Nobody } else { sharing };
        sets.add_set(variation, mutable_sharing)?;
        let mutable = sets.set(0).map(|(_, held)| &held.built).filter(|it| it.cell().is_some());
        let bytes: u64 =
            mutable.map(|it| it.info.as_ref().map_or(COPIES_BYTES, |it| it.bytes)).sum();
        let most_copies = if builder.works_in_place() { MOST_COPIES } else { 1 };
        let copies = (COPIES_BYTES / bytes.max(1)).clamp(1, most_copies) as usize;
        while sets.len() < copies.next_multiple_of(builder.rotate) {
            sets.add_set(variation, mutable_sharing)?;
        }
        sets.set_up()?;
        Ok(sets)
    }

    fn add_set(&mut self, variation: Variation<'_>, mutable_sharing: Sharing) -> Result<()> {
        let rotation = self.len() % self.builder.rotate;
        let mut set = Vec::new();
        for arg in &self.builder.args {
            let drawn = || self.builder.argument(arg, rotation, None, variation);
            let mutable = Variation { sharing: mutable_sharing, ..variation };
            let built = match arg.form.writable {
                None => drawn()?,
                Some(_) => self.builder.argument(arg, rotation, Some(self.len()), mutable)?,
            };
            set.push(Held { built, original: arg.is_in_place().then(drawn).transpose()? });
        }
        self.sets.push(set);
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.sets.len()
    }

    pub(super) fn set(&self, at: usize) -> impl Iterator<Item = (&DescribedArgument, &Held)> {
        self.builder.args.iter().zip(&self.sets[at])
    }

    /// A hash of what the inputs are. Other builds compare it with theirs, so it must never change.
    pub(super) fn inputs_identity(&self) -> u64 {
        let inputs = self.set(self.len() - 1).filter(|(arg, _)| arg.role.is_input());
        inputs_identity(
            inputs.filter_map(|(arg, held)| Some((arg.name, held.built.info.as_ref()?))),
        )
    }

    /// Makes the in-place inputs of some sets fresh.
    pub(super) fn restore(&self, sets: Range<usize>) -> Result<()> {
        for (arg, Held { built, original }) in sets.flat_map(|at| self.set(at)) {
            if let Some(((writable, value), original)) =
                arg.form.writable.zip(built.cell()).zip(original.as_ref())
            {
                (writable.restore)(&mut **value.borrow_mut(), &*original.value)?;
            }
        }
        Ok(())
    }

    /// Whether the function's set-up has run, and its closures hold the arguments.
    pub(super) fn is_set_up(&self) -> bool {
        self.closures.borrow().is_some()
    }

    /// Runs the function's set-up for each set, and keeps the closures. With an in-place input that cannot
    /// be done, as the set-up has to run again for each fresh copy. Closures that are there already stay.
    pub(super) fn set_up(&self) -> Result<()> {
        if self.is_set_up() || !self.builder.keeps_closures() {
            return Ok(());
        }
        let slot = |held: &Held| -> Slot<'static> {
            // SAFETY: the values stay on the heap until after the closures are dropped. No other function has
            // the mutable ones. The harness releases the closures before it borrows one, or writes to any.
            unsafe {
                match held.built.cell() {
                    Some(cell) => Slot::Exclusive(&mut **cell.as_ptr()),
                    None => Slot::Shared(&*Rc::as_ptr(&held.built.value)),
                }
            }
        };
        let slots = self.sets.iter().map(|set| set.iter().map(slot).collect()).collect();
        let spans = self.sets.iter().flatten().flat_map(|held| held.built.spans.iter());
        let batch = (self.builder.case.variant.bind)(SlotSets(slots))?;
        self.closures
            .replace(Some(Closures { batch, _loans: spans.map(|it| it.lend()).collect() }));
        Ok(())
    }

    /// Drops the closures, so that the arguments are the harness's again. A call then runs the set-up anew.
    pub(super) fn release(&self) {
        self.closures.take();
    }

    /// Binds the function to some sets for the length of `work`, unless its closures are kept.
    pub(super) fn with_batch<'s, T>(
        &'s self,
        sets: Range<usize>,
        work: &mut dyn FnMut(&mut dyn Batch) -> Result<T>,
    ) -> Result<T> {
        if let Some(closures) = &mut *self.closures.borrow_mut() {
            return work(&mut *closures.batch);
        }
        let sets = &self.sets[sets];
        let cells = sets.iter().flatten().filter_map(|held| held.built.cell());
        let mut borrows = Vec::from_iter(cells.map(RefCell::borrow_mut));
        let mut borrows = borrows.iter_mut().map(|borrow| Slot::Exclusive(&mut ***borrow));
        let mut slot = |held: &'s Held| match held.built.cell() {
            None => Slot::Shared(&*held.built.value),
            Some(_) => borrows.next().expect("it is borrowed"),
        };
        let slots = sets.iter().map(|set| set.iter().map(&mut slot).collect()).collect();
        work(&mut *(self.builder.case.variant.bind)(SlotSets(slots))?)
    }
}
