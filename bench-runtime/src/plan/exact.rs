//! Cases from their ids, whether or not a list holds them.

use super::case::{Case, config_for, name_lists};
use super::group::{Group, group_at, narrowed};
use super::key::parts_of;
use super::listing::Listing;
use super::precision::add_conversions;
use super::selection::Selection;
use super::variants::bracketed;
use crate::base::{Context, Result, bail, invalid, sort_by_key, unique};
use crate::registry::functions;

/// The group that holds the case with this id, and the case's position. `None` if no function has that name.
fn find(id: &str, selection: &Selection) -> Result<Option<(Group, usize)>> {
    let [op, contender, config] = parts_of(id);
    let is_named = |&index: &usize| {
        let function = functions()[index];
        function.op == op
            && (function.name == contender || bracketed(function, contender).is_some())
    };
    let named = Vec::from_iter((0..functions().len()).filter(is_named));
    let Some(first) = named.first().map(|&index| functions()[index]) else { return Ok(None) };
    let name = first.name;
    let Some(parsed) = named.iter().find_map(|&index| config_for(index, config)) else {
        let lists = named.iter().flat_map(|&index| name_lists(index));
        let lists = unique(lists.map(|names| format!("({})", names.join(", "))));
        bail!("{id}: the parameters of {op}/{name} are {}", lists.join(" or "))
    };
    let position = |group: &Group| group.iter().position(|case| case.function.name == name);
    let mut group =
        match Listing::new(first.op, selection, &[])?.groups.swap_remove(&parsed.key(&[])) {
            Some(listed) if position(&listed).is_some() => listed,
            _ => group_at(op, &parsed.to_string(), &[], &|function| function.name == name)?,
        };
    let not_compiled = || invalid!("{id}: the function is not compiled for this `dtype` or device");
    let mut at = position(&group);
    if contender != name {
        let (index, config) =
            at.map_or((named[0], parsed), |at| (group[at].index, group[at].config.clone()));
        let case = Case::named(index, contender, config).context(id)?.ok_or_else(not_compiled)?;
        at = group.iter().position(|it| it.id == case.id).or(Some(group.len()));
        // The axes need not list the variant's values.
        group.extend((at == Some(group.len())).then_some(Case { is_baseline: false, ..case }));
        add_conversions(&mut group);
    }
    let at = at.ok_or_else(not_compiled)?;
    group[at].check_values()?;
    Ok(Some((group, at)))
}

/// The group of the case with this id, and the case's position in it.
pub(crate) fn resolve_in_group(id: &str, seed: u64) -> Result<(Group, usize)> {
    let found = find(id, &Selection { seed, ..Selection::default() })?;
    found.ok_or_else(|| invalid!("this build has no case {id}"))
}

pub(crate) fn resolve(id: &str, seed: u64) -> Result<Case> {
    resolve_in_group(id, seed).map(|(mut group, at)| group.swap_remove(at))
}

pub(super) fn groups(ids: &[String], selection: &Selection) -> Result<Vec<Group>> {
    // Several ids of one group run together, as rivals.
    let mut groups = indexmap::IndexMap::<_, (Group, Vec<&str>)>::new();
    for id in ids {
        let Some((group, at)) = find(id, selection)? else { continue };
        let case = group[at].clone();
        let key = (case.function.op, case.config.key(&[]));
        let (group, names) = groups.entry(key).or_insert((group, Vec::new()));
        // The bare name of a tuned function stands for all its variants.
        names.push(if parts_of(id)[1] == case.function.name {
            case.function.name
        } else {
            case.contender
        });
        if group.iter().all(|other| other.id != case.id) {
            group.push(Case { is_baseline: false, ..case });
            add_conversions(group);
        }
    }
    // A replay ignores the tags, ops and shard that the environment may still hold from the first run.
    let narrow = |(group, names): (Group, Vec<&str>)| {
        narrowed(group, |case| {
            (names.contains(&case.contender) || names.contains(&case.function.name))
                && selection.wants_id(&case.id)
        })
    };
    let mut groups = Vec::from_iter(groups.into_values().filter_map(narrow));
    sort_by_key(&mut groups, |group| group[0].function.op);
    Ok(groups)
}
