//! Distributions of values, and filling arrays from them.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use opbench_kernels::{Complex64, DType, Element, Scalar};
use rand::{Rng, RngExt};
use rand_distr::{Normal, Zipf};
use rayon::prelude::*;

use super::draw::{Draw, holds, integers, reals, signed, stored};
use super::indices::Indices;
use super::rows::Rows;
use super::stress::{Freedom, Stress};
use crate::base::{Context, Result, Seed, ensure};
use crate::tensor::array::{Array, overflows, with_dtype};

/// Each block has a stream of its own, so the bytes do not depend on the number of threads.
const BLOCK: usize = 4096;

/// The distribution of a tensor's values.
///
/// The default is uniform: floats in [0, 1), integers in 1..=126. A range converts to a uniform
/// distribution. The two parts of a complex value are drawn apart.
#[derive(Clone, Default)]
pub struct Values(Option<ValuesKind>);

#[derive(Clone)]
enum ValuesKind {
    Uniform { low: Scalar, high: Scalar, inclusive: bool },
    Normal { mean: f64, std: f64 },
    Constant(Scalar),
    Zipf { count: u64, exponent: f64 },
    Function(String, Arc<dyn Fn(usize, f64) -> f64 + Send + Sync>),
    Indices(Indices),
}

/// Which data an input holds if it does not declare its values. Checks go through all of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    /// What is timed.
    Plain,
    /// Both signs, and zeros.
    Signed,
    /// Signed and mostly zero, so that a single term stands out from a long sum.
    Thinned,
    /// This one also applies to declared values, as far as they allow.
    Stressed(Stress),
    /// The timed values, which a sparse tensor holds at other positions. Indices get other segments.
    Rearranged(Rows),
}

impl Values {
    /// A normal distribution. Integers are rounded to nearest.
    pub fn normal(mean: f64, std: f64) -> Self {
        Self(Some(ValuesKind::Normal { mean, std }))
    }

    /// One value throughout.
    pub fn constant(value: impl Element) -> Self {
        Self::constant_scalar(value.to_scalar())
    }

    /// The whole numbers in `0..count`, with `k` as likely as `(k + 1)` to the power `-exponent`.
    pub fn zipf(count: u64, exponent: f64) -> Self {
        Self(Some(ValuesKind::Zipf { count, exponent }))
    }

    /// Values from `value(position, random)`: an element's row-major position, and a seeded number in
    /// [0, 1). The name stands for the function in results and between rivals.
    pub fn from_fn(name: &str, value: impl Fn(usize, f64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Some(ValuesKind::Function(name.to_owned(), Arc::new(value))))
    }

    /// Each row holds the numbers from 0 to below its length, in a random order.
    pub fn permutation() -> Self {
        Self(Some(ValuesKind::Indices(Indices::Permutation)))
    }

    /// Each row holds different numbers in `0..below`, in a random order.
    pub fn distinct(below: u64) -> Self {
        Self(Some(ValuesKind::Indices(Indices::Distinct { below })))
    }

    /// Each row holds numbers in `0..below` that never fall, such as the ids of segments.
    pub fn sorted(below: u64) -> Self {
        Self(Some(ValuesKind::Indices(Indices::Sorted { below })))
    }

    /// Each row starts at 0, never falls, and ends at `total`: the bounds of segments of random lengths.
    pub fn offsets(total: u64) -> Self {
        Self(Some(ValuesKind::Indices(Indices::Offsets { total })))
    }

    /// Each row holds random lengths whose sum is `total`.
    pub fn lengths(total: u64) -> Self {
        Self(Some(ValuesKind::Indices(Indices::Lengths { total })))
    }

    pub(crate) fn has_segments(&self) -> bool {
        matches!(self.0, Some(ValuesKind::Indices(it)) if it.has_segments())
    }

    pub(crate) fn constant_scalar(value: Scalar) -> Self {
        Self(Some(ValuesKind::Constant(value)))
    }

    pub(crate) fn uniform(low: Scalar, high: Scalar, inclusive: bool) -> Self {
        Self(Some(ValuesKind::Uniform { low, high, inclusive }))
    }

    pub(crate) fn is_declared(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn is_from_fn(&self) -> bool {
        matches!(self.0, Some(ValuesKind::Function(..)))
    }

    pub(crate) fn freedom(&self, dtype: DType) -> Freedom {
        let (low, high, inclusive) = match self.0 {
            None => return Freedom::Any,
            Some(ValuesKind::Constant(_) | ValuesKind::Function(..) | ValuesKind::Indices(_)) => {
                return Freedom::Fixed;
            }
            Some(ValuesKind::Normal { mean, std }) => (mean - 4.0 * std, mean + 4.0 * std, true),
            // These are whole numbers in any type, and other floats might not be.
            Some(ValuesKind::Zipf { .. }) if dtype.epsilon().is_some() => return Freedom::Fixed,
            Some(ValuesKind::Zipf { count, .. }) => (0.0, count as f64, false),
            Some(ValuesKind::Uniform { low, high, inclusive }) => {
                (low.to_complex().re, high.to_complex().re, inclusive)
            }
        };
        if dtype.epsilon().is_some() {
            return Freedom::Within(low, if inclusive { high.next_up() } else { high });
        }
        let high = if inclusive { high.floor() } else { high.ceil() - 1.0 };
        let is_exact = low.abs().max(high.abs()) < 2_f64.powi(53);
        if is_exact { Freedom::Within(low.ceil(), high) } else { Freedom::Fixed }
    }

    /// Overwrites `out`, on all threads. The result depends on the seed alone.
    pub fn fill<T: Element>(&self, seed: u64, out: &mut [T]) -> Result<()> {
        let filler = Filler::new(self, Flavor::Plain, T::DTYPE, &[out.len()], Seed(seed))?;
        let scratch = || opbench_kernels::Buffer::<u8>::zeros(BLOCK * size_of::<T>());
        let blocks = out.par_chunks_mut(BLOCK).enumerate().with_min_len(16);
        blocks.for_each_init(scratch, |scratch, (block, out)| {
            let bytes = &mut scratch[..size_of_val(out)];
            filler.fill_block(block, bytes);
            out.copy_from_slice(bytemuck::checked::cast_slice(bytes));
        });
        Ok(())
    }

    pub(crate) fn array(
        &self,
        flavor: Flavor,
        dtype: DType,
        shape: &[usize],
        seed: Seed,
    ) -> Result<Array> {
        let mut array = Array::zeros(dtype, shape)?;
        let filler = Filler::new(self, flavor, dtype, shape, seed)?;
        let blocks = array.bytes.par_chunks_mut(BLOCK * dtype.size()).enumerate();
        blocks.with_min_len(16).for_each(|(block, bytes)| filler.fill_block(block, bytes));
        Ok(array)
    }
}

impl<T: Element> From<Range<T>> for Values {
    fn from(range: Range<T>) -> Self {
        Self::uniform(range.start.to_scalar(), range.end.to_scalar(), false)
    }
}

impl<T: Element> From<RangeInclusive<T>> for Values {
    fn from(range: RangeInclusive<T>) -> Self {
        Self::uniform(range.start().to_scalar(), range.end().to_scalar(), true)
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => f.write_str("default"),
            Some(ValuesKind::Uniform { low, high, inclusive }) => {
                write!(f, "{low}..{}{high}", if *inclusive { "=" } else { "" })
            }
            Some(ValuesKind::Normal { mean, std }) => write!(f, "normal({mean}, {std})"),
            Some(ValuesKind::Constant(value)) => write!(f, "constant({value})"),
            Some(ValuesKind::Zipf { count, exponent }) => write!(f, "zipf({count}, {exponent})"),
            Some(ValuesKind::Function(name, _)) => write!(f, "from_fn({name})"),
            Some(ValuesKind::Indices(indices)) => write!(f, "{indices}"),
        }
    }
}

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

/// A value that no kernel should leave in its output. There are two, as one could be right by chance.
pub(crate) fn poison(dtype: DType, round: usize) -> Values {
    let value = match (dtype.epsilon(), round) {
        (Some(_), 0) => Scalar::Complex(Complex64::new(f64::NAN, f64::NAN)),
        (Some(_), _) => Scalar::Real(if dtype == DType::F8E4M3 { -416.0 } else { -12345.0 }),
        (None, _) if dtype == DType::Bool => Scalar::Int(1 - round as i128),
        (None, _) => {
            Scalar::Int([0x5a, 0x25][round] * (0x0101_0101_0101_0101 >> (64 - 8 * dtype.size())))
        }
    };
    Values::constant_scalar(value)
}

pub(crate) fn poisoned(dtype: DType, round: usize, shape: &[usize]) -> Result<Array> {
    poison(dtype, round).array(Flavor::Plain, dtype, shape, Seed(0))
}

/// A distribution, made ready for one element type.
enum Filler<'a> {
    /// The commonest input gets a loop of its own.
    UnitF32(Seed),
    Constant(Array),
    Drawn(DType, Seed, Draw<'a>),
}

impl<'a> Filler<'a> {
    fn new(
        values: &'a Values,
        flavor: Flavor,
        dtype: DType,
        shape: &[usize],
        seed: Seed,
    ) -> Result<Self> {
        let len = shape.iter().product();
        let is_float = dtype.epsilon().is_some();
        let rounded = move |value: f64| Scalar::Real(if is_float { value } else { value.round() });
        if let Flavor::Stressed(stress) = flavor
            && let Some(draw) = stress.draw(dtype, values.freedom(dtype))
        {
            return Ok(Self::Drawn(dtype, seed, draw));
        }
        let draw: Draw<'a> = match &values.0 {
            None if flavor == Flavor::Signed => signed(dtype, len, false),
            None if flavor == Flavor::Thinned => signed(dtype, len, true),
            None if dtype == DType::F32 => return Ok(Self::UnitF32(seed)),
            None if is_float => reals(dtype, 0.0, 1.0, false)?,
            None if dtype == DType::Bool => integers(dtype, 0, 1)?,
            None => integers(dtype, 1, 126)?,
            Some(ValuesKind::Uniform { low, high, inclusive }) if is_float => {
                reals(dtype, low.to_complex().re, high.to_complex().re, *inclusive)?
            }
            Some(ValuesKind::Uniform { low, high, inclusive }) => {
                let is_finite = low.to_complex().is_finite() && high.to_complex().is_finite();
                ensure!(is_finite, "{dtype} cannot hold the values {values:?}");
                let whole = |end: &Scalar, round: fn(f64) -> f64| match end {
                    Scalar::Int(end) => *end,
                    _ => round(end.to_complex().re) as i128,
                };
                let below = whole(high, f64::ceil).saturating_sub(1);
                let high = if *inclusive { whole(high, f64::floor) } else { below };
                integers(dtype, whole(low, f64::ceil), high)?
            }
            Some(ValuesKind::Constant(value)) => {
                let mut one = Array::zeros(dtype, &[])?;
                one.set(0, *value);
                let (held, asked) = (one.get(0).to_complex(), value.to_complex());
                ensure!(
                    if is_float { !overflows(dtype, *value) } else { held == asked },
                    "{dtype} cannot hold {value}"
                );
                return Ok(Self::Constant(one));
            }
            Some(ValuesKind::Normal { mean, std }) => {
                ensure!(mean.is_finite(), "{values:?}: the mean is not finite");
                let normal = Normal::new(*mean, *std).context(format_args!("{values:?}"))?;
                Box::new(move |_, random| rounded(random.sample(normal)))
            }
            Some(ValuesKind::Zipf { count, exponent }) => {
                let fits = is_float || holds(dtype, i128::from(*count) - 1);
                ensure!(fits, "{dtype} cannot hold {values:?}");
                let zipf =
                    Zipf::new(*count as f64, *exponent).context(format_args!("{values:?}"))?;
                Box::new(move |_, random| Scalar::Real(random.sample(zipf) - 1.0))
            }
            Some(ValuesKind::Function(_, function)) => {
                Box::new(move |at, random| rounded(function(at, random.random())))
            }
            Some(ValuesKind::Indices(indices)) => {
                let rows = if let Flavor::Rearranged(rows) = flavor { Some(rows) } else { None };
                let (cols, random) = (shape.last().copied().unwrap_or(1), &mut seed.random());
                let mut all = Vec::with_capacity(len);
                while all.len() < len {
                    all.extend(indices.row(cols, rows, random)?);
                }
                let is_held = |&it: &u128| {
                    stored(dtype, Scalar::Int(it as i128)).to_complex().re == it as f64
                };
                ensure!(all.iter().all(is_held), "{dtype} cannot hold {values:?}");
                Box::new(move |at, _| Scalar::Int(all[at] as i128))
            }
        };
        Ok(Self::Drawn(dtype, seed, draw))
    }

    fn fill_block(&self, block: usize, bytes: &mut [u8]) {
        match self {
            Self::UnitF32(seed) => {
                let mut random = seed.with(block as u64).random();
                let out: &mut [u32] = bytemuck::cast_slice_mut(bytes);
                let (pairs, last) = out.as_chunks_mut::<2>();
                for pair in pairs {
                    let bits = random.next_u64();
                    *pair = [bits as u32, (bits >> 32) as u32];
                }
                last.fill(random.next_u64() as u32);
                let unit = |bits: u32| (bits >> 8) as i32 as f32 / (1 << 24) as f32;
                out.iter_mut().for_each(|bits| *bits = unit(*bits).to_bits());
            }
            Self::Constant(one) => {
                let mut filled = one.bytes.len();
                bytes[..filled].copy_from_slice(&one.bytes);
                while filled < bytes.len() {
                    bytes.copy_within(..filled.min(bytes.len() - filled), filled);
                    filled *= 2;
                }
            }
            Self::Drawn(dtype, seed, draw) => {
                let mut random = seed.with(block as u64).random();
                with_dtype!(*dtype, T => {
                    for (at, out) in (block * BLOCK..).zip(bytes.chunks_exact_mut(size_of::<T>())) {
                        let mut value = draw(at, &mut random);
                        if T::DTYPE.is_complex() {
                            value = Scalar::Complex(Complex64::new(value.to_complex().re, draw(at, &mut random).to_complex().re));
                        }
                        out.copy_from_slice(bytemuck::bytes_of(&T::from_scalar(value)));
                    }
                });
            }
        }
    }
}
