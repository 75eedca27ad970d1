//! How the reports show what bounds a case, and when they show what it uses.

use super::grid::Cell;
use super::text::Tone;
use crate::results::Record;

/// Rivals whose cores differ by this much did not use the same number of threads.
const NOTABLE_CORES: f64 = 0.3;

/// Of the nearer roof. A case from an older file has only its bandwidth.
pub(super) fn share(record: &Record) -> Option<f64> {
    record.roof.as_ref().map(|roof| roof.share).or(record.limit.map(|limit| limit.share))
}

pub(super) fn share_cell(record: &Record) -> Option<Cell> {
    Some(Cell::plain(format!("{:.0}%", share(record)? * 100.0)))
}

pub(super) fn roof_cell(record: &Record) -> Option<Cell> {
    match record.impossible {
        true => Some(Cell::new("IMPOSSIBLE", Tone::Bad)),
        false => Some(Cell::new(record.roof.as_ref()?.name.clone(), Tone::Faint)),
    }
}

pub(super) fn cores_differ(group: &[&Record]) -> bool {
    let cores = || group.iter().filter_map(|record| record.cores);
    cores().fold(f64::MIN, f64::max) - cores().fold(f64::MAX, f64::min) > NOTABLE_CORES
}

pub(super) fn allocations_differ(group: &[&Record]) -> bool {
    let counts = || group.iter().filter_map(|record| Some(record.allocations?.count));
    counts().min() != counts().max()
}
