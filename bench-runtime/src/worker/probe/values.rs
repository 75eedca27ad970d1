//! Probing with other values, for which an oracle gives the answer.

use std::collections::HashMap;

use super::admission::{can_hold, is_sound, suits};
use super::table::Change;
use super::{Miss, Round, Tried};
use crate::input::Alteration;
use crate::tensor::Stress;
use crate::worker::duty::Oracle;
use crate::worker::suspect::{Dissent, Poll};
use crate::worker::trial::{Rigor, Trial};

impl Round<'_> {
    /// Makes the changes to each of `inputs`, where `None` stands for all at once. A member's first miss counts.
    pub(super) fn on_values(
        &self,
        changes: &[Change],
        inputs: &[Option<&'static str>],
        tried: &Tried,
    ) -> Vec<(usize, Miss)> {
        let mut misses = Vec::<(usize, Miss)>::new();
        for &only in inputs {
            for &change in changes {
                let has_missed = |at: usize| misses.iter().any(|(it, _)| *it == at);
                let is_left = |&&(at, oracle): &&(usize, Oracle)| {
                    !has_missed(at)
                        && !matches!(oracle, Oracle::AnswerOf(rival) if has_missed(rival))
                        && suits(change, only, self.members, at)
                };
                let left = Vec::from_iter(tried.iter().filter(is_left).copied());
                let Some(reasons) = self.on_one_change(change, only, &left) else {
                    if only.is_some() { break } else { continue }
                };
                let input = only.map(|name| format!(" of `{name}`")).unwrap_or_default();
                misses
                    .extend(reasons.into_iter().map(|(at, why)| (at, self.fragile(&input, &why))));
            }
        }
        misses
    }

    /// The members that miss, each with its reason. `None` if no oracle has an answer that counts.
    fn on_one_change(
        &self,
        change: Change,
        only: Option<&'static str>,
        tried: &Tried,
    ) -> Option<Vec<(usize, String)>> {
        self.probing.cache.clear();
        let variation = change.variation(only);
        let mut known = HashMap::new();
        let (mut misses, mut poll, mut polled) = (Vec::new(), Poll::default(), None);
        for &(at, oracle) in tried {
            let trial = Trial { variation, ..self.trial(at, oracle) };
            let expected = known
                .entry(trial.question())
                .or_insert_with(|| self.expected(trial).filter(|it| is_sound(change, trial, it)));
            let truth = self.members[at].truth.as_ref()?;
            let Some(expected) = expected.as_ref().filter(|it| can_hold(truth, it)) else {
                continue;
            };
            let leniency = match change {
                Change::Altered(Alteration::Scaled(..)) => {
                    self.leniency(at).for_scaled(&expected.data)
                }
                _ => self.leniency(at).keeping_ties(change == Change::Drawn(Stress::Ties)),
            };
            let trial = Trial { rigor: Rigor::Lenient(leniency), ..trial };
            let miss = self.miss(variation, trial, expected);
            if matches!(oracle, Oracle::AnswerOf(rival) if !self.members[rival].is_named) {
                polled = Some(trial);
                poll.agreeing += usize::from(miss.is_none());
            }
            if let Some((reason, answer)) = miss {
                misses.push((at, reason));
                poll.differing
                    .extend(answer.filter(|_| polled.is_some()).map(|answer| (at, answer)));
            }
        }
        if let Some(trial @ Trial { oracle: Oracle::AnswerOf(baseline), .. }) = polled
            && let Some(Dissent { members: right, names }) = poll.dissent(trial)
        {
            misses.retain(|(at, _)| !right.contains(at));
            let why = format!(
                "{names} agree with each other against it, so this baseline is the suspect"
            );
            misses.push((baseline, why));
        }
        known.values().any(Option::is_some).then_some(misses)
    }
}
