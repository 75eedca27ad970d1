//! Seeing to it that every probe runs at least once for each contender, at a config where that is quick.

use std::collections::HashMap;

use opbench_runtime::plan::{Case, Coverage, Group, Options, miniature, size_of_group};

use crate::base::sort_by;
use crate::experiment::{Form, Rig, Study, examine};

/// Arguments of about this size have blocks and tails, and take little time.
const BEST_BYTES: f64 = 64e3;
/// A group that is larger than the first is probed at a config of its own that is no larger than the second.
const LARGE_BYTES: u128 = 1 << 20;
const MINIATURE_BYTES: u128 = 128 << 10;

/// At so many configs `--check` gives a contender all probes.
const CHECKED_CONFIGS: usize = 8;

/// For each group of one op, whether it is one at which some contender gets all probes.
pub(super) fn owing(groups: &[&Group], options: &Options) -> Vec<bool> {
    let distance = |group: &&Group| {
        size_of_group(group)
            .map_or(f64::MAX, |bytes| ((1.0 + bytes as f64) / BEST_BYTES).ln().abs())
    };
    let mut order = Vec::from_iter(groups.iter().map(distance).enumerate());
    sort_by(&mut order, |a, b| a.1.total_cmp(&b.1));
    let (mut owes, mut covered) = (vec![false; groups.len()], HashMap::new());
    let wanted = if options.probes_fully { CHECKED_CONFIGS } else { 1 };
    for (at, _) in order {
        for case in groups[at].iter().filter(|it| it.is_selected()) {
            let dtype = case.config.find("dtype").map(ToString::to_string);
            let count =
                covered.entry((case.function.name, case.device.to_string(), dtype)).or_insert(0);
            owes[at] |= *count < wanted;
            *count += 1;
        }
    }
    owes
}

/// For a group that owes all probes. A large one has them at a smaller config, which the user has not listed.
/// So nothing that shows there is reported: the group then gets them all the same.
pub(super) fn settle(group: &[Case], form: &Form, options: &Options, rig: &mut Rig) -> Coverage {
    let is_large = size_of_group(group).is_some_and(|bytes| bytes > LARGE_BYTES);
    // Without a race, every variant would be probed. And a process takes long to open a GPU.
    let is_plain = group.iter().map(Case::info).all(|it| it.axes.is_none() && !it.is_on_gpu());
    let can_shrink = is_large && is_plain && rig.has_workers && !options.probes_fully;
    let Some(small) = can_shrink.then(|| miniature(group, MINIATURE_BYTES)).flatten() else {
        return Coverage::Owed;
    };
    // The audits are short, as the group has its own.
    let max_time = options.max_time / 4.0;
    let options =
        Options { times: false, dump: None, coverage: Coverage::Owed, max_time, ..options.clone() };
    let mut study =
        Study::in_form(small.iter().map(Case::entry).collect(), options, false, form.clone());
    examine(&mut study, rig);
    rig.retire();
    if study.is_spotless() { Coverage::Elsewhere } else { Coverage::Owed }
}
