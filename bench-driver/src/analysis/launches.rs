//! How the kernels that one call launches on a GPU differ from those of another.

use opbench_runtime::measure::Launches;

use crate::base::{join, unique};

struct Difference {
    words: String,
    /// Whether it can make ours the slower.
    is_harmful: bool,
}

pub(crate) fn launch_differences(sides: [&[Launches]; 2]) -> Vec<String> {
    let all = unique(differences(sides).into_iter().map(|it| it.words));
    if all.is_empty() { vec!["no difference is seen in the launches".to_owned()] } else { all }
}

pub(crate) fn harmful_changes(sides: [&[Launches]; 2]) -> Option<String> {
    let harmful =
        unique(differences(sides).into_iter().filter(|it| it.is_harmful).map(|it| it.words));
    (!harmful.is_empty()).then(|| join(harmful, "; "))
}

/// A kernel meets its namesake, or else the other side's only one.
fn differences([ours, theirs]: [&[Launches]; 2]) -> Vec<Difference> {
    // A side with none uses a library, whose launches are not seen.
    if ours.is_empty() || theirs.is_empty() {
        return Vec::new();
    }
    let [our_count, their_count] =
        [ours, theirs].map(|all| all.iter().map(|it| it.count).sum::<usize>());
    let mut all = Vec::from_iter((our_count != their_count).then(|| Difference {
        words: format!("the number of launches is {our_count} in place of {their_count}"),
        is_harmful: our_count > their_count,
    }));
    for (at, our) in ours.iter().enumerate() {
        let earlier = ours[..at].iter().filter(|it| it.kernel == our.kernel).count();
        let namesake = theirs.iter().filter(|it| it.kernel == our.kernel).nth(earlier);
        let only = theirs.first().filter(|_| ours.len() == 1 && theirs.len() == 1);
        all.extend(namesake.or(only).into_iter().flat_map(|their| of_one_kernel(our, their)));
    }
    all
}

fn of_one_kernel(ours: &Launches, theirs: &Launches) -> Vec<Difference> {
    let mut all = Vec::new();
    let mut compare = |of: fn(&Launches) -> String, unit: &str, is_harmful| {
        let [now, before] = [ours, theirs].map(of);
        let words = format!("`{}` has {now} {unit} in place of {before}", ours.kernel);
        all.extend((now != before).then_some(Difference { words, is_harmful }));
    };
    let occupancy = format!("occupancy (limited by {})", ours.limited_by);
    let leaves_more_idle = ours.waves < 1.0 && ours.waves < theirs.waves;
    compare(
        |it| it.local_bytes.to_string(),
        "bytes of local memory",
        ours.local_bytes > theirs.local_bytes,
    );
    compare(
        |it| format!("{:.0}%", 100.0 * it.occupancy),
        &occupancy,
        ours.occupancy < theirs.occupancy,
    );
    compare(|it| it.registers.to_string(), "registers", false);
    compare(|it| it.shared_bytes.to_string(), "bytes of shared memory", false);
    compare(|it| it.threads.to_string(), "threads in a block", false);
    compare(|it| it.blocks.to_string(), "blocks", leaves_more_idle);
    all
}

#[cfg(test)]
#[test]
fn a_spill_and_lost_occupancy_are_causes_and_registers_alone_are_not() {
    let before = Launches {
        kernel: "gemm".into(),
        count: 1,
        blocks: 4096,
        threads: 256,
        registers: 32,
        local_bytes: 0,
        shared_bytes: 0,
        resident_blocks: 8,
        occupancy: 1.0,
        limited_by: "threads".into(),
        waves: 4.0,
    };
    let cause = |now: Launches| harmful_changes([&[now], std::slice::from_ref(&before)]);
    assert_eq!(cause(Launches { registers: 30, ..before.clone() }), None);
    let heavy = Launches {
        registers: 128,
        occupancy: 0.25,
        limited_by: "registers".into(),
        local_bytes: 64,
        ..before.clone()
    };
    assert_eq!(
        cause(heavy).unwrap(),
        "`gemm` has 64 bytes of local memory in place of 0; `gemm` has 25% occupancy (limited by registers) in place of 100%"
    );
    assert_eq!(
        cause(Launches { count: 3, ..before.clone() }).unwrap(),
        "the number of launches is 3 in place of 1"
    );
}
