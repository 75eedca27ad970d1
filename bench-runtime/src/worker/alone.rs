//! Calling one case in this process, for a profiler or for another engine. Nothing is checked.

use super::gpu_roofs::gpu_roofs;
use crate::base::{Attempt, gpu};
use crate::contender::{Contender, FunctionContender};
use crate::input::Sharing;
use crate::measure::{Series, Subject};
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::protocol::{Footprint, Observation};

/// `work` makes the calls, and returns their samples if it has timed them.
pub fn call_alone(
    case: &Case,
    options: &Options,
    work: &mut dyn FnMut(&mut dyn Subject) -> Attempt<Option<Series>>,
) -> Attempt<Observation> {
    let function = FunctionContender::alone(case, options)?;
    let mut subject = function.load(Sharing::Rivals)?;
    let mut seen = Observation {
        series: work(&mut *subject)?,
        ..Observation::of(function.arguments().declared.clone())
    };
    if case.device == Device::Cuda {
        gpu::get()?.synchronize()?;
    }
    if let Some(ns) = seen.series.as_ref().map(|series| series.time().median) {
        seen.notes = subject.notes(ns);
        let working_set = function.arguments().bytes() * function.arguments().rotate as u64;
        let gpu =
            (case.device == Device::Cuda).then(|| gpu_roofs(&seen.case, working_set, ns)).flatten();
        seen.footprint = gpu.map(|gpu| Footprint {
            working_set,
            may_skip_bytes: true,
            is_at_floor: false,
            gpu: Some(gpu),
        });
    }
    Ok(seen)
}
