//! Drawing one uniform or signed value that an element type can hold.

use opbench_kernels::{DType, Element, Scalar};
use rand::RngExt;

use crate::base::{Random, Result, Seed, ensure, invalid};
use crate::tensor::array::{overflows, with_dtype};

/// About how many elements of a thinned array are not zero.
const THINNED_TO: usize = 1024;

/// Gives the value at a row-major position.
pub(super) type Draw<'a> = Box<dyn Fn(usize, &mut Random) -> Scalar + Sync + 'a>;

pub(super) fn stored(dtype: DType, value: Scalar) -> Scalar {
    with_dtype!(dtype, T => T::from_scalar(value).to_scalar())
}

pub(super) fn holds(dtype: DType, value: i128) -> bool {
    stored(dtype, Scalar::Int(value)) == Scalar::Int(value)
}

pub(super) fn integers<'a>(dtype: DType, low: i128, high: i128) -> Result<Draw<'a>> {
    ensure!(low <= high, "the range of values {low}..={high} is empty");
    let fits = holds(dtype, low) && holds(dtype, high);
    ensure!(fits, "{dtype} cannot hold the values {low}..={high}");
    let span = (high - low) as u64;
    Ok(Box::new(move |_, random| Scalar::Int(low + i128::from(random.random_range(0..=span)))))
}

pub(super) fn reals<'a>(dtype: DType, low: f64, high: f64, inclusive: bool) -> Result<Draw<'a>> {
    ensure!(low < high || (inclusive && low == high), "the range of values {low}..{high} is empty");
    let fits = |end: f64| end.is_finite() && !overflows(dtype, Scalar::Real(end));
    ensure!(fits(low) && fits(high), "{dtype} cannot hold the values {low}..{high}");
    let rounded = move |value| stored(dtype, Scalar::Real(value)).to_complex().re;
    let is_inside = move |it: &f64| low <= *it && (*it < high || (inclusive && *it == high));
    // Rounding to a narrow type can leave the range. This stands in for such a value.
    let candidates = [low, low.midpoint(high)].map(rounded);
    let inside = candidates.into_iter().find(|value| low == high || is_inside(value));
    let inside = inside.ok_or_else(|| invalid!("{dtype} has no value in {low}..{high}"))?;
    Ok(Box::new(move |_, random| {
        let share: f64 = random.random();
        let value = rounded(low * (1.0 - share) + high * share);
        Scalar::Real(if is_inside(&value) { value } else { inside })
    }))
}

/// The first element is negative, the second zero and the last large, so that even a short array has
/// what a check needs, and a loop that stops early shows.
pub(super) fn signed<'a>(dtype: DType, len: usize, thinned: bool) -> Draw<'a> {
    let scale = match dtype {
        DType::Bool => 1.0,
        _ if dtype.epsilon().is_some() => 1.0,
        _ => 126.0,
    };
    let gap = if thinned { len.div_ceil(THINNED_TO).max(1) as u64 } else { 1 };
    Box::new(move |at, random| {
        let (drawn, is_zero) = (random.random_range(-1.0..1.0_f64), random.random_ratio(1, 8));
        // Which elements survive thinning depends on position alone, so that products of inputs survive too.
        let is_kept =
            gap == 1 || at < 64 || at + 64 >= len || Seed(0).with(at as u64).0.is_multiple_of(gap);
        let value = match at {
            0 => -0.5 - drawn.abs() / 2.0,
            _ if at + 1 == len => 0.5 + drawn.abs() / 2.0,
            _ if at == 1 || is_zero || !is_kept => 0.0,
            _ => drawn,
        };
        Scalar::Real(scale * if dtype.is_signed() { value } else { value.abs() })
    })
}
