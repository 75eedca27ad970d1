//! What follows the timing of a group, once its worker is idle.

use std::rc::Rc;

use super::bounds::add_bounds;
use super::placing::Placing;
use super::tuning::follow_placement;
use crate::measure::Roofs;
use crate::plan::{Case, Options};
use crate::program::Placements;
use crate::results::Record;

pub(crate) struct Review {
    program: Rc<Placements>,
    roofs: Roofs,
    options: Options,
    has_workers: bool,
}

impl Review {
    pub(crate) fn new(program: Rc<Placements>, options: &Options, in_process: bool) -> Self {
        let options = options.for_single_cases();
        Self { program, roofs: Roofs::default(), options, has_workers: !in_process }
    }

    /// Adds the roofs, and keeps only the verdicts that follow from the code.
    pub(crate) fn apply(&mut self, group: &[Case], records: &mut [Record]) {
        add_bounds(records, &mut self.roofs);
        let Self { program, options, has_workers, .. } = &*self;
        let placing = Placing { program, group, options, has_workers: *has_workers };
        placing.test_claims(records);
        placing.compare_those_apart(records);
        follow_placement(records);
    }
}
