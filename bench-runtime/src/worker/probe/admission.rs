//! Deciding whether a probe applies to a member, and whether its oracle's answer can be trusted.

use opbench_kernels::{DType, Scalar};

use super::table::{Change, Method, NANS, Probe};
use crate::base::gpu;
use crate::check::{Tolerance, coarsest};
use crate::contender::{Answer, DescribedArgument};
use crate::input::{Alteration, Description, Placement, Sharing, Variation};
use crate::params::Device;
use crate::tensor::{Array, Freedom, Stress, ends_of, is_narrow};
use crate::worker::duty::{Duty, Oracle, duty};
use crate::worker::member::{Member, Truth};
use crate::worker::trial::Trial;

/// Wide integers are divided by this, to see whether an oracle has overflowed on them.
const SHRINKAGE: f64 = 65536.0;
/// From this many terms on, one can hide in the default tolerance of a sum in `f32`.
const LONG_SUM: usize = 1024;
/// The squares of values that are scaled by more than two to this power fit only `f64`.
const MOST_POWER_IN_F32: i32 = 50;
/// An error of the whole output above this comes from fewer digits than `f32` has.
const COARSE_NORM: f64 = 1e-4;

/// What a member is compared with in a probe. `None` if the probe is not for it.
pub(super) fn oracle_for(probe: &Probe, members: &[Member<'_>], at: usize) -> Option<Oracle> {
    let is_open_to = |member: &Member<'_>| member.is_open_to(probe.weaknesses);
    let member = &members[at];
    let truth = member
        .truth
        .as_ref()
        .filter(|_| member.is_alive() && member.is_selected && is_open_to(member))?;
    let arguments = member.contender.arguments();
    let suits_one = |changes: &[Change]| changes.iter().any(|&it| suits(it, None, members, at));
    let applies = match probe.method {
        Method::Memory(placement) => {
            let memory = arguments.memory.get();
            let applies = match placement {
                Placement::Stepped | Placement::Reversed(_) | Placement::Drawn(_) => {
                    memory.view_rank > 0
                }
                Placement::Transposed | Placement::Padded => memory.view_rank > 1,
                // On a GPU this would differ from `NearPageEnd` in nothing.
                Placement::AtPageEnd => memory.is_watched_on_host,
                _ => memory.is_watched_on_host || memory.is_watched_on_gpu,
            };
            return applies.then_some(truth.oracle);
        }
        Method::Threads | Method::History => {
            // A GPU's threads are not the pool's, and some cards admit no second process.
            let suits_device = arguments.case.device == Device::Cpu
                || (matches!(probe.method, Method::History) && !gpu::is_exclusive());
            let applies = !member.seen.case.peer && suits_device;
            return (applies && arguments.tensor_count() > 0).then_some(truth.oracle);
        }
        Method::Values(changes) | Method::Sweep(changes) | Method::EachInput(changes) => {
            suits_one(changes)
        }
        Method::Nan => suits_one(&NANS),
        Method::Bias => !quantizes(members, at) && could_be_biased(member),
        Method::Terms => !quantizes(members, at) && could_hide_a_term(members, at),
    };
    let Duty::Match(oracle) =
        duty(&Vec::from_iter(members.iter().map(|it| it.standing(false))), at)
    else {
        return None;
    };
    let can_judge = !matches!(oracle, Oracle::AnswerOf(rival) if !is_open_to(&members[rival]));
    (applies && can_judge).then_some(oracle)
}

/// Whether a change reaches one of the member's inputs, or the `only` one, and the member can be held to it.
pub(super) fn suits(change: Change, only: Option<&str>, members: &[Member<'_>], at: usize) -> bool {
    let arguments = members[at].contender.arguments();
    let is_changed = |arg: &DescribedArgument| {
        let (description, Some(dtype)) = (&arg.description, arguments.drawn_type(arg.name)) else {
            return false;
        };
        match change {
            Change::Drawn(stress) => stress.applies_to(dtype, description.freedom(dtype)),
            Change::Altered(alteration) => alteration.applies_to(description, dtype),
            Change::Rearranged(_) => {
                matches!(description, Description::Sparse(it) if it.has_free_rows())
                    || matches!(description, Description::Dense(it) if it.values.has_segments())
            }
            Change::Broadcast(end) => {
                // A type of the user's may write to the tensor that it is built from.
                arg.form.is_built_in
                    && arg.has_strides.get()
                    && !arg.is_in_place()
                    && description.broadcast_along(end, dtype).is_some()
            }
        }
    };
    let is_able = match change {
        // Only a kernel that rounds nothing can be expected to take the ends of a float type.
        Change::Drawn(Stress::Lowest | Stress::Highest) => {
            members[at].seen.error.as_ref().is_some_and(|error| error.worst == Some(0.0))
        }
        Change::Altered(Alteration::Scaled(power)) if power.abs() > MOST_POWER_IN_F32 => {
            let inputs = arguments.inputs().filter_map(|arg| arguments.drawn_type(arg.name));
            let outputs = members[at].truth.iter().flat_map(|it| it.dtypes.clone());
            let mut epsilons = inputs.chain(outputs).filter_map(DType::epsilon);
            epsilons.all(|it| it == f64::EPSILON)
                && arguments.case.conversions.is_empty()
                && !quantizes(members, at)
        }
        // Codes have no special values, and their scales are often held in a narrow type.
        Change::Altered(Alteration::Scaled(_) | Alteration::Sunk(_) | Alteration::FaintNan(_)) => {
            !quantizes(members, at)
        }
        Change::Altered(Alteration::Run(value, _)) => value == 0.0 || !quantizes(members, at),
        _ => true,
    };
    is_able && arguments.inputs().filter(|arg| only.is_none_or(|it| it == arg.name)).any(is_changed)
}

/// The member's own tolerance, or else its op's, or else that of one of its outputs.
fn declared_tolerance(members: &[Member<'_>], at: usize) -> Tolerance {
    let functions = [at, 0].map(|it| members[it].contender.arguments().case.function);
    let of_outputs =
        functions.iter().flat_map(|it| it.args.iter().filter_map(|arg| it.tolerance_of(arg.name)));
    functions
        .iter()
        .map(|it| it.tolerance)
        .chain(of_outputs)
        .fold(Tolerance::DEFAULT, Tolerance::or)
}

/// Whether it makes codes of floats, or computes with such. Packed inputs do not count: its oracle gets their values.
fn quantizes(members: &[Member<'_>], at: usize) -> bool {
    let (member, arguments) = (&members[at], members[at].contender.arguments());
    let inputs = arguments.inputs().filter_map(|arg| arguments.drawn_type(arg.name));
    let floats = Vec::from_iter(inputs.filter(|it| it.epsilon().is_some()));
    let outputs = member.truth.as_ref().map_or(&[][..], |it| &it.dtypes);
    let gives_codes = outputs.iter().any(|it| matches!(it, DType::I8 | DType::U8));
    let is_coarse =
        member.seen.error.as_ref().is_some_and(|it| it.norm.is_some_and(|norm| norm > COARSE_NORM))
            && floats.iter().chain(outputs).all(|it| it.size() > 2);
    let packed = Vec::from_iter(arguments.args.iter().filter(|arg| arg.form.packing.is_some()));
    declared_tolerance(members, at).bounds_the_norm()
        || packed.iter().any(|arg| !arg.form.holds_blocks || arg.form.writable.is_some())
        || (!floats.is_empty() && (gives_codes || (is_coarse && packed.is_empty())))
}

pub(super) fn ones(has_signs: bool, most: usize) -> Change {
    Change::Altered(Alteration::Ones { has_signs, most })
}

/// The type in which the member may fairly add.
pub(super) fn precision(members: &[Member<'_>], at: usize) -> Option<DType> {
    let arguments = members[at].contender.arguments();
    let is_declared = declared_tolerance(members, at) != Tolerance::DEFAULT;
    let inputs = arguments.inputs().filter_map(|arg| arguments.drawn_type(arg.name));
    let outputs = coarsest(members[at].truth.as_ref()?.dtypes.iter().copied())
        .filter(|it| it.epsilon().is_some())?;
    coarsest(inputs.filter(|_| is_declared).chain([outputs]))
}

/// Whether the member's tolerance could hide a term.
fn could_hide_a_term(members: &[Member<'_>], at: usize) -> bool {
    let Some((dtype, truth)) = precision(members, at).zip(members[at].truth.as_ref()) else {
        return false;
    };
    let outputs = truth.expected.data.0.iter().map(|part| part.values().len()).min().unwrap_or(0);
    let is_loose = is_narrow(dtype) || declared_tolerance(members, at) != Tolerance::DEFAULT;
    // With a comparison of its own, an op has several right answers.
    [at, 0].iter().all(|&it| members[it].contender.arguments().case.function.compare.is_none())
        && (is_loose || members[at].extent().terms(outputs) >= LONG_SUM)
        && suits(ones(true, usize::MAX), None, members, at)
}

/// Whether it has an output that could show a bias, and an error that rounding to nearest does not make.
fn could_be_biased(member: &Member<'_>) -> bool {
    member.truth.as_ref().is_some_and(|it| it.dtypes.iter().copied().any(is_narrow))
        && member.seen.error.as_ref().and_then(|it| it.ulps).is_some_and(|it| it > 0.51)
}

/// Whether its answer stays the same if one element of each input takes its neighbour's value.
pub(super) fn is_selective(member: &Member<'_>) -> bool {
    let arguments = member.contender.arguments();
    let copy = |name: &str, values: &mut Array, _| {
        let is_free = |arg: &DescribedArgument| {
            arg.name == name && arg.description.freedom(values.dtype) != Freedom::Fixed
        };
        let at = values.len() / 3;
        if at + 1 < values.len() && arguments.inputs().any(is_free) {
            values.set(at, values.get(at + 1));
        }
    };
    let variation = Variation { adjust: Some(&copy), sharing: Sharing::Nobody, ..Variation::TIMED };
    let answer = member.contender.answer(variation).ok();
    answer.map(|it| it.fingerprint()) == member.truth.as_ref().map(|it| it.fingerprint)
}

/// Whether the types of a member's outputs can hold the expected values.
pub(super) fn can_hold(truth: &Truth, expected: &Answer) -> bool {
    expected.data.0.iter().zip(&truth.dtypes).all(|(part, &dtype)| {
        let [lowest, highest] = ends_of(dtype).map(|end| end.to_complex().re);
        part.dtype() == dtype || part.all(&|value| (lowest..=highest).contains(&value))
    })
}

pub(super) fn is_sound(change: Change, trial: Trial<'_>, expected: &Answer) -> bool {
    expected.is_finite()
        && match change {
            Change::Drawn(Stress::Lowest | Stress::Highest) => only_selects(trial, expected),
            Change::Drawn(Stress::Extremes)
            | Change::Altered(Alteration::Top | Alteration::Bottom) => {
                !has_overflowed(trial, expected)
            }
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
