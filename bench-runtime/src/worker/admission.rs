//! Deciding whether a probe applies to a member, and whether its oracle's answer can be trusted.

use opbench_kernels::{DType, Scalar};

use super::duty::{Duty, Oracle, duty};
use super::member::{Member, Truth};
use super::probes::{Probe, ProbeData};
use super::trial::Trial;
use crate::contender::Answer;
use crate::input::{Placement, Sharing, Variation};
use crate::tensor::{Array, Stress, ends_of};

/// Wide integers are divided by this, to see whether an oracle has overflowed on them.
const SHRINKAGE: f64 = 65536.0;

/// What a member is compared with in a probe. `None` if the probe is not for it.
pub(super) fn oracle_for(probe: &Probe, members: &[Member<'_>], at: usize) -> Option<Oracle> {
    let is_open_to = |member: &Member<'_>| {
        let known = member.seen.fragile.iter().map(|it| &it.cause).chain(member.exempt);
        known.into_iter().all(|weakness| !probe.weaknesses.contains(weakness))
    };
    let member = &members[at];
    let truth = member
        .truth
        .as_ref()
        .filter(|_| member.is_alive() && member.is_selected && is_open_to(member))?;
    let arguments = member.contender.arguments();
    let stress = match probe.data {
        ProbeData::Values(stress) => stress,
        ProbeData::Memory(placement) => {
            let memory = arguments.memory.get();
            let applies = match placement {
                Placement::Stepped | Placement::Drawn(_) => memory.view_rank > 0,
                Placement::Transposed | Placement::Padded => memory.view_rank > 1,
                Placement::NearPageEnd => memory.is_watched_on_host || memory.is_watched_on_gpu,
                _ => memory.is_watched_on_host,
            };
            return applies.then_some(truth.oracle);
        }
    };
    let Duty::Match(oracle) =
        duty(&Vec::from_iter(members.iter().map(|it| it.standing(false))), at)
    else {
        return None;
    };
    let changes_an_input = arguments.inputs().any(|arg| {
        let dtype = arguments.drawn_type(arg.name);
        dtype.is_some_and(|dtype| stress.applies_to(dtype, arg.description.freedom(dtype)))
    });
    // Only a kernel that rounds nothing can be expected to take the ends of a float type.
    let is_exact = member.seen.error.as_ref().is_some_and(|error| error.worst == Some(0.0));
    let can_judge = !matches!(oracle, Oracle::AnswerOf(rival) if !is_open_to(&members[rival]));
    let suits = is_exact || !matches!(stress, Stress::Lowest | Stress::Highest);
    (changes_an_input && can_judge && suits).then_some(oracle)
}

/// Whether the types of a member's outputs can hold the expected values.
pub(super) fn can_hold(truth: &Truth, expected: &Answer) -> bool {
    expected.data.0.iter().zip(&truth.dtypes).all(|(part, &dtype)| {
        let [lowest, highest] = ends_of(dtype).map(|end| end.to_complex().re);
        part.dtype() == dtype || part.all(&|value| (lowest..=highest).contains(&value))
    })
}

pub(super) fn is_sound(stress: Stress, trial: Trial<'_>, expected: &Answer) -> bool {
    expected.is_finite()
        && match stress {
            Stress::Lowest | Stress::Highest => only_selects(trial, expected),
            Stress::Extremes => !has_overflowed(trial, expected),
            _ => true,
        }
}

/// Whether the answer holds nothing but input values, as that of a maximum or a copy does. Any arithmetic
/// on the ends of a float type may overflow, even in a right kernel.
fn only_selects(trial: Trial<'_>, expected: &Answer) -> bool {
    let given = Vec::from_iter(trial.input_types().flat_map(Stress::outermost));
    trial.extent().values > 2
        && expected.data.0.iter().all(|part| part.all(&|value| given.contains(&value.abs())))
}

/// Whether a contender's answer on wide integers has wrapped around. It has not if it grows in proportion
/// to the inputs, as a sum does, or stays the same, as an index does.
fn has_overflowed(trial: Trial<'_>, expected: &Answer) -> bool {
    let is_wide = |dtype: DType| dtype.epsilon().is_none() && dtype.size() >= 4;
    let arguments = trial.members[trial.at].contender.arguments();
    let is_free = |name: &str| {
        arguments.inputs().any(|arg| arg.name == name && arg.description.has_default_values())
    };
    let has_wide = arguments
        .inputs()
        .any(|arg| is_free(arg.name) && arguments.drawn_type(arg.name).is_some_and(is_wide));
    if !has_wide || matches!(trial.oracle, Oracle::ReferenceOf(_)) {
        return false;
    }
    let shrink = |name: &str, values: &mut Array, _| {
        for at in (0..values.len()).take(if is_free(name) && is_wide(values.dtype) {
            usize::MAX
        } else {
            0
        }) {
            values.set(at, Scalar::Real(values.get(at).to_complex().re / SHRINKAGE));
        }
    };
    let variation =
        Variation { adjust: Some(&shrink), sharing: Sharing::Nobody, ..trial.variation };
    let Ok(small) = (Trial { variation, ..trial }).expected() else { return true };
    let terms =
        trial.extent().terms(expected.data.0.first().map_or(1, |part| part.values().len())) as f64;
    !expected.data.0.iter().zip(&small.data.0).all(|(large, small)| {
        let [large, small] = [large, small].map(|part| part.values());
        large.len() == small.len()
            && (0..large.len()).all(|at| {
                let [large, small] = [large, small].map(|values| values.get(at).to_complex().re);
                large == small
                    || (large - SHRINKAGE * small).abs()
                        <= 1e-3 * large.abs() + 2.0 * SHRINKAGE * terms
            })
    })
}
