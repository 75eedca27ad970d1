//! A function's arguments in memory, and calling it on them.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::builder::{ArgumentBuilder, DescribedArgument};
use super::cache::BuiltArgument;
use super::interface::Answer;
use crate::base::{Result, gpu};
use crate::input::{Slot, Variation};
use crate::params::Device;
use crate::registry::{Batch, SlotSets};
use crate::results::{TensorInfo, inputs_identity};
use crate::tensor::{Data, Part};

/// Copies of an in-place input take at most about this much, so that they stay in a near cache.
const COPIES_BYTES: u64 = 64 << 10;
const MOST_COPIES: u64 = 256;

/// Sets of arguments, which calls take in turn.
pub(super) struct ArgumentSets {
    pub(super) builder: Rc<ArgumentBuilder>,
    sets: Vec<Vec<Held>>,
    /// The properties of the last set's arguments.
    infos: Vec<Option<TensorInfo>>,
}

enum Held {
    Shared(Rc<dyn Any>),
    /// An in-place input has an original, from which it is restored.
    Mutable {
        value: Rc<RefCell<Box<dyn Any>>>,
        original: Option<Rc<dyn Any>>,
    },
}

impl ArgumentSets {
    /// One set, with fresh mutable arguments.
    pub(super) fn single(builder: &Rc<ArgumentBuilder>, variation: Variation<'_>) -> Result<Self> {
        let mut sets = Self { builder: builder.clone(), sets: Vec::new(), infos: Vec::new() };
        sets.add_set(variation, false)?;
        builder.infos.get_or_init(|| sets.infos.clone());
        Ok(sets)
    }

    /// A set for each rotation. In-place work gets more copies, so that several short calls fit in a lap.
    pub(super) fn timed(builder: &Rc<ArgumentBuilder>) -> Result<Self> {
        let mut sets = Self { builder: builder.clone(), sets: Vec::new(), infos: Vec::new() };
        // A closure from set-up holds on to its mutable arguments, so they cannot be shared.
        let shares_mutable = !builder.case.function.sets_up;
        sets.add_set(Variation::TIMED, shares_mutable)?;
        let size = |info: &Option<TensorInfo>| info.as_ref().map_or(COPIES_BYTES, |it| it.bytes);
        let mutable = sets.described().filter(|(arg, _)| arg.form.writable.is_some());
        let bytes: u64 = mutable.map(|(_, info)| size(info)).sum();
        let most_copies = if builder.works_in_place() { MOST_COPIES } else { 1 };
        let copies = (COPIES_BYTES / bytes.max(1)).clamp(1, most_copies) as usize;
        while sets.len() < copies.next_multiple_of(builder.rotate) {
            sets.add_set(Variation::TIMED, shares_mutable)?;
        }
        Ok(sets)
    }

    fn described(&self) -> impl Iterator<Item = (&DescribedArgument, &Option<TensorInfo>)> {
        self.builder.args.iter().zip(&self.infos)
    }

    fn add_set(&mut self, variation: Variation<'_>, shares_mutable: bool) -> Result<()> {
        let builder = &*self.builder;
        let rotation = self.len() % builder.rotate;
        let mut set = Vec::new();
        self.infos.clear();
        for arg in &builder.args {
            let build_mutable = || {
                let (value, info) = builder.build(arg, rotation, variation)?;
                Ok(BuiltArgument { value: Rc::new(RefCell::new(value)), info })
            };
            let shared = || builder.shared(arg, rotation, variation);
            let key = arg.cache_key(self.len(), true);
            let BuiltArgument { value, info } = match arg.form.writable {
                None => shared(),
                Some(_) if !shares_mutable => build_mutable(),
                Some(_) => builder.cache.get(key, &arg.description, &build_mutable),
            }?;
            self.infos.push(info.map(|info| TensorInfo { in_place: arg.is_in_place(), ..info }));
            let original = arg.is_in_place().then(shared).transpose()?.map(|built| built.value);
            let mutable = |value| Held::Mutable { value, original };
            set.push(value.downcast().map_or_else(Held::Shared, mutable));
        }
        self.sets.push(set);
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.sets.len()
    }

    /// A hash of what the inputs are. Other builds compare it with theirs, so it must never change.
    pub(super) fn inputs_identity(&self) -> u64 {
        let inputs = self.described().filter(|(arg, _)| arg.role.is_input());
        inputs_identity(inputs.filter_map(|(arg, info)| Some((arg.name, info.as_ref()?))))
    }

    /// Makes the in-place inputs of some sets fresh.
    pub(super) fn restore(&self, sets: Range<usize>) -> Result<()> {
        for (held, arg) in self.sets[sets].iter().flatten().zip(self.builder.args.iter().cycle()) {
            if let Held::Mutable { value, original: Some(original) } = held {
                let writable = arg.form.writable.expect("a mutable argument is writable");
                (writable.restore)(&mut **value.borrow_mut(), &**original)?;
            }
        }
        Ok(())
    }

    /// Binds the function to some sets for the length of `work`.
    pub(super) fn with_batch<'s, T>(
        &'s self,
        sets: Range<usize>,
        work: &mut dyn FnMut(&mut dyn Batch) -> Result<T>,
    ) -> Result<T> {
        let sets = &self.sets[sets];
        let mut borrows = Vec::new();
        for held in sets.iter().flatten() {
            if let Held::Mutable { value, .. } = held {
                borrows.push(value.borrow_mut());
            }
        }
        let mut borrows = borrows.iter_mut().map(|borrow| Slot::Exclusive(&mut ***borrow));
        let mut slot = |held: &'s Held| match held {
            Held::Shared(value) => Slot::Shared(&**value),
            Held::Mutable { .. } => borrows.next().expect("it is borrowed"),
        };
        let slots = sets.iter().map(|set| set.iter().map(&mut slot).collect()).collect();
        work(&mut *(self.builder.case.variant.bind)(SlotSets(slots))?)
    }

    /// Binds the function to all sets for good, which runs its set-up once for each.
    pub(super) fn bind(&mut self) -> Result<Box<dyn Batch + '_>> {
        fn slot(held: &mut Held) -> Slot<'_> {
            match held {
                Held::Shared(value) => Slot::Shared(&**value),
                Held::Mutable { value, .. } => {
                    let value = Rc::get_mut(value).expect("functions with set-up share no outputs");
                    Slot::Exclusive(&mut **value.get_mut())
                }
            }
        }
        let slots = self.sets.iter_mut().map(|set| set.iter_mut().map(slot).collect()).collect();
        (self.builder.case.variant.bind)(SlotSets(slots))
    }

    /// Calls the function `calls` times on the first set, and reads what the last call left.
    pub(super) fn answer(&self, calls: u64) -> Result<Answer> {
        let returned = self.with_batch(0..1, &mut |batch| {
            batch.prepare(0, calls);
            batch.run()?;
            if self.builder.case.device == Device::Cuda {
                gpu::get()?.synchronize()?;
            }
            batch.last_result().transpose()
        })?;
        let mut answer = Answer { is_partial: returned.is_none(), ..Data::default().into() };
        for ((arg, info), held) in self.described().zip(&self.sets[0]) {
            let (Held::Mutable { value, .. }, Some(writable)) = (held, arg.form.writable) else {
                continue;
            };
            let mut parts = (writable.read)(&**value.borrow())?.0;
            // A slice does not know the shape that its attribute gave.
            if let ([Part::Dense(array)], Some(info)) = (&mut parts[..], info)
                && array.shape == [info.shape.iter().product::<usize>()]
            {
                array.shape.clone_from(&info.shape);
            }
            answer.data.0.append(&mut parts);
            answer.names.resize(answer.data.0.len(), arg.name);
        }
        let mut returned = returned.unwrap_or_default().0;
        self.builder.returned_bytes.get_or_init(|| returned.iter().map(Part::bytes).sum());
        answer.data.0.append(&mut returned);
        Ok(answer)
    }
}
