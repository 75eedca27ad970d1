//! Unusual values that probes make from the timed ones, by scaling them or by changing some.

use opbench_kernels::{DType, Scalar};

use super::description::Description;
use crate::base::{Seed, sort_by};
use crate::tensor::{Array, Freedom, ends_of, has_short_range, is_narrow};

/// From this magnitude on, a value of a function's is taken for a mask.
const MASKING: f64 = 1e4;
const BLOCK: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Alteration {
    /// Times two to this power. It is even, so that roots are exact too.
    Scaled(i32),
    /// As that, and negated.
    Sunk(i32),
    /// Scaled to below the least normal float.
    Subnormal,
    /// A function's floats, scaled up to some hundreds.
    Stretched,
    /// A function's floats that hold a mask, moved far below zero.
    Lowered,
    /// One value lies above all others, or below them.
    Peak(Spot),
    Dip(Spot),
    /// Integers are all at one end of their range.
    Top,
    Bottom,
    /// Integers take three values, so that threads which index by them collide.
    Contended,
    Run(f64, Place),
    /// A NaN whose payload is its last bit alone. Cutting digits off turns it into an infinity.
    FaintNan(Spot),
    /// Ones, with random signs if it `has_signs`. Along a dimension longer than `most`, about that many are kept.
    Ones {
        has_signs: bool,
        most: usize,
    },
}

/// One element of a tensor.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spot {
    At(usize),
    /// With 0 for the last.
    FromEnd(usize),
    /// So many elements before the end of the last whole block of this size.
    BeforeTail(usize, usize),
    /// So many elements before the second half.
    BeforeMiddle(usize),
    Drawn(u64),
}

/// Some elements of a tensor. A row is along the last dimension.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    One(Spot),
    /// A few at the start of each row, and one at its end.
    Ends,
    /// Most of each row, from its start.
    Head,
    /// Every other block of each row, and its last quarter.
    Blocks,
    /// All of every other row.
    Rows,
}

impl Spot {
    fn among(self, len: usize, seed: Seed) -> usize {
        let at = match self {
            Self::At(at) => at,
            Self::FromEnd(before) => len.saturating_sub(1 + before),
            Self::BeforeTail(block, before) => (len - len % block).saturating_sub(before),
            Self::BeforeMiddle(before) => (len / 2).saturating_sub(before),
            Self::Drawn(draw) => (seed.with(draw).fraction() * len as f64) as usize,
        };
        at.min(len.saturating_sub(1))
    }
}

impl Place {
    fn holds(self, at: usize, len: usize, cols: usize, seed: Seed) -> bool {
        let col = at % cols;
        match self {
            Self::One(spot) => at == spot.among(len, seed),
            Self::Ends => col < 3.min(cols / 2) || (cols > 2 && col + 1 == cols),
            Self::Rows => (at / cols).is_multiple_of(2),
            Self::Head => col < cols - cols.div_ceil(8),
            Self::Blocks => col / BLOCK.min(cols.div_ceil(4)) % 2 == 1 || 4 * col >= 3 * cols,
        }
    }
}

impl Alteration {
    /// Whether an input of this kind may be given such values.
    pub(crate) fn applies_to(self, description: &Description, dtype: DType) -> bool {
        let (freedom, is_float) = (description.freedom(dtype), dtype.epsilon().is_some());
        let is_free_float = is_float && freedom == Freedom::Any;
        let is_ordered = is_float && description.is_from_fn();
        match self {
            // Only the first step down leaves `f16` any digits.
            Self::Scaled(power) if power < 0 && (power >= -10 || !has_short_range(dtype)) => {
                is_float && (freedom.holds(0.0) || (is_ordered && power >= -10))
            }
            Self::Scaled(..) | Self::Sunk(..) => is_free_float && !has_short_range(dtype),
            Self::Subnormal => is_float && freedom.holds(0.0) && !has_short_range(dtype),
            Self::Stretched | Self::Lowered => is_ordered,
            Self::Peak(_) | Self::Dip(_) => freedom != Freedom::Fixed,
            Self::Top | Self::Bottom | Self::Contended => !is_float && freedom != Freedom::Fixed,
            Self::Run(0.0, _) => freedom.holds(0.0),
            // The 8-bit floats saturate, so no conversion gives them an infinity.
            Self::Run(value, _) if value.is_nan() => is_free_float,
            Self::Run(..) | Self::FaintNan(_) => is_free_float && dtype.size() > 1,
            Self::Ones { .. } => {
                freedom == Freedom::Any || (is_float && (freedom.holds(1.0) || freedom.holds(-1.0)))
            }
        }
    }

    pub(super) fn apply(self, values: &mut Array, description: &Description, seed: Seed) {
        let (dtype, len) = (values.dtype, values.len());
        if !self.applies_to(description, dtype) || (description.is_from_fn() && are_indices(values))
        {
            return;
        }
        let freedom = description.freedom(dtype);
        let most = if description.is_from_fn() { MASKING } else { f64::INFINITY };
        let [low, high] = match freedom {
            Freedom::Within(low, high) => [low, high].map(Scalar::Real),
            _ => ends_of(dtype),
        };
        match self {
            Self::Scaled(power) => scale(values, 2_f64.powi(power), most),
            Self::Sunk(power) => scale(values, -2_f64.powi(power), most),
            Self::Subnormal => {
                let is_double = dtype.epsilon().is_some_and(|it| it < 1e-10);
                let least = if is_double { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
                let sizes = (0..len).map(|at| values.get(at).to_complex().norm());
                scale(values, least / 2.0 / sizes.fold(1.0, f64::max), most)
            }
            Self::Stretched => scale(values, stretch(values), most),
            // Zeros may be a part of the structure, as in a mask that is added.
            Self::Lowered if !values.all(|it| it > -MASKING) && values.all(|it| it != 0.0) => {
                let depth = if is_narrow(dtype) { 128.0 } else { 2.0 * MASKING };
                map(values, |_, value| {
                    if value.abs() < MASKING {
                        value - depth
                    } else {
                        value - depth * f64::from(value < 0.0)
                    }
                });
            }
            Self::Lowered => {}
            Self::Peak(spot) | Self::Dip(spot) => {
                stand_out(values, spot.among(len, seed), self == Self::Peak(spot), freedom, seed)
            }
            Self::Top => (0..len).for_each(|at| values.set(at, high)),
            Self::Bottom => (0..len).for_each(|at| values.set(at, low)),
            Self::Contended => {
                let (low, high) =
                    if let Freedom::Within(low, high) = freedom { (low, high) } else { (1.0, 3.0) };
                map(values, |at, _| (low + (at % 3) as f64).min(high));
            }
            Self::Run(special, place) => {
                let cols = values.shape.last().map_or(1, |&cols| cols.max(1));
                map(
                    values,
                    |at, value| if place.holds(at, len, cols, seed) { special } else { value },
                );
            }
            Self::FaintNan(spot) if len > 0 => {
                let at = spot.among(len, seed);
                values.set(at, Scalar::Real(f64::INFINITY));
                // The lowest byte comes first.
                values.bytes[at * dtype.size()] |= 1;
            }
            Self::FaintNan(_) => {}
            Self::Ones { has_signs, most } => ones(values, freedom, has_signs, most, seed),
        }
    }
}

/// Replaces each finite real part. Padding holds NaN, and a mask holds infinities.
fn map(values: &mut Array, new: impl Fn(usize, f64) -> f64) {
    let mut chunk = [0.0; 512];
    for start in (0..values.len()).step_by(chunk.len()) {
        values.read_reals(start, &mut chunk);
        for (at, &old) in (start..values.len()).zip(&chunk).filter(|(_, old)| old.is_finite()) {
            let new = new(at, old);
            if new != old || values.dtype.is_complex() {
                values.set(at, Scalar::Real(new));
            }
        }
    }
}

/// Values from `most` on stay, and the others stay below it. So their order stays too.
fn scale(values: &mut Array, factor: f64, most: f64) {
    for at in 0..values.len() {
        let value = values.get(at).to_complex();
        if value.re.abs() < most {
            let mut scaled = value * factor;
            scaled.re = scaled.re.clamp(-most / 2.0, most / 2.0);
            values.set(at, Scalar::Complex(scaled));
        }
    }
}

fn are_indices(values: &Array) -> bool {
    values.all(|value| value.fract() == 0.0 || !value.is_finite())
}

/// The power of two that takes the median magnitude far enough to overflow an exponential.
fn stretch(values: &Array) -> f64 {
    let some = (0..values.len()).step_by((values.len() / 4096) | 1);
    let sizes = some.map(|at| values.get(at).to_complex().re.abs());
    let mut sizes = Vec::from_iter(sizes.filter(|&size| size > 0.0 && size < MASKING));
    sort_by(&mut sizes, f64::total_cmp);
    let goal = if has_short_range(values.dtype) { 32.0 } else { 256.0 };
    sizes.get(sizes.len() / 2).map_or(1.0, |median| (goal / median).log2().ceil().exp2().max(1.0))
}

fn stand_out(values: &mut Array, spot: usize, is_peak: bool, freedom: Freedom, seed: Seed) {
    let is_float = values.dtype.epsilon().is_some();
    let (low, high) = match freedom {
        Freedom::Within(low, high) => (low, high),
        _ if values.dtype == DType::Bool => (0.0, 1.0),
        _ if !is_float => (0.0, 127.0),
        // The peaks of two inputs differ, so that they do not cancel.
        _ if is_peak => {
            let peak = 2.0 + 6.0 * seed.fraction();
            return map(values, |at, value| if at == spot { peak } else { value / 4.0 });
        }
        // Against equal values, one element decides even which row is the nearest to another.
        _ => return map(values, |at, _| if at == spot { 0.0 } else { 2.0 }),
    };
    let at_share = |share: f64| {
        let value = low * (1.0 - share) + high * share;
        if is_float { value } else { value.round() }
    };
    // The others are in the middle, so that the one has the largest magnitude too.
    let (own, least) = if is_peak { (0.99, 0.35) } else { (0.01, 0.5) };
    map(values, |at, _| {
        at_share(if at == spot { own } else { least + 0.15 * seed.with(at as u64).fraction() })
    });
}

fn ones(values: &mut Array, freedom: Freedom, has_signs: bool, most: usize, seed: Seed) {
    let can_be_negative = freedom.holds(-1.0) && values.dtype.is_signed();
    let shape = values.shape.clone();
    let is_thinned = freedom.holds(0.0) && shape.iter().any(|&size| size > most);
    map(values, |at, _| {
        let mut rest = at;
        let mut is_kept_along = |&size: &usize| {
            let index = rest % size;
            rest /= size;
            is_kept(index, size, most)
        };
        if is_thinned && !shape.iter().rev().all(&mut is_kept_along) {
            return 0.0;
        }
        let is_drawn = has_signs && seed.with(at as u64).fraction() < 0.5;
        if can_be_negative && (is_drawn || (has_signs && !freedom.holds(1.0))) { -1.0 } else { 1.0 }
    });
}

/// The ends, the edges of blocks and a sample. It depends on the size alone, so that the terms of a product meet.
fn is_kept(index: usize, size: usize, most: usize) -> bool {
    let block = (size / (most / 16).max(1)).next_power_of_two();
    size <= most
        || index < most / 16
        || index + most / 4 >= size
        || (index + 1) % block < 2
        || Seed(size as u64).with(index as u64).fraction() * (size as f64) < most as f64 * 0.4
}

#[cfg(test)]
#[test]
fn runs_leave_a_part_of_each_row_and_thinning_leaves_few() {
    for (place, cols) in [Place::Ends, Place::Head, Place::Blocks]
        .into_iter()
        .flat_map(|it| (1..300).map(move |cols| (it, cols)))
    {
        let count = (cols..2 * cols).filter(|&at| place.holds(at, 2 * cols, cols, Seed(0))).count();
        assert!(count < cols && (count > 0 || cols == 1), "{cols}");
    }
    for size in [193, 1000, 4099, 1 << 16] {
        let kept = (0..size).filter(|&index| is_kept(index, size, 192)).count();
        assert!((100..=192).contains(&kept) && is_kept(size - 1, size, 192), "{size}: {kept}");
    }
}
