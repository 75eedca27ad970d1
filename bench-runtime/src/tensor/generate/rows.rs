//! The unusual rows on which probes try a sparse kernel. The number of entries stays, as outputs may depend on it.

use super::pattern::{Area, distinct};
use crate::base::{Random, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rows {
    /// Most rows are empty, singly and in runs. So are the first and the last, if the others have room.
    Hollow,
    /// The last rows are full, and so as long as a row can be. All before them are empty.
    Crowded,
}

impl Rows {
    /// `count` distinct row-major positions, in order. There must be room for them.
    pub(super) fn distinct(
        self,
        count: usize,
        area: Area,
        random: &mut Random,
    ) -> Result<Vec<u128>> {
        let Area { rows, cols } = area;
        if self == Self::Crowded || count == 0 {
            return Ok((rows * cols - count as u128..rows * cols).collect());
        }
        let used = (rows / 3).min(count as u128).max((count as u128).div_ceil(cols));
        let margin = u128::from(used + 2 <= rows);
        let picked = distinct(used as usize, rows - 2 * margin, random)?;
        let place = |cell: u128| (margin + picked[(cell / cols) as usize]) * cols + cell % cols;
        Ok(distinct(count, used * cols, random)?.into_iter().map(place).collect())
    }
}

#[cfg(test)]
#[test]
fn the_entries_are_as_many_and_the_rows_are_unusual() {
    let lengths = |rows: Rows, count| {
        let area = Area { rows: 30, cols: 8 };
        let cells = rows.distinct(count, area, &mut crate::base::Seed(1).random()).unwrap();
        assert!(cells.len() == count && cells.is_sorted_by(|a, b| a < b));
        Vec::from_iter((0..30).map(|row| cells.iter().filter(|&cell| cell / 8 == row).count()))
    };
    let hollow = lengths(Rows::Hollow, 60);
    assert!(hollow[0] + hollow[29] == 0 && hollow.iter().filter(|&&it| it == 0).count() >= 20);
    assert_eq!(lengths(Rows::Crowded, 20)[26..], [0, 4, 8, 8]);
    assert_eq!(lengths(Rows::Hollow, 240), [8; 30]);
}
