//! Where a sparse tensor's entries lie. Time and memory follow the entries, not the shape.

use std::collections::{HashMap, HashSet};

use rand::RngExt;

use crate::base::{Context, Random, Result, ensure, invalid};
use crate::params::{FromValue, Value};

/// Where the entries of a sparse tensor lie.
///
/// Rows are the first sparse dimension, and columns all the others. As a parameter, a pattern is a
/// string such as `"uniform"`, `"banded(8)"`, `"block(16)"` or `"power_law(1.2)"`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Pattern {
    /// Every position is as likely as any other.
    #[default]
    Uniform,
    /// Uniform among the positions at most this far from the diagonal.
    Banded(usize),
    /// Whole square blocks of this size, on a grid. The last one drawn may be cut short.
    Block(usize),
    /// Row `r` gets entries in proportion to `r + 1` to the power of minus this, until it is full.
    PowerLaw(f64),
}

impl FromValue for Pattern {
    fn from_value(value: &Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let pattern = match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
            None if text == "uniform" => Some(Self::Uniform),
            Some(("banded", width)) => width.parse().ok().map(Self::Banded),
            Some(("block", size)) => size.parse().ok().map(Self::Block),
            Some(("power_law", exponent)) => exponent.parse().ok().map(Self::PowerLaw),
            _ => None,
        };
        pattern.ok_or_else(|| {
            invalid!("{value} is not uniform, banded(WIDTH), block(SIZE) or power_law(EXPONENT)")
        })
    }
}

/// The positions that a pattern chooses from: the first sparse size, and the product of the others.
#[derive(Clone, Copy)]
pub(super) struct Area {
    pub(super) rows: u128,
    pub(super) cols: u128,
}

impl Pattern {
    /// How many positions of the area can hold an entry.
    fn capacity(self, Area { rows, cols }: Area) -> u128 {
        match self {
            Self::Banded(width) => band_before(rows, cols, width as u128),
            _ => rows * cols,
        }
    }

    /// Fails unless the area has room for `count` distinct positions.
    pub(super) fn check_room(self, count: usize, area: Area) -> Result<()> {
        let room = self.capacity(area);
        ensure!(
            count as u128 <= room,
            "{count} distinct entries do not fit {room} positions ({self:?})"
        );
        Ok(())
    }

    /// `count` distinct row-major positions, in order. There must be room for them.
    pub(super) fn distinct(
        self,
        count: usize,
        area: Area,
        random: &mut Random,
    ) -> Result<Vec<u128>> {
        let capacity = self.capacity(area);
        match self {
            _ if count == 0 => Ok(Vec::new()),
            Self::Uniform => distinct(count, capacity, random),
            Self::Banded(width) => {
                let ranks = distinct(count, capacity, random)?;
                Ok(ranks.into_iter().map(|rank| band_cell(rank, area, width as u128)).collect())
            }
            Self::Block(size) => blocks(count, area, size as u128, random),
            Self::PowerLaw(exponent) => power_law(count, area, exponent, random),
        }
    }

    /// `count` positions drawn with replacement, in no order.
    pub(super) fn raw(self, count: usize, area: Area, random: &mut Random) -> Result<Vec<u128>> {
        let capacity = self.capacity(area);
        ensure!(count == 0 || capacity > 0, "an empty shape cannot hold {count} entries");
        if self == Self::Uniform {
            return Ok((0..count).map(|_| random.random_range(0..capacity)).collect());
        }
        let pool = self.distinct((count as u128).min(capacity) as usize, area, random)?;
        Ok((0..count).map(|_| pool[random.random_range(0..pool.len())]).collect())
    }
}

/// `count` distinct numbers below `limit`, in order. Every subset is equally likely.
pub(super) fn distinct(count: usize, limit: u128, random: &mut Random) -> Result<Vec<u128>> {
    ensure!(count as u128 <= limit, "{count} distinct entries do not fit {limit} positions");
    let mut chosen = Vec::with_capacity(count);
    if limit <= 8 * count as u128 {
        // At this density, visiting every position is quicker than drawing again after collisions.
        for cell in 0..limit as usize {
            if random.random_range(0..limit as usize - cell) < count - chosen.len() {
                chosen.push(cell as u128);
            }
        }
    }
    while chosen.len() < count {
        let sorted = chosen.len();
        chosen.extend((sorted..count).map(|_| random.random_range(0..limit)));
        chosen[sorted..].sort_unstable();
        // Two sorted runs, which the stable sort merges in one pass.
        chosen.sort();
        chosen.dedup();
    }
    Ok(chosen)
}

/// How many positions of the band lie in the rows before `row`.
fn band_before(row: u128, cols: u128, width: u128) -> u128 {
    // The sum of `min(i, cols)` over `i < end`.
    let ramp = |end: u128| {
        end.min(cols) * end.min(cols).saturating_sub(1) / 2 + end.saturating_sub(cols) * cols
    };
    ramp(row + width + 1) - ramp(width + 1) - ramp(row.saturating_sub(width))
}

/// The position of the band's element number `rank`.
fn band_cell(rank: u128, Area { rows, cols }: Area, width: u128) -> u128 {
    let (mut row, mut end) = (0, rows);
    while end - row > 1 {
        let middle = row.midpoint(end);
        if band_before(middle, cols, width) <= rank { row = middle } else { end = middle }
    }
    row * cols + row.saturating_sub(width) + (rank - band_before(row, cols, width))
}

fn blocks(count: usize, area: Area, size: u128, random: &mut Random) -> Result<Vec<u128>> {
    let Area { rows, cols } = area;
    ensure!(size > 0, "a block's size must be above 0");
    let (mut taken, mut cells) = (HashSet::new(), Vec::with_capacity(count));
    while cells.len() < count {
        let [top, left] = [rows, cols].map(|it| size * random.random_range(0..it.div_ceil(size)));
        if taken.insert((top, left)) {
            let in_row = |row| (left..cols.min(left + size)).map(move |col| row * cols + col);
            cells.extend((top..rows.min(top + size)).flat_map(in_row).take(count - cells.len()));
        }
    }
    cells.sort_unstable();
    Ok(cells)
}

fn power_law(count: usize, area: Area, exponent: f64, random: &mut Random) -> Result<Vec<u128>> {
    let Area { rows, cols } = area;
    let zipf = rand_distr::Zipf::new(rows as f64, exponent).context("power_law")?;
    let mut lengths = HashMap::<u128, usize>::new();
    let mut first_open = 0;
    for _ in 0..count {
        let is_full = |row| lengths.get(&row).is_some_and(|&length| length as u128 == cols);
        let mut row = (random.sample(zipf) as u128).clamp(1, rows) - 1;
        if is_full(row) {
            while is_full(first_open) {
                first_open += 1;
            }
            row = first_open;
        }
        *lengths.entry(row).or_default() += 1;
    }
    let mut cells = Vec::with_capacity(count);
    let mut rows = Vec::from_iter(lengths.keys().copied());
    rows.sort_unstable();
    for row in rows {
        cells.extend(distinct(lengths[&row], cols, random)?.iter().map(|col| row * cols + col));
    }
    Ok(cells)
}
