//! Gathering cases into groups.

use super::case::{Case, Involvement, config_for};
use super::precision::add_conversions;
use crate::base::{Result, bail, ensure, guarded, sort_by_key};
use crate::params::Override;
use crate::registry::{Function, functions};

/// The cases of one op at one config. The first is the one that the others are compared with.
pub type Group = Vec<Case>;
type Preference<'a> = &'a dyn Fn(&Function) -> bool;

/// Equal configs of one function merge into one case. Two functions with one id are an error.
pub(super) fn add_case(group: &mut Group, case: Case) -> Result<()> {
    let Some(same) = group.iter_mut().find(|it| it.contender == case.contender) else {
        group.reserve_exact(1);
        group.push(case);
        return Ok(());
    };
    if !std::ptr::eq(same.function, case.function) && !same.function.is_stacked_with(case.function)
    {
        let [first, second] = [same.function, case.function].map(Function::place);
        bail!(
            "two functions have the id {}: at {first} and at {second}; give one a `name`",
            case.id
        );
    }
    same.is_baseline |= case.is_baseline;
    for tag in case.tags {
        if !same.tags.contains(&tag) {
            same.tags.push(tag);
        }
    }
    Ok(())
}

/// Rivals with no declared baseline are compared with the first of them.
pub(super) fn put_baseline_first(group: &mut [Case]) -> Result<()> {
    // A baseline with no `types` yields to a generic one, which was declared for the same type.
    if group.iter().any(|case| case.is_baseline && case.function.dtype.is_some()) {
        group.iter_mut().for_each(|case| case.is_baseline &= case.function.dtype.is_some());
    }
    sort_by_key(group, |case| !case.is_baseline);
    // Of a baseline that is tuned, the first variant stands for all.
    if let [first, others @ ..] = group {
        let variants = others.iter_mut().filter(|it| it.function.name == first.function.name);
        variants.for_each(|variant| variant.is_baseline = false);
        sort_by_key(others, |case| !case.is_baseline);
    }
    if let [Case { id, is_baseline, .. }, second, ..] = group {
        ensure!(!second.is_baseline, "{id} and {} are both the baseline of one group", second.id);
        *is_baseline = true;
    }
    add_conversions(group);
    Ok(())
}

/// The selected cases, and their baseline even if it is not selected. `None` if none is selected.
pub(crate) fn narrowed(mut group: Group, selects: impl Fn(&Case) -> bool) -> Option<Group> {
    group.iter_mut().for_each(|case| {
        case.part = if selects(case) { Involvement::Selected } else { Involvement::Oracle }
    });
    group.retain(|case| case.is_selected() || case.is_baseline);
    group.iter().any(Case::is_selected).then_some(group)
}

/// Every contender of an op that could take this config, whether or not its lists hold it. If several
/// attributes have one name, a preferred one is taken.
pub(crate) fn group_at(
    op: &str,
    config: &str,
    set: &[Override],
    prefers: Preference<'_>,
) -> Result<Group> {
    let of_op = (0..functions().len()).filter(|&index| functions()[index].op == op);
    // A function whose variants cannot be listed takes no part. A sweep says why.
    let cases = |index| {
        let config = config_for(index, config)?;
        guarded(|| Case::all_at(index, &config, set)).ok()
    };
    let mut candidates = Vec::from_iter(of_op.filter_map(cases).flatten());
    // One contender's name may stand for a function on each device.
    let is_misplaced = |case: &Case| case.variant.device() != case.device;
    sort_by_key(&mut candidates, |case| (!prefers(case.function), is_misplaced(case)));
    let mut group = Group::new();
    for mut case in candidates {
        let is_new = group.iter().all(|other| other.contender != case.contender);
        if (is_new && !is_misplaced(&case)) || (group.is_empty() && prefers(case.function)) {
            // Two baselines may each be meant for other configs, so here the second is no error.
            case.is_baseline &= group.iter().all(|other| !other.is_baseline);
            group.push(case);
        }
    }
    sort_by_key(&mut group, |case| case.function.location);
    put_baseline_first(&mut group)?;
    Ok(group)
}
