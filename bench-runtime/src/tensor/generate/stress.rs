//! The unusual values on which probes try a kernel.

use opbench_kernels::{DType, Scalar};
use rand::RngExt;

use super::draw::{Draw, integers, reals, stored};
use crate::tensor::array::ends_of;

/// Which values an input may be given in place of the timed ones.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Freedom {
    /// It declares no `values`.
    Any,
    /// From the first to the second. For floats, the second is left out.
    Within(f64, f64),
    /// Its values may have a structure that other values would break.
    Fixed,
}

impl Freedom {
    /// Whether an input may have this value. The top of a range may be left out of it.
    pub(crate) fn holds(self, value: f64) -> bool {
        match self {
            Self::Any => true,
            Self::Within(low, high) => (low..high).contains(&value),
            Self::Fixed => false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stress {
    /// Both signs, and large enough to overflow an exponential.
    Large,
    /// Far from zero, with a small spread.
    Offset,
    NegativeOffset,
    Negative,
    Zero,
    /// A few values, each many times.
    Ties,
    /// The ends of an integer type, of `f16`, or of a declared range.
    Extremes,
    /// The two [`Self::outermost`] values of a float type, negated.
    Lowest,
    Highest,
}

impl Stress {
    /// The highest value of a float type, and one a little lower.
    pub(crate) fn outermost(dtype: DType) -> [f64; 2] {
        let highest = ends_of(dtype)[1].to_complex().re;
        [highest, highest / 16.0]
    }

    pub(crate) fn applies_to(self, dtype: DType, freedom: Freedom) -> bool {
        self.draw(dtype, freedom).is_some()
    }

    /// `None` if the type or the declared values allow nothing of this kind.
    pub(super) fn draw<'a>(self, dtype: DType, freedom: Freedom) -> Option<Draw<'a>> {
        match freedom {
            Freedom::Fixed => None,
            Freedom::Within(low, high) => self.within(dtype, low, high),
            Freedom::Any if self == Self::Zero => one_of(vec![0.0]),
            Freedom::Any if dtype == DType::Bool => None,
            Freedom::Any if dtype.epsilon().is_some() => self.any_float(dtype),
            Freedom::Any => self.any_integer(dtype),
        }
    }

    fn any_float<'a>(self, dtype: DType) -> Option<Draw<'a>> {
        // An offset must leave the values some digits in which to differ.
        let (large, offset) = match dtype {
            DType::F8E4M3 | DType::F8E5M2 => (100.0, 2.0),
            DType::F16 => (100.0, 64.0),
            DType::Bf16 => (1000.0, 16.0),
            DType::F32 | DType::C64 => (1000.0, 1000.0),
            _ => (1000.0, 1e8),
        };
        let between = |low, high| reals(dtype, low, high, false).ok();
        match self {
            Self::Large => between(-large, large),
            Self::Offset => between(offset, offset + 1.0),
            Self::NegativeOffset if dtype.size() <= 2 => between(-128.0, -120.0),
            Self::NegativeOffset => between(-1001.0, -1000.0),
            Self::Negative => between(-1.0, -1.0 / 64.0),
            Self::Ties => one_of(vec![-2.5, -1.0, 0.5, 2.5]),
            // Kernels on `f16` can work in `f32`. In the other types even a sum of squares would overflow.
            Self::Extremes if dtype == DType::F16 => one_of(vec![-60000.0, 1.0, 60000.0]),
            Self::Lowest => one_of(Self::outermost(dtype).map(|value| -value).into()),
            Self::Highest => one_of(Self::outermost(dtype).into()),
            Self::Extremes | Self::Zero => None,
        }
    }

    fn any_integer<'a>(self, dtype: DType) -> Option<Draw<'a>> {
        let ends @ [Scalar::Int(lowest), Scalar::Int(highest)] = ends_of(dtype) else {
            return None;
        };
        match self {
            Self::Negative => integers(dtype, -126, -1).ok(),
            Self::Ties => integers(dtype, 1, 3).ok(),
            Self::Extremes => {
                let any = integers(dtype, lowest, highest).ok()?;
                Some(Box::new(move |at, random| {
                    let pick = if at < 2 { 1 - at } else { random.random_range(0..4) };
                    ends.get(pick).copied().unwrap_or_else(|| any(at, random))
                }))
            }
            _ => None,
        }
    }

    fn within<'a>(self, dtype: DType, low: f64, high: f64) -> Option<Draw<'a>> {
        let is_float = dtype.epsilon().is_some();
        let inside = |values: &[f64]| {
            let held = values.iter().map(|&it| stored(dtype, Scalar::Real(it)).to_complex().re);
            one_of(
                held.filter(|&it| low <= it && (it < high || (it == high && !is_float))).collect(),
            )
        };
        let at = |share: f64| low * (1.0 - share) + high * share;
        match self {
            Self::Negative if is_float => reals(dtype, low, high.min(0.0), false).ok(),
            Self::Negative => integers(dtype, low as i128, high.min(-1.0) as i128).ok(),
            Self::Zero => inside(&[0.0]),
            Self::Ties => inside(&[at(0.25), at(0.5), at(0.75)]),
            // A closed range's top is the second, and an open one has only the third.
            Self::Extremes if is_float => inside(&[low, high.next_down(), at(0.99)]),
            Self::Extremes => inside(&[low, high]),
            _ => None,
        }
    }
}

/// Draws among a few values. Each comes once at the start, so that a short array has them all.
fn one_of<'a>(values: Vec<f64>) -> Option<Draw<'a>> {
    let count = Some(values.len()).filter(|&count| count > 0)?;
    Some(Box::new(move |at, random| {
        Scalar::Real(values[if at < count { at } else { random.random_range(0..count) }])
    }))
}
