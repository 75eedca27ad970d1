use std::sync::Arc;

use opbench_kernels::sparse::Layout;

/// Where a case runs. In configs, write `device in [Cpu, Cuda]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The host.
    Cpu,
    /// The CUDA card that `--device` picks, by default the first.
    Cuda,
}

/// The value of one parameter. It displays as it is spelled in ids and for `--set`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A whole number.
    Int(i128),
    /// A real number.
    Float(f64),
    /// `true` or `false`.
    Bool(bool),
    /// A name or a path.
    Str(Arc<str>),
    /// `cpu` or `cuda`.
    Device(Device),
    /// A batched sparse layout.
    Layout(Layout),
    /// A size that is drawn for each tensor, between these two ends inclusive.
    Drawn(usize, usize),
    /// A shape, or a list of shapes.
    List(Arc<[Value]>),
}

/// Kinds of values as bits, for the checks that the macros make at compile time.
#[expect(missing_docs, reason = "only generated code names these")]
pub mod kind {
    pub const NATURAL: u8 = 1;
    pub const NEGATIVE: u8 = 2;
    pub const FLOAT: u8 = 4;
    pub const BOOL: u8 = 8;
    pub const STR: u8 = 16;
    pub const DEVICE: u8 = 32;
    pub const LAYOUT: u8 = 64;
    pub const LIST: u8 = 128;
    pub const INT: u8 = NATURAL | NEGATIVE;
    pub const NUMBER: u8 = INT | FLOAT;
    pub const SIZES: u8 = NATURAL | LIST;
    pub const ANY: u8 = u8::MAX;

    pub const fn fits(kinds: u8, accepted: u8) -> bool {
        kinds & !accepted == 0
    }
}

impl Value {
    /// The kind of this value, for messages. Integers and floats are both numbers.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Bool(_) => "true or false",
            Self::Str(_) => "a string",
            Self::Device(_) => "a device (cpu or cuda)",
            Self::Layout(_) => "a layout such as b1s2d0",
            Self::Drawn(..) => "a range of sizes",
            Self::List(_) => "a list such as [64,32]",
        }
    }

    #[doc(hidden)]
    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(value) = *self { Some(value) } else { None }
    }

    #[doc(hidden)]
    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        let number = match self {
            Self::Bool(value) => return (*value).into(),
            Self::Str(text) => return (**text).into(),
            Self::List(items) => return items.iter().map(Self::to_json).collect(),
            Self::Int(value) => serde_json::Number::from_i128(*value),
            Self::Float(value) => serde_json::Number::from_f64(*value),
            _ => None,
        };
        number.map_or_else(|| self.to_string().into(), Into::into)
    }
}

macro_rules! from {
    ($($($type:ty),+ => |$value:ident| $convert:expr;)+) => {$($(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $convert
            }
        }
    )+)+};
}
from! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |value| Self::Int(value as i128);
    f64 => |value| Self::Float(value);
    // Through its shortest spelling, so that 0.1 does not become 0.10000000149011612 in ids.
    f32 => |value| Self::Float(value.to_string().parse().expect("a float parses its own spelling"));
    bool => |value| Self::Bool(value);
    &str, String => |value| Self::Str(value.into());
    Device => |value| Self::Device(value);
    Layout => |value| Self::Layout(value);
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T: Into<Value> + Clone> From<&T> for Value {
    fn from(value: &T) -> Self {
        value.clone().into()
    }
}
