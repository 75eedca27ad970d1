use std::path::PathBuf;

use opbench_kernels::sparse::Layout;

use super::value::{Device, Value};
use crate::base::{Error, Result, invalid};

/// A type that a parameter's value converts to, without loss of its meaning.
pub trait FromValue: Sized {
    /// Converts, or says why the value does not fit.
    fn from_value(value: &Value) -> Result<Self>;
}

fn mismatch(value: &Value, wanted: &str) -> Error {
    invalid!("{value} is not {wanted}")
}

macro_rules! conversions {
    ($($($type:ty),+: $wanted:expr, |$value:ident| $convert:expr;)+) => {$($(
        impl FromValue for $type {
            fn from_value($value: &Value) -> Result<Self> {
                $convert.ok_or_else(|| mismatch($value, &$wanted.replace('#', stringify!($type))))
            }
        }
    )+)+};
}

macro_rules! variant {
    ($value:ident, $variant:ident) => {
        if let Value::$variant(inner) = $value { Some(inner) } else { None }
    };
}

conversions! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize:
        "a whole number that fits #", |value| variant!(value, Int).and_then(|&int| int.try_into().ok());
    f32: "a number that fits f32", |value| value.as_number().filter(|&it| (it as f32).is_finite() == it.is_finite()).map(|it| it as f32);
    f64: "a number", |value| value.as_number();
    bool: "true or false", |value| variant!(value, Bool).copied();
    String, PathBuf: "a string", |value| variant!(value, Str).map(|text| (**text).into());
    Device: "a device", |value| variant!(value, Device).copied();
    Layout: "a layout", |value| variant!(value, Layout).copied();
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self> {
        let items = variant!(value, List).ok_or_else(|| mismatch(value, "a list"))?;
        items.iter().map(T::from_value).collect()
    }
}

impl<T: FromValue, const N: usize> FromValue for [T; N] {
    fn from_value(value: &Value) -> Result<Self> {
        Vec::from_value(value)?.try_into().map_err(|_| mismatch(value, &format!("a list of {N}")))
    }
}
