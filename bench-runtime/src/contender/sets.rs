//! A function's arguments in memory, and binding it to them.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::builder::{ArgumentBuilder, DescribedArgument};
use super::cache::BuiltArgument;
use super::tweaking::{check_tweak, tweaked};
use crate::base::Result;
use crate::input::{Loan, Sharing, Slot, Variation};
use crate::measure::wall_clock;
use crate::plan::{Draw, Feed};
use crate::registry::{Batch, SlotSets};
use crate::tensor::inputs_identity;

/// Sets of arguments, which calls take in turn. The first has the data that the checks were made on.
pub(super) struct ArgumentSets {
    /// The closures from a set-up that is kept. They borrow `sets`, so they are declared and dropped first.
    closures: RefCell<Option<Closures>>,
    sets: Vec<Vec<Held>>,
    /// So many sets in a row have mutable arguments of their own, and can be bound together.
    pub(super) window: usize,
    /// After so many sets, the draws start again.
    pub(super) cycle: usize,
    pub(super) feed: Feed,
    pub(super) builder: Rc<ArgumentBuilder>,
    /// The values of the arguments so far, by their addresses.
    known: HashSet<usize>,
}

struct Closures {
    batch: Box<dyn Batch>,
    _loans: Vec<Loan>,
}

pub(super) struct Held {
    pub(super) built: BuiltArgument,
    /// What an in-place input is restored from.
    pub(super) original: Option<BuiltArgument>,
    /// Which values the call gets.
    pub(super) values: usize,
    /// False if an earlier set has the very same argument.
    pub(super) is_first_use: bool,
}

impl Held {
    /// Makes all of an in-place input fresh.
    pub(super) fn restore(&self, arg: &DescribedArgument) -> Result<()> {
        let Some(((writable, value), original)) =
            arg.form.writable.zip(self.built.cell()).zip(self.original.as_ref())
        else {
            return Ok(());
        };
        self.built.changes.take();
        (writable.restore)(&mut **value.borrow_mut(), &*original.value)
    }
}

impl ArgumentSets {
    fn empty(builder: &Rc<ArgumentBuilder>, feed: Feed) -> Self {
        let (closures, sets, known) = Default::default();
        Self {
            closures,
            sets,
            known,
            window: usize::MAX,
            cycle: feed.cycle(),
            feed,
            builder: builder.clone(),
        }
    }

    /// One set, with fresh mutable arguments.
    pub(super) fn single(builder: &Rc<ArgumentBuilder>, variation: Variation<'_>) -> Result<Self> {
        let mut sets = Self::empty(builder, Feed::default());
        let has_mutable_windows = !builder.memory.get().replaces_buffers;
        sets.add_set(Variation { has_mutable_windows, ..variation }, Sharing::Nobody)?;
        builder
            .infos
            .get_or_init(|| sets.set(0).map(|(_, held)| held.built.info.clone()).collect());
        Ok(sets)
    }

    /// The first set of those that are timed.
    pub(super) fn first_timed(
        builder: &Rc<ArgumentBuilder>,
        feed: &Feed,
        sharing: Sharing,
    ) -> Result<Self> {
        let mut sets = Self::empty(
            builder,
            Feed { rotate: feed.rotate.or(Some(builder.rotate)), ..feed.clone() },
        );
        // Each set-up would pack a layer's weights once more, and so make the model larger.
        if builder.keeps_closures() && feed.layers() > 1 {
            sets.cycle = feed.layers();
        }
        sets.add_timed_set(sharing).map(|()| sets)
    }

    /// Adds the other sets, so that `calls` in a row can be bound together.
    pub(super) fn complete(&mut self, calls: usize, sharing: Sharing) -> Result<()> {
        let count = calls.next_multiple_of(self.cycle);
        self.window = if self.is_tied() { count } else { calls };
        while self.len() < count {
            self.add_timed_set(sharing)?;
        }
        self.set_up()
    }

    /// Whether each set needs mutable arguments of its own. Otherwise they share a few, which stay warm.
    fn is_tied(&self) -> bool {
        let is_its_own =
            |arg: &DescribedArgument| !arg.form.is_built_in || self.feed.is_weight(arg.name);
        self.builder.keeps_closures()
            || self.feed.rotate != Some(1)
            || self.builder.args.iter().filter(|arg| arg.is_in_place()).any(is_its_own)
    }

    fn add_timed_set(&mut self, sharing: Sharing) -> Result<()> {
        // A closure from set-up holds on to its mutable arguments, so they cannot be shared.
        let sets_up = self.builder.case.variant.sets_up();
        self.add_set(
            Variation { sharing, ..Variation::TIMED },
            if sets_up { Sharing::Nobody } else { sharing },
        )
    }

    fn add_set(&mut self, variation: Variation<'_>, mutable_sharing: Sharing) -> Result<()> {
        let (at, builder) = (self.len(), &self.builder);
        let mut set = Vec::new();
        for (position, arg) in builder.args.iter().enumerate() {
            let draw = arg.draw(&self.feed, at % self.cycle);
            let variation = tweaked(variation, &self.feed, arg);
            let drawn = || builder.argument(arg, draw, false, variation);
            let mutable = Variation { sharing: mutable_sharing, ..variation };
            let built = match arg.form.writable {
                None => drawn()?,
                Some(_) if at >= self.window => self.sets[at - self.window][position].built.clone(),
                Some(_) => builder.argument(arg, Draw { copy: at, ..draw }, true, mutable)?,
            };
            check_tweak(&self.feed, arg, &built)?;
            let is_first_use = self.known.insert(Rc::as_ptr(&built.value).addr());
            set.push(Held {
                built,
                original: arg.is_in_place().then(drawn).transpose()?,
                values: draw.values,
                is_first_use,
            });
        }
        self.sets.push(set);
        Ok(())
    }

    /// Whether the set has the values whose answer is known.
    pub(super) fn has_checked_values(&self, at: usize) -> bool {
        self.set(at).all(|(arg, held)| held.values == 0 || !arg.role.is_input())
    }

    pub(super) fn len(&self) -> usize {
        self.sets.len()
    }

    pub(super) fn set(&self, at: usize) -> impl Iterator<Item = (&DescribedArgument, &Held)> {
        self.builder.args.iter().zip(&self.sets[at])
    }

    /// A hash of what the inputs are. Other builds compare it with theirs, so it must never change.
    pub(super) fn inputs_identity(&self) -> u64 {
        let inputs = self
            .set(self.feed.rotate.unwrap_or(1).min(self.len()) - 1)
            .filter(|(arg, _)| arg.role.is_input());
        inputs_identity(
            inputs.filter_map(|(arg, held)| Some((arg.name, held.built.info.as_ref()?))),
        )
    }

    /// Makes the in-place inputs of the first set fresh.
    pub(super) fn restore_first(&self) -> Result<()> {
        self.set(0).try_for_each(|(arg, held)| held.restore(arg))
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
        let start = wall_clock();
        let batch = (self.builder.case.variant.bind)(SlotSets(slots))?;
        self.builder.set_ns.set((wall_clock() - start) / self.len() as f64);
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
