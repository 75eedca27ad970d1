//! Finding a kernel that swallows a NaN which its oracle passes on. Where the NaN lands is left to the kernel.

use super::admission::suits;
use super::table::{Change, NANS};
use super::{Miss, Round};
use crate::contender::Answer;
use crate::input::{Alteration, Place};
use crate::worker::trial::Trial;

/// Either stands out from the timed values.
const ORDINARY: [f64; 2] = [8.0, -8.0];

impl Round<'_> {
    pub(super) fn with_a_nan(&self, trial: Trial<'_>) -> Option<Miss> {
        let truth = self.members[trial.at].truth.as_ref()?;
        if has_nan(&truth.expected) || truth.dtypes.iter().all(|it| it.epsilon().is_none()) {
            return None;
        }
        let inputs = self.members[trial.at].contender.arguments().inputs();
        let mut all = inputs.flat_map(|arg| NANS.map(|change| (arg.name, change)));
        all.find_map(|(input, change)| {
            let reason = suits(change, Some(input), self.members, trial.at)
                .then(|| self.swallows(change, input, trial))??;
            Some(self.fragile(&format!(" in `{input}`"), &reason))
        })
    }

    fn swallows(&self, change: Change, input: &'static str, trial: Trial<'_>) -> Option<String> {
        let place = match change {
            Change::Altered(Alteration::Run(_, place)) => place,
            Change::Altered(Alteration::FaintNan(spot)) => Place::One(spot),
            _ => return None,
        };
        let expected_with = |value| {
            self.probing.cache.clear();
            let variation = Change::Altered(Alteration::Run(value, place)).variation(Some(input));
            self.expected(Trial { variation, ..trial })
        };
        self.probing.cache.clear();
        let reason = match self.answer(trial.at, change.variation(Some(input))) {
            Ok(answer) if has_nan(&answer) => return None,
            Ok(_) => "its oracle passes the NaN on, and none reaches its own answer".to_owned(),
            Err(failure) if self.is_grave(trial.at, &failure) => failure.reason,
            // Refusing a NaN hides nothing.
            Err(_) => return None,
        };
        expected_with(f64::NAN).filter(has_nan)?;
        // An oracle may have multiplied it by zero, where a right kernel skips the term.
        let [high, low] = ORDINARY.map(|value| expected_with(value).map(|it| it.fingerprint()));
        (high != low).then_some(reason)
    }
}

fn has_nan(answer: &Answer) -> bool {
    !answer.data.0.iter().all(|part| part.all(&|value| !value.is_nan()))
}
