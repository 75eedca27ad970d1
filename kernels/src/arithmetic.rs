//! Sums, products and conversions that the ops share, for any element type.

use crate::allocation::zeros;
use crate::{Buffer, DType, Element, Result};

/// Adds `terms` to the start of `sums`.
#[inline(always)]
pub(crate) fn add_to<S: Element, T: Element>(sums: &mut [S], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.plus(term.cast()));
}

/// Converts each element, at no cost if the types are the same.
pub(crate) fn cast_buffer<S: Element, T: Element>(source: Buffer<S>) -> Buffer<T> {
    if S::DTYPE == T::DTYPE {
        return source.reinterpret().expect("the types are the same");
    }
    source.iter().map(|value| value.cast()).collect()
}

/// Converts each element.
pub(crate) fn cast_vec<S: Element, T: Element>(source: &[S]) -> Vec<T> {
    source.iter().map(|value| value.cast()).collect()
}

/// `sum + a * b` in the type of `sum`.
#[inline(always)]
pub(crate) fn multiply_add<S: Element, T: Element>(sum: S, a: T, b: T) -> S {
    sum.plus(a.cast::<S>().times(b.cast()))
}

/// [`multiply_add`], as one instruction if `FUSED` and the type has one.
#[inline(always)]
pub(crate) fn add_product<const FUSED: bool, S: Element, T: Element>(sum: S, a: T, b: T) -> S {
    match S::DTYPE {
        DType::F32 if FUSED => a.cast::<f32>().mul_add(b.cast(), sum.cast()).cast(),
        DType::F64 if FUSED => a.cast::<f64>().mul_add(b.cast(), sum.cast()).cast(),
        _ => multiply_add(sum, a, b),
    }
}

/// The slice as one of `U`, if that is its type.
#[inline(always)]
pub(crate) fn downcast_mut<T: Element, U: Element>(slice: &mut [T]) -> Option<&mut [U]> {
    // SAFETY: element types with one `DTYPE` have the same layout and the same valid values.
    (T::DTYPE == U::DTYPE)
        .then(|| unsafe { std::slice::from_raw_parts_mut(slice.as_mut_ptr().cast(), slice.len()) })
}

/// Lets `write` overwrite `out` in the accumulator's type, through a copy if that is wider.
pub(crate) fn with_sums<T: Element>(
    out: &mut [T],
    write: impl FnOnce(&mut [T::Accumulator]),
) -> Result<()> {
    if let Some(sums) = downcast_mut(out) {
        write(sums);
    } else {
        let mut sums = zeros(&[&[out.len()]])?;
        write(&mut sums);
        out.iter_mut().zip(&*sums).for_each(|(out, sum)| *out = sum.cast());
    }
    Ok(())
}
