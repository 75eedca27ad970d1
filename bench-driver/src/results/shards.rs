//! Which shards of a sweep a merge lacks.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The shards of one bench target. Those in neither list are missing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shards {
    target: String,
    count: u64,
    finished: BTreeSet<u64>,
    interrupted: BTreeSet<u64>,
}

impl Shards {
    pub(super) fn one(target: &str, [shard, count]: [u64; 2], is_interrupted: bool) -> Self {
        let mut one = Self { target: target.to_owned(), count, ..Self::default() };
        if is_interrupted { &mut one.interrupted } else { &mut one.finished }.insert(shard);
        one
    }

    /// The sweeps that these parts leave incomplete.
    pub(super) fn incomplete(parts: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut sweeps = IndexMap::<_, Self>::new();
        for part in parts {
            let all = sweeps.entry((part.target.clone(), part.count)).or_insert(part.clone());
            all.finished.extend(part.finished);
            all.interrupted.extend(part.interrupted);
            all.interrupted = &all.interrupted - &all.finished;
        }
        sweeps.into_values().filter(|it| it.gaps().next().is_some()).collect()
    }

    pub(super) fn is_interrupted(&self) -> bool {
        !self.interrupted.is_empty()
    }

    pub(super) fn gaps(&self) -> impl Iterator<Item = String> {
        let Self { target, count, finished, interrupted } = self;
        let name = |shard: u64| format!("{shard}/{count}");
        let seen = finished.union(interrupted).filter(|it| (1..=*count).contains(it)).count();
        let missing = (1..=*count).filter(|it| !finished.contains(it) && !interrupted.contains(it));
        let lists = [
            ("missing", some_of(missing.map(name), count - seen as u64)),
            (
                "interrupted",
                some_of(interrupted.iter().copied().map(name), interrupted.len() as u64),
            ),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        lists.map(move |(what, list)| format!("{what} shards of {target}: {list}"))
    }
}

pub(super) fn some_of(items: impl Iterator<Item = impl ToString>, count: u64) -> String {
    let shown: Vec<_> = items.take(20).map(|item| item.to_string()).collect();
    match count - shown.len() as u64 {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
