//! A [`DenseOp`](crate::check::DenseOp) with its types erased, so that the checks are compiled once.

use super::align::widened;
use super::compare::Judge;
use super::nudge::Nudge;
use super::tolerance::{Extent, Tolerance, coarsest};
use crate::base::{Context, Result, Seed};
use crate::tensor::{Data, Part};

pub(super) struct DenseFunction<'a> {
    pub(super) function: Box<dyn Fn(Data) -> Result<Data> + 'a>,
    pub(super) tolerance: Tolerance,
    /// The positions of the arguments to differentiate, if they were chosen.
    pub(super) chosen: Option<Vec<usize>>,
}

impl DenseFunction<'_> {
    pub(super) fn call(&self, mut args: Data, nudge: Option<&Nudge>) -> Result<Data> {
        if let Some(nudge) = nudge {
            args.0 = args.0.into_iter().map(widened).collect();
            for (part, at) in args.0.iter_mut().zip(0..) {
                nudge.apply(part.values_mut(), Seed(at));
            }
        }
        (self.function)(args).context("the dense op")
    }

    /// Compares `result` with what `expected` makes of `args`, or of nudged ones.
    pub(super) fn compare(
        &self,
        args: &Data,
        result: &Data,
        expected: &dyn Fn(Option<&Nudge>) -> Result<Data>,
    ) -> Result<()> {
        let with_part = |extent: Extent, it: &Part| extent.with(it.shape(), it.values().len());
        let mut judge = Judge {
            extent: args.0.iter().fold(Extent::default(), with_part),
            input_dtype: coarsest(args.0.iter().map(Part::dtype)),
            recompute: Some(&|nudge| expected(Some(nudge))),
            ..Judge::plain(self.tolerance)
        };
        judge.compare(result, &expected(None)?, &[]).context("differs from the dense op")
    }
}
