//! Probing with the timed values in other places.

use super::{Miss, Round};
use crate::base::join;
use crate::input::{Layouts, Placement, Sharing, Variation};
use crate::protocol::Fragility;
use crate::registry::Weakness;
use crate::worker::trial::Trial;

impl Round<'_> {
    pub(super) fn in_other_places(&self, placement: Placement, trial: Trial<'_>) -> Option<Miss> {
        let reason = self.misplaced(Variation { placement, ..Variation::TIMED }, trial)?;
        Some(match placement {
            Placement::Drawn(layouts) => {
                Miss::Fragile(self.name_the_layout(layouts, trial, reason))
            }
            _ => self.fragile("", &reason),
        })
    }

    fn misplaced(&self, variation: Variation<'_>, trial: Trial<'_>) -> Option<String> {
        let expected = &self.members[trial.at].truth.as_ref()?.expected;
        self.miss(variation, trial, expected).map(|(reason, _)| reason)
    }

    /// Keeps only the changes of layout that a miss needs, and says how to declare them.
    fn name_the_layout(
        &self,
        mut layouts: Layouts,
        trial: Trial<'_>,
        mut reason: String,
    ) -> Fragility {
        let arguments = self.members[trial.at].contender.arguments();
        let variation = |layouts| Variation {
            placement: Placement::Drawn(layouts),
            sharing: Sharing::Nobody,
            ..Variation::TIMED
        };
        // Each further crash would cost a new worker.
        let has_crashed = self.crash(trial.at, false).is_some();
        if !has_crashed {
            layouts = layouts.simplest(arguments.tensor_count(), |simpler| {
                self.misplaced(variation(simpler), trial).map(|why| reason = why).is_some()
            });
        }
        let cause =
            if layouts.changes_only_offsets() { Weakness::Alignment } else { Weakness::Strides };
        let changes = arguments.changed_layouts(variation(layouts));
        let keys = changes.iter().map(|(name, keys)| format!("`{name}` at {keys}"));
        let circumstances = match changes.is_empty() {
            true => self.probe().circumstances.to_owned(),
            false => format!("with {}", join(keys, ", and ")),
        };
        let blamed = changes.iter().filter(|_| !has_crashed).map(|(name, _)| (*name).to_owned());
        Fragility {
            cause,
            reason: format!("{circumstances}: {reason}"),
            arguments: blamed.collect(),
        }
    }
}
