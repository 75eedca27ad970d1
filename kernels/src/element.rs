//! Element types and their arithmetic.

use std::fmt;

use bytemuck::{CheckedBitPattern, NoUninit, Zeroable};
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

/// An element type as a run-time value. Complex types are named after their total bits, as in NumPy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are the types' names")]
pub enum DType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    C64,
    C128,
    F8E4M3,
    F8E5M2,
}

impl DType {
    /// Every element type.
    pub const ALL: &[Self] = &[
        Self::Bool,
        Self::U8,
        Self::U16,
        Self::U32,
        Self::U64,
        Self::I8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
        Self::C64,
        Self::C128,
        Self::F8E4M3,
        Self::F8E5M2,
    ];

    /// The name used in ids and results, such as `f32`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C64 => "complex64",
            Self::C128 => "complex128",
            Self::F8E4M3 => "f8e4m3",
            Self::F8E5M2 => "f8e5m2",
        }
    }

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }

    /// The gap between 1 and the next value, or `None` for types whose arithmetic is exact.
    pub const fn epsilon(self) -> Option<f64> {
        match self {
            Self::F8E4M3 => Some(1.0 / 8.0),
            Self::F8E5M2 => Some(1.0 / 4.0),
            Self::F16 => Some(1.0 / 1024.0),
            Self::Bf16 => Some(1.0 / 128.0),
            Self::F32 | Self::C64 => Some(f32::EPSILON as f64),
            Self::F64 | Self::C128 => Some(f64::EPSILON),
            _ => None,
        }
    }

    /// Whether values have an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// Whether values can be negative.
    pub const fn is_signed(self) -> bool {
        !matches!(self, Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A value of any element type, held without loss.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar {
    /// An integer, or a `bool` as 0 or 1.
    Int(i128),
    /// A float.
    Real(f64),
    /// A complex number.
    Complex(Complex64),
}

impl Scalar {
    /// The value as a complex number. Integers past 2^53 are rounded.
    #[inline]
    pub fn to_complex(self) -> Complex64 {
        match self {
            Self::Int(value) => (value as f64).into(),
            Self::Real(value) => value.into(),
            Self::Complex(value) => value,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Complex(value) => write!(f, "{:?}{:+?}i", value.re, value.im),
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A type that tensors hold: `bool`, the integers, the floats of 8 to 64 bits and the complex types.
///
/// Integer arithmetic wraps. For `bool`, `plus` is "or" and `times` is "and".
pub trait Element:
    sealed::Sealed
    + NoUninit
    + Zeroable
    + CheckedBitPattern
    + Default
    + PartialEq
    + fmt::Debug
    + Send
    + Sync
{
    /// This type as a run-time value.
    const DTYPE: DType;
    /// The additive identity. All its bytes are zero.
    const ZERO: Self;
    /// The multiplicative identity.
    const ONE: Self;
    /// The type in which tuned kernels accumulate: `f32` for the narrower floats, otherwise `Self`.
    type Accumulator: Element;
    /// The type in which references accumulate: `f64` or `Complex64` for floats, otherwise `Self`.
    type Wide: Element;

    /// The sum of two elements.
    fn plus(self, other: Self) -> Self;
    /// The product of two elements.
    fn times(self, other: Self) -> Self;
    /// The value, without loss.
    fn to_scalar(self) -> Scalar;
    /// Converts as `as` does, except that the 8-bit floats saturate. An imaginary part is dropped by real types.
    fn from_scalar(value: Scalar) -> Self;

    /// Converts to another element type, as [`from_scalar`](Self::from_scalar) does.
    #[inline(always)]
    fn cast<U: Element>(self) -> U {
        match (&self as &dyn std::any::Any).downcast_ref() {
            Some(same) => *same,
            None => U::from_scalar(self.to_scalar()),
        }
    }
}

macro_rules! element {
    (
        $type:ty, $dtype:ident, $accumulator:ty, $wide:ty, $zero:expr, $one:expr,
        |$a:ident, $b:ident| ($plus:expr, $times:expr, $to_scalar:expr, $from_scalar:expr)
    ) => {
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            type Accumulator = $accumulator;
            type Wide = $wide;

            #[inline(always)]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }
            #[inline(always)]
            fn times(self, $b: Self) -> Self {
                let $a = self;
                $times
            }
            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                let $a = self;
                $to_scalar
            }
            #[inline(always)]
            fn from_scalar($a: Scalar) -> Self {
                $from_scalar
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty => $dtype:ident),+) => {$(
        element!($type, $dtype, Self, Self, 0, 1, |a, b| (
            a.wrapping_add(b),
            a.wrapping_mul(b),
            Scalar::Int(a as i128),
            match a {
                Scalar::Int(value) => value as Self,
                other => other.to_complex().re as Self,
            }
        ));
    )+};
}

macro_rules! floats {
    ($($type:ty => $dtype:ident, $accumulator:ty, $zero:expr, $one:expr, $narrow:expr;)+) => {$(
        element!($type, $dtype, $accumulator, f64, $zero, $one, |a, b| (
            a + b, a * b, Scalar::Real(f64::from(a)), $narrow(a.to_complex().re)
        ));
    )+};
}

macro_rules! complexes {
    ($($type:ty => $dtype:ident),+) => {$(
        element!($type, $dtype, Self, Complex64, Self::new(0.0, 0.0), Self::new(1.0, 0.0), |a, b| (
            a + b,
            a * b,
            Scalar::Complex(Complex64::new(a.re.into(), a.im.into())),
            Self::new(a.to_complex().re as _, a.to_complex().im as _)
        ));
    )+};
}

element!(bool, Bool, Self, Self, false, true, |a, b| (
    a | b,
    a & b,
    Scalar::Int(a.into()),
    a.to_complex() != Complex64::ZERO
));
integers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, i8 => I8, i16 => I16, i32 => I32, i64 => I64);
#[cfg(target_pointer_width = "64")]
integers!(usize => U64, isize => I64);
floats! {
    F8E4M3 => F8E4M3, f32, F8E4M3::from_f64(0.0), F8E4M3::from_f64(1.0), F8E4M3::from_f64;
    F8E5M2 => F8E5M2, f32, F8E5M2::from_f64(0.0), F8E5M2::from_f64(1.0), F8E5M2::from_f64;
    f16 => F16, f32, f16::ZERO, f16::ONE, f16::from_f64;
    bf16 => Bf16, f32, bf16::ZERO, bf16::ONE, bf16::from_f64;
    f32 => F32, f32, 0.0, 1.0, |value| value as f32;
    f64 => F64, f64, 0.0, 1.0, std::convert::identity;
}
complexes!(Complex32 => C64, Complex64 => C128);
