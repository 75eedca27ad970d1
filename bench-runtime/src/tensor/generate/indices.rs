//! Indices that are valid only together. Each row along the last dimension is drawn by itself.

use std::fmt;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::pattern::distinct;
use super::rows::Rows;
use crate::base::{Random, Result, ensure};

#[derive(Clone, Copy)]
pub(super) enum Indices {
    Permutation,
    Distinct { below: u64 },
    Sorted { below: u64 },
    Offsets { total: u64 },
    Lengths { total: u64 },
}

impl Indices {
    /// Whether they divide something into segments, which a probe may make empty or long.
    pub(super) fn has_segments(self) -> bool {
        !matches!(self, Self::Permutation | Self::Distinct { .. })
    }

    pub(super) fn row(
        self,
        len: usize,
        rows: Option<Rows>,
        random: &mut Random,
    ) -> Result<Vec<u128>> {
        let mut shuffled = |below: u128| {
            ensure!(len as u128 <= below, "there are no {len} distinct numbers below {below}");
            let mut all = distinct(len, below, random)?;
            all.shuffle(random);
            Ok(all)
        };
        match self {
            Self::Permutation => shuffled(len as u128),
            Self::Distinct { below } => shuffled(below.into()),
            Self::Sorted { below } => {
                ensure!(below > 0, "there is no number below 0");
                let mut draw = |_| u128::from(used(random.random_range(0..below), below, rows));
                let mut all = Vec::from_iter((0..len).map(&mut draw));
                all.sort_unstable();
                Ok(all)
            }
            Self::Offsets { total } => offsets(len - 1, total, rows, random),
            Self::Lengths { total } => {
                Ok(offsets(len, total, rows, random)?.windows(2).map(|it| it[1] - it[0]).collect())
            }
        }
    }
}

/// The segment, of `count`, that takes the place of this one.
fn used(segment: u64, count: u64, rows: Option<Rows>) -> u64 {
    match rows {
        None => segment,
        Some(Rows::Crowded) => count - 1,
        Some(Rows::Hollow) => (1 + segment / 3 * 3).min(count.saturating_sub(2)),
    }
}

/// In the timed data no segment is empty, if the total allows that.
fn offsets(
    segments: usize,
    total: u64,
    rows: Option<Rows>,
    random: &mut Random,
) -> Result<Vec<u128>> {
    let total = u128::from(total);
    if segments == 0 {
        ensure!(total == 0, "offsets from 0 to {total} need at least two elements");
        return Ok(vec![0]);
    }
    let cuts = if total >= segments as u128 {
        Vec::from_iter(distinct(segments - 1, total - 1, random)?.into_iter().map(|it| it + 1))
    } else {
        // Among all places, some are the cuts and the others the items.
        let places = distinct(segments - 1, total + segments as u128 - 1, random)?;
        places.into_iter().zip(0..).map(|(place, earlier)| place - earlier).collect()
    };
    let mut all = vec![0; segments + 1];
    for (segment, end) in cuts.into_iter().chain([total]).enumerate() {
        all[1 + used(segment as u64, segments as u64, rows) as usize] = end;
    }
    (1..=segments).for_each(|at| all[at] = all[at].max(all[at - 1]));
    Ok(all)
}

impl fmt::Display for Indices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Permutation => f.write_str("permutation()"),
            Self::Distinct { below } => write!(f, "distinct({below})"),
            Self::Sorted { below } => write!(f, "sorted({below})"),
            Self::Offsets { total } => write!(f, "offsets({total})"),
            Self::Lengths { total } => write!(f, "lengths({total})"),
        }
    }
}

#[cfg(test)]
#[test]
fn every_row_is_valid_also_in_a_probe() {
    let random = &mut crate::base::Seed(1).random();
    for (len, size) in (2..12).flat_map(|len| (1..30).map(move |size| (len, size))) {
        for rows in [None, Some(Rows::Hollow), Some(Rows::Crowded)] {
            let mut row = |indices: Indices| indices.row(len, rows, random);
            let offsets = row(Indices::Offsets { total: size }).unwrap();
            assert!(offsets.is_sorted() && [offsets[0], offsets[len - 1]] == [0, size.into()]);
            let lengths = row(Indices::Lengths { total: size }).unwrap();
            assert_eq!((lengths.len(), lengths.iter().sum::<u128>()), (len, size.into()));
            assert_eq!(lengths.contains(&0), rows.is_some() || size < len as u64);
            let sorted = row(Indices::Sorted { below: size }).unwrap();
            assert!(sorted.is_sorted() && sorted[len - 1] < size.into());
            let permutation = row(Indices::Permutation).unwrap();
            assert!((0..len as u128).all(|it| permutation.contains(&it)));
            let distinct = row(Indices::Distinct { below: size })
                .map(|it| crate::base::unique(it.into_iter()));
            assert_eq!(distinct.ok().map(|it| it.len()), (len as u64 <= size).then_some(len));
        }
    }
}
