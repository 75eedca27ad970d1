//! Conversions that refuse to change a value by more than rounding.

use opbench_kernels::{DType, Element, Scalar};

use crate::base::{Context, Error, Result, bail, ensure, invalid};
use crate::tensor::array::{Array, overflows, with_dtype};

/// As [`Array::zeros`], for sizes that come from a file: lack of memory is an error.
pub(super) fn zeros(dtype: DType, shape: &[usize]) -> Result<Array> {
    let bytes = Array::size_of(dtype, shape)?;
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes).map_err(|_| invalid!("cannot allocate {bytes} bytes"))?;
    drop(std::hint::black_box(probe));
    Array::zeros(dtype, shape)
}

/// Makes a file's bytes valid elements: in this machine's byte order, and each `bool` 0 or 1.
pub(super) fn make_native(array: &mut Array, has_other_byte_order: bool) {
    if has_other_byte_order {
        let word = array.dtype.size() / if array.dtype.is_complex() { 2 } else { 1 };
        array.bytes.chunks_exact_mut(word).for_each(<[u8]>::reverse);
    }
    if array.dtype == DType::Bool {
        array.bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
}

/// The element type to read data of type `own` as.
pub(super) fn element_type(own: DType, wanted: Option<DType>) -> Result<DType> {
    let dtype = wanted.unwrap_or(own);
    ensure!(dtype.is_complex() || !own.is_complex(), "complex values cannot be read as {dtype}");
    Ok(dtype)
}

/// Appends `value` as one element of type `dtype`.
#[inline(always)]
pub(super) fn push(bytes: &mut Vec<u8>, dtype: DType, value: Scalar) -> Result<()> {
    // The usual types are handled inline, for speed.
    match (dtype, value) {
        (DType::F64, Scalar::Real(value)) => bytes.extend_from_slice(&value.to_ne_bytes()),
        (DType::F32, Scalar::Real(value)) if (value as f32).is_finite() => {
            bytes.extend_from_slice(&(value as f32).to_ne_bytes());
        }
        _ => return push_any(bytes, dtype, value),
    }
    Ok(())
}

fn push_any(bytes: &mut Vec<u8>, dtype: DType, value: Scalar) -> Result<()> {
    with_dtype!(dtype, T => bytes.extend_from_slice(bytemuck::bytes_of(&narrow::<T>(value)?)));
    Ok(())
}

#[inline]
fn narrow<T: Element>(value: Scalar) -> Result<T> {
    let element = T::from_scalar(value);
    let fits = match (element.to_scalar(), value) {
        (Scalar::Int(kept), Scalar::Int(value)) => kept == value,
        (Scalar::Int(kept), Scalar::Real(value)) => value.fract() == 0.0 && kept == value as i128,
        _ => !overflows(T::DTYPE, value),
    };
    if fits { Ok(element) } else { Err(misfit(value, T::DTYPE)) }
}

#[cold]
fn misfit(value: Scalar, dtype: DType) -> Error {
    invalid!("the value {value} does not fit in {dtype}")
}

pub(super) fn values(array: Array, wanted: Option<DType>) -> Result<Array> {
    let dtype = element_type(array.dtype, wanted)?;
    if dtype == array.dtype {
        return Ok(array);
    }
    let mut converted = zeros(dtype, &array.shape)?;
    let mut element = Vec::new();
    for (at, slot) in converted.bytes.chunks_exact_mut(dtype.size()).enumerate() {
        element.clear();
        push(&mut element, dtype, array.get(at)).context(format_args!("element {at}"))?;
        slot.copy_from_slice(&element);
    }
    Ok(converted)
}

/// Integers of any type as indices. Those too large for `index` saturate, and so stay out of bounds.
pub(super) fn indices(array: Array, index: DType) -> Result<Array> {
    let mut converted = zeros(index, &array.shape)?;
    for at in 0..array.len() {
        match array.get(at) {
            Scalar::Int(value) if value >= 0 => {
                set_index(&mut converted, at, (value as usize).min(index_limit(index)));
            }
            other => bail!("element {at} is {other}, but must be an integer of at least 0"),
        }
    }
    Ok(converted)
}

/// Sets one element of an array of `u32` or `u64` indices.
#[inline]
pub(super) fn set_index(indices: &mut Array, at: usize, value: usize) {
    match indices.dtype {
        DType::U32 => indices.bytes[4 * at..][..4].copy_from_slice(&(value as u32).to_ne_bytes()),
        _ => indices.bytes[8 * at..][..8].copy_from_slice(&(value as u64).to_ne_bytes()),
    }
}

pub(super) fn check_index_fits(sizes: &[usize], index: DType) -> Result<()> {
    for &size in sizes {
        ensure!(size <= index_limit(index), "{size} is too large for {index} indices; use u64");
    }
    Ok(())
}

fn index_limit(index: DType) -> usize {
    if index == DType::U32 { u32::MAX as usize } else { usize::MAX }
}
