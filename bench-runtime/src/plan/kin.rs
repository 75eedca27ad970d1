//! Other configs of a case, at which a check is quicker or can leave something behind.

use super::case::Case;
use super::group::{Group, group_at};
use super::key::CaseKey;
use super::listing::Listing;
use super::selection::Selection;
use crate::base::{Failure, guarded, sort_by_key};
use crate::input::Description;
use crate::params::{Config, Value};

/// A smaller size keeps its remainder by this, which decides the tail of most kernels.
const BLOCK: i128 = 64;
/// A config that is called only to leave something behind may be this large, or four times as large as the case.
const SMALL_BYTES: u128 = 4 << 20;

/// The size of a case's arguments. `None` if only building them can tell.
fn size_of(case: &Case) -> Option<u128> {
    let (mut known, mut bytes) = (Vec::new(), 0_u128);
    for (arg, at) in case.function.in_described_order() {
        let description = guarded(|| case.describe(arg, &known)).ok()?;
        if matches!(description, Description::File(_)) {
            return None;
        }
        known.extend(description.known_as(arg.name));
        let size = at.map_or(Ok(0), |at| description.bytes(case.variant.forms[at].dtype));
        bytes = bytes.saturating_add(size.ok()?);
    }
    Some(bytes)
}

/// That of its first selected case.
pub fn size_of_group(group: &[Case]) -> Option<u128> {
    size_of(group.iter().find(|it| it.is_selected())?)
}

/// The same contenders with every large whole number shrunk, so that the arguments take at most `bytes` if they
/// can. `None` if they do not shrink by much. Nothing says that the kernels are meant for that config.
pub fn miniature(group: &[Case], bytes: u128) -> Option<Group> {
    let (first, size) = (group.first()?, size_of_group(group)?);
    let shrunk_by = |factor: i128| {
        let config =
            Config(first.config.iter().map(|(name, it)| (name, shrunk(it, factor))).collect());
        let has_function = |it: &_| group.iter().any(|case| std::ptr::eq(case.function, it));
        let mut small =
            group_at(first.function.op, &config.to_string(), &[], &has_function).ok()?;
        small.retain(|it| group.iter().any(|case| case.contender == it.contender));
        for case in &mut small {
            case.part = group.iter().find(|it| it.contender == case.contender)?.part;
        }
        Some((size_of_group(&small)?, small)).filter(|(_, small)| small.len() == group.len())
    };
    let all = (1..20).filter_map(|bits| shrunk_by(1 << bits));
    let mut smallest = None;
    for (small_size, small) in all {
        smallest = Some(small).filter(|_| small_size <= size / 4);
        if small_size <= bytes {
            break;
        }
    }
    smallest
}

fn shrunk(value: &Value, factor: i128) -> Value {
    match value {
        &Value::Int(size) if size >= 4 * BLOCK => {
            Value::Int((size / factor / BLOCK).max(2) * BLOCK + size % BLOCK)
        }
        Value::List(sizes) => Value::List(sizes.iter().map(|it| shrunk(it, factor)).collect()),
        other => other.clone(),
    }
}

/// A smaller and then a larger listed config of the same contender, each with as many parameters in common as can be.
pub(crate) fn other_shapes(case: &Case, seed: u64) -> Vec<CaseKey> {
    let selection = Selection { seed, ..Selection::default() };
    let listing =
        guarded(|| Listing::new(case.function.op, &selection, &[]).map_err(Failure::from));
    let (Ok(listing), Some(size)) = (listing, size_of(case)) else { return Vec::new() };
    let is_kin = |it: &Case| {
        (it.contender, it.device) == (case.contender, case.device)
            && it.config.find("dtype") == case.config.find("dtype")
            && it.id != case.id
    };
    let sized = |it: Case| Some((size_of(&it).filter(|&it| it <= SMALL_BYTES.max(4 * size))?, it));
    let mut kin =
        Vec::from_iter(listing.groups.into_values().flatten().filter(is_kin).filter_map(sized));
    sort_by_key(&mut kin, |(other_size, other)| {
        let differs = |&(name, value): &(&str, &Value)| case.config.find(name) != Some(value);
        (
            *other_size == size,
            other.config.iter().filter(differs).count(),
            other_size.abs_diff(size),
        )
    });
    let nearest = |is_larger: bool| kin.iter().find(|(it, _)| (*it >= size) == is_larger);
    [false, true].into_iter().filter_map(nearest).map(|(_, other)| other.key()).collect()
}

#[cfg(test)]
#[test]
fn a_shrunk_size_keeps_its_tail() {
    let sizes = [100, 255, 4099, 1 << 20].map(|size| shrunk(&Value::Int(size), 16).as_int());
    assert_eq!(sizes, [100, 255, 259, 1 << 16].map(Some));
}
