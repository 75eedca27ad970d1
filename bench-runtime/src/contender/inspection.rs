//! Calling a function untimed, reading what it left in memory, and changing that memory between calls.

use super::builder::{DescribedArgument, MemoryUse};
use super::cache::BuiltArgument;
use super::interface::{Answer, Spoil};
use super::sets::ArgumentSets;
use crate::base::{Result, gpu, guarded};
use crate::input::{Edit, Sharing, Span, Variation};
use crate::measure::mark_calls;
use crate::params::Device;
use crate::plan::Draw;
use crate::tensor::{Array, Data, Part};

/// What a call produced, apart from what is in its mutable arguments.
pub(super) struct Call {
    /// The set of arguments that it was made on.
    pub(super) set: usize,
    /// `None` if the return type does not implement `Output`.
    pub(super) returned: Option<Data>,
}

/// The values that an edit has replaced in each of an input's spans.
pub(super) struct Undo(BuiltArgument, Vec<Array>);

impl Undo {
    pub(super) fn apply(self) -> Result<()> {
        editable(&self.0).zip(&self.1).try_for_each(|(span, values)| span.write(0, values))
    }
}

fn editable(built: &BuiltArgument) -> impl Iterator<Item = &Span> {
    built.spans.iter().filter(|span| span.is_editable)
}

impl ArgumentSets {
    /// Calls the function `calls` times on the first set.
    pub(super) fn call(&self, calls: u64) -> Result<Call> {
        let spans = self.set(0).flat_map(|(arg, held)| self.spans(arg, &held.built));
        let _fences = Vec::from_iter(spans.filter_map(Span::raise_fence));
        let returned = self.with_batch(0..1, &mut |batch| {
            batch.prepare(0, calls);
            mark_calls(true);
            batch.run()?;
            mark_calls(false);
            if self.builder.case.device == Device::Cuda {
                gpu::get()?.synchronize()?;
            }
            batch.last_result().transpose()
        })?;
        Ok(Call { set: 0, returned })
    }

    /// An argument's spans, unless a call has replaced its buffer. Only their margins may be used.
    pub(super) fn spans<'s>(
        &self,
        arg: &DescribedArgument,
        built: &'s BuiltArgument,
    ) -> &'s [Span] {
        let (Some(writable), Some(value), [span], true) =
            (arg.form.writable, built.cell(), &*built.spans, built.is_built_in)
        else {
            return &built.spans;
        };
        // A closure holds the value, so where its buffer lies cannot be asked.
        if self.is_set_up() {
            return if span.outlives_its_buffer() { &built.spans } else { &[] };
        }
        let memory = &self.builder.memory;
        if !(writable.buffer)(&**value.borrow()).is_some_and(|place| span.is_at(place)) {
            // A later buffer could lie at the old address again, with no margins. So this is for good.
            memory.set(MemoryUse { replaces_buffers: true, ..memory.get() });
        }
        if memory.get().replaces_buffers { &[] } else { &built.spans }
    }

    /// The one buffer that holds a mutable argument's elements, if it has one.
    pub(super) fn elements<'s>(
        &self,
        arg: &DescribedArgument,
        built: &'s BuiltArgument,
    ) -> Option<&'s Span> {
        let [span] = self.spans(arg, built) else { return None };
        built.is_built_in.then_some(span)
    }

    /// Closures may stay if they borrow nothing that a call can change.
    fn release_mutable(&self) {
        if self.set(0).any(|(_, held)| held.built.cell().is_some()) {
            self.release();
        }
    }

    pub(super) fn answer(&self, Call { set, returned }: Call) -> Result<Answer> {
        self.release_mutable();
        let mut answer = Answer { is_partial: returned.is_none(), ..Data::default().into() };
        for (arg, held) in self.set(set) {
            let Some((writable, value)) = arg.as_answer().zip(held.built.cell()) else {
                continue;
            };
            let mut parts = (writable.read)(&**value.borrow())?.0;
            // A slice does not know the shape that its attribute gave.
            if let ([Part::Dense(array)], Some(info)) = (&mut parts[..], &held.built.info)
                && array.shape == [info.shape.iter().product::<usize>()]
            {
                array.shape.clone_from(&info.shape);
            }
            answer.data.0.append(&mut parts);
            answer.names.resize(answer.data.0.len(), arg.name);
        }
        self.builder.answer_names.get_or_init(|| answer.names.clone());
        let mut returned = returned.unwrap_or_default().0;
        self.builder.returned_bytes.get_or_init(|| returned.iter().map(Part::bytes).sum());
        answer.data.0.append(&mut returned);
        self.builder.answer_types.get_or_init(|| answer.data.0.iter().map(Part::dtype).collect());
        Ok(answer)
    }

    /// A checksum of the answer, taken with no copy where that is possible.
    pub(super) fn fingerprint(&self, call: &Call) -> Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for (arg, held) in self.set(call.set) {
            let Some((writable, value)) = arg.as_answer().zip(held.built.cell()) else {
                continue;
            };
            let lent = self.elements(arg, &held.built).filter(|span| span.is_lent());
            if let Some(updated) = lent.and_then(|span| span.peek(hasher.clone())) {
                hasher = updated;
                continue;
            }
            self.release();
            match self.elements(arg, &held.built) {
                Some(span) => span.hash_into(&mut hasher)?,
                None => (writable.read)(&**value.borrow())?.hash_into(&mut hasher),
            }
        }
        call.returned.iter().for_each(|returned| returned.hash_into(&mut hasher));
        Ok(hasher.finalize())
    }

    /// Poisons the outputs and the scratch memory of the first set, unless a closure holds them.
    pub(super) fn spoil(&self, spoil: Spoil) -> Result<()> {
        for (arg, held) in
            self.set(0).filter(|(arg, _)| arg.role.is_poisoned() && !self.is_set_up())
        {
            let is_unwatched = held.built.spans.is_empty() || !held.built.is_built_in;
            match (self.elements(arg, &held.built), spoil, held.built.cell()) {
                (Some(span), Spoil::All, _) => span.poison(0..span.len())?,
                (Some(span), Spoil::One(share), _) => {
                    let at = (share * span.len() as f64) as usize;
                    span.poison(at..span.len().min(at + 1))?;
                }
                // A type of the user's can only be built anew.
                (None, Spoil::All, Some(cell)) if is_unwatched => {
                    let fresh = Variation { sharing: Sharing::Nobody, ..Variation::TIMED };
                    cell.swap(
                        self.builder
                            .argument(arg, Draw::default(), true, fresh)?
                            .cell()
                            .expect("it is mutable"),
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Changes an input of the first set where it lies. `None` if its type does not allow that. No closure may
    /// borrow the input, not even a rival's.
    pub(super) fn edit(&self, edit: Edit) -> Result<Option<Undo>> {
        let (arg, held) =
            self.set(0).find(|(arg, _)| arg.name == edit.input).expect("it is an input");
        let built = held.original.as_ref().unwrap_or(&held.built);
        let originals: Vec<_> = editable(built).map(Span::to_array).collect::<Result<_>>()?;
        let mut edited = originals.clone();
        if arg.form.packing.is_none() {
            edited.iter_mut().for_each(|values| edit.apply(values, &arg.description));
        } else {
            // The user's function may refuse the new values.
            let Ok(packed) =
                guarded(|| self.builder.argument(arg, Draw::default(), false, edit.variation()))
            else {
                return Ok(None);
            };
            edited = editable(&packed).map(Span::to_array).collect::<Result<_>>()?;
        }
        if !edited.iter().map(Array::len).eq(originals.iter().map(Array::len)) {
            return Ok(None);
        }
        editable(built).zip(&edited).try_for_each(|(span, values)| span.write(0, values))?;
        Ok((!originals.is_empty()).then(|| Undo(built.clone(), originals)))
    }
}
