//! Looking for writes outside a function's mutable arguments.

use super::builder::DescribedArgument;
use super::cache::BuiltArgument;
use super::sets::ArgumentSets;
use crate::base::{Attempt, Cause, Result};
use crate::input::{Sharing, Span, Variation};
use crate::plan::Draw;

/// When a function takes its turn, it looks at this much of what a rival has had. That takes some
/// microseconds, and the lead-in follows.
const QUICK_LOOK_BYTES: usize = 256 << 10;

/// An argument, and which values it has.
type Watched<'s> = (&'s DescribedArgument, &'s BuiltArgument, usize);

impl ArgumentSets {
    /// Comes before the function's calls. Looking now tells a rival's stray write from its own.
    pub(super) fn take_over(&self) -> Attempt<()> {
        let (suspect, mut bytes_left) = (&self.builder.suspect, QUICK_LOOK_BYTES);
        for watched @ (_, built, _) in self.watched() {
            if built.custody.is_in_doubt_for(suspect)
                && let Some(left) = bytes_left.checked_sub(
                    built.spans.iter().map(Span::cost_of_a_look).fold(0, usize::saturating_add),
                )
            {
                bytes_left = left;
                self.check(watched, Variation::TIMED)?;
            }
            built.custody.hand_to(suspect);
        }
        Ok(())
    }

    /// Fails if anything has been written outside the mutable arguments' elements.
    pub(super) fn check_memory(&self, variation: Variation<'_>) -> Attempt<()> {
        // Each is looked at, so that a second stray write is not put down to a rival.
        let outcomes = Vec::from_iter(self.watched().map(|it| self.check(it, variation)));
        outcomes.into_iter().collect()
    }

    fn watched(&self) -> impl Iterator<Item = Watched<'_>> {
        let all = (0..self.len()).flat_map(|at| self.set(at));
        all.filter(|(_, held)| held.is_first_use && !held.built.spans.is_empty())
            .map(|(arg, held)| (arg, &held.built, held.values))
    }

    fn check(&self, watched @ (_, built, _): Watched<'_>, variation: Variation<'_>) -> Attempt<()> {
        let Some(reason) = self.stray_write(watched, variation)? else {
            built.custody.clear();
            return Ok(());
        };
        built.custody.accuse(&reason);
        // Its rivals get new arguments.
        self.builder.cache.purge();
        Err(Cause::StrayWrite.with(reason))
    }

    fn stray_write(
        &self,
        (arg, built, values): Watched<'_>,
        variation: Variation<'_>,
    ) -> Result<Option<String>> {
        for (number, span) in self.spans(arg, built).iter().enumerate() {
            let name = || format!("`{}{}`", arg.name, span.label);
            let (unit, size) = span.unit();
            if let Some((offset, place)) = span.stray_write()? {
                let (name, len, offset) =
                    (name(), span.len() / size, offset.div_euclid(size as isize));
                return Ok(Some(format!(
                    "it wrote {place} of {name}, at offset {offset}; the buffer has {len} {unit}"
                )));
            } else if span.has_changed()? {
                let variation = Variation { sharing: Sharing::Nobody, ..variation };
                let clean =
                    self.builder.argument(arg, Draw { values, copy: 0 }, false, variation)?;
                let offset = span
                    .to_array()?
                    .first_difference(&clean.spans[number].to_array()?)
                    .map_or(0, |at| at / size);
                return Ok(Some(format!(
                    "it wrote into {}, which it takes as shared, at offset {offset}",
                    name()
                )));
            }
        }
        Ok(None)
    }
}
