use std::cell::Cell;
use std::rc::Rc;

use opbench_kernels::DType;

use super::duty::{Oracle, Standing};
use crate::base::Failure;
use crate::check::Extent;
use crate::contender::{Answer, Contender};
use crate::protocol::{Fragility, Observation};
use crate::registry::{NamedReference, Weakness};

/// A contender of the group that is running, and what has been found out about it so far.
pub(super) struct Member<'a> {
    pub(super) contender: Box<dyn Contender + 'a>,
    pub(super) seen: Observation,
    /// False for a baseline that is there only to check the others against.
    pub(super) is_selected: bool,
    /// Whether `--reference` names it.
    pub(super) is_named: bool,
    /// The function that it declares itself the backward pass of.
    pub(super) forward: Option<&'static NamedReference>,
    pub(super) exempt: &'static [Weakness],
    /// `None` if its answer cannot be read, or differs from call to call with nothing to say which is right.
    pub(super) truth: Option<Truth>,
    /// Its call on repeated values, in the trial of fresh ones.
    pub(super) tried_ns: Cell<Option<f64>>,
}

/// What a member must answer on the timed data.
pub(super) struct Truth {
    pub(super) oracle: Oracle,
    pub(super) expected: Rc<Answer>,
    /// Of its own answer, which has passed.
    pub(super) fingerprint: u32,
    /// Of the tensors of its own answer.
    pub(super) dtypes: Vec<DType>,
}

impl<'a> Member<'a> {
    pub(super) fn new(contender: impl Contender + 'a, seen: Observation) -> Self {
        let contender = Box::new(contender);
        Self {
            contender,
            seen,
            is_selected: true,
            is_named: false,
            forward: None,
            exempt: &[],
            truth: None,
            tried_ns: Cell::new(None),
        }
    }

    /// Whether it has neither failed nor been skipped.
    pub(super) fn is_alive(&self) -> bool {
        self.seen.failure.is_none()
    }

    /// The first failure stays.
    pub(super) fn stop(&mut self, failure: impl Into<Failure>) {
        if self.is_alive() {
            self.seen.failure = Some(failure.into());
            self.seen.series = None;
            if self.seen.fault().is_some() {
                self.contender.blame().keep(&self.seen);
            }
        }
    }

    pub(super) fn mark(&mut self, fragility: Fragility) {
        let fault = Observation {
            fragile: vec![fragility.clone()],
            ..Observation::of(self.seen.case.clone())
        };
        self.contender.blame().keep(&fault);
        self.seen.fragile.push(fragility);
    }

    /// Whether it is neither exempt from any of these, nor known to have one.
    pub(super) fn is_open_to(&self, weaknesses: &[Weakness]) -> bool {
        let mut known = self.seen.fragile.iter().map(|it| &it.cause).chain(self.exempt);
        known.all(|it| !weaknesses.contains(it))
    }

    /// Whether it is a variant that has lost its race.
    pub(super) fn is_dropped(&self) -> bool {
        self.seen.race.is_some_and(|it| it.is_dropped)
    }

    pub(super) fn is_timed(&self) -> bool {
        self.is_alive() && self.is_selected && !self.is_dropped()
    }

    pub(super) fn extent(&self) -> Extent {
        let inputs = self.seen.case.inputs.values();
        inputs
            .fold(Extent::default(), |extent, info| extent.with(&info.shape, info.stored_values()))
    }

    pub(super) fn standing(&self, needs_a_call: bool) -> Standing<'_> {
        let case = &self.contender.arguments().case;
        Standing {
            is_alive: self.is_alive(),
            is_selected: self.is_selected,
            reference: case.function.reference_identity(),
            conversions: &case.conversions,
            is_named: self.is_named,
            needs_a_call,
        }
    }
}
