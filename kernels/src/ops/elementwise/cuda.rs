//! `add` and `relu` on a GPU, for every element type.

use super::{broadcast_shape, check_output};
use crate::cuda::builtin::{PACK_BYTES, c_type, fits_packs, source, threads};
use crate::cuda::{ByValue, CudaKernel, CudaSlice, CudaTensor, Gpu};
use crate::{Element, Error, Result};

const SOURCE: &str = source!("elementwise.cu");
static ADD: CudaKernel = CudaKernel::new("add", SOURCE);
static RELU: CudaKernel = CudaKernel::new("relu", SOURCE);

/// As in `elementwise.cu`.
const MOST_DIMS: usize = 15;

/// Queues setting `out` to `a + b`, with NumPy's broadcasting. Integers wrap.
pub fn add<T: Element>(
    gpu: &Gpu,
    a: &CudaTensor<T>,
    b: &CudaTensor<T>,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    add_in_packs(gpu, widest_pack(&[a.data(), b.data(), out.data()]), a, b, out)
}

/// Queues setting `out` to `x`, with 0 in place of each value below 0. NaN stays NaN.
pub fn relu<T: Element + PartialOrd>(
    gpu: &Gpu,
    x: &CudaTensor<T>,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    relu_in_packs(gpu, widest_pack(&[x.data(), out.data()]), x, out)
}

/// The rival of [`add`]: a thread for each element.
pub fn add_by_elements<T: Element>(
    gpu: &Gpu,
    a: &CudaTensor<T>,
    b: &CudaTensor<T>,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    add_in_packs(gpu, 1, a, b, out)
}

/// The rival of [`relu`]: a thread for each element.
pub fn relu_by_elements<T: Element + PartialOrd>(
    gpu: &Gpu,
    x: &CudaTensor<T>,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    relu_in_packs(gpu, 1, x, out)
}

/// How many elements can move at once.
fn widest_pack<T>(slices: &[&CudaSlice<T>]) -> usize {
    let width = PACK_BYTES / size_of::<T>();
    if fits_packs(width, slices) { width } else { 1 }
}

fn typed<T: Element>(kernel: &CudaKernel, width: usize) -> CudaKernel {
    kernel.define("VALUE", c_type(T::DTYPE)).define("WIDTH", width)
}

fn add_in_packs<T: Element>(
    gpu: &Gpu,
    width: usize,
    a: &CudaTensor<T>,
    b: &CudaTensor<T>,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    check_output(out.shape(), &broadcast_shape(a.shape(), b.shape())?)?;
    [a, b, out].into_iter().try_for_each(CudaTensor::check_len)?;
    let n = out.data().len();
    if n == 0 {
        return Ok(());
    }
    let (of_a, of_b) = (spread(a.shape(), out.shape())?, spread(b.shape(), out.shape())?);
    let args = (a, ByValue(&of_a), b, ByValue(&of_b), out, n as u64);
    // SAFETY: the arguments match, the spreads stay within the inputs, and the slices are aligned to a pack.
    unsafe { gpu.launch(&typed::<T>(&ADD, width), threads(n.div_ceil(width))?, args) }
}

fn relu_in_packs<T: Element>(
    gpu: &Gpu,
    width: usize,
    x: &CudaTensor<T>,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    check_output(out.shape(), x.shape())?;
    x.check_len().and(out.check_len())?;
    let n = x.data().len();
    // SAFETY: the arguments match, and both slices have `n` elements and are aligned to a pack.
    unsafe {
        gpu.launch(&typed::<T>(&RELU, width), threads(n.div_ceil(width))?, (x, out, n as u64))
    }
}

/// `Spread` of `elementwise.cu`. Neighbouring dimensions merge if both stretch, or neither does.
fn spread(input: &[usize], out: &[usize]) -> Result<[u64; 1 + 2 * MOST_DIMS]> {
    let (mut dims, mut stride) = (Vec::<[u64; 2]>::new(), 1);
    let own_sizes = input.iter().rev().chain(std::iter::repeat(&1));
    for (&size, &own) in out.iter().rev().zip(own_sizes).filter(|(size, _)| **size > 1) {
        let stretches = own == 1;
        match dims.last_mut() {
            Some([merged, step]) if (*step == 0) == stretches => *merged *= size as u64,
            _ => dims.push([size as u64, if stretches { 0 } else { stride }]),
        }
        stride *= own as u64;
    }
    let mut spread = [0; 1 + 2 * MOST_DIMS];
    if dims.iter().any(|&[_, step]| step == 0) {
        let too_many = || Error::Unsupported(format!("broadcasting {input:?} to {out:?} on a GPU"));
        spread[0] = dims.len() as u64;
        spread
            .get_mut(1..=2 * dims.len())
            .ok_or_else(too_many)?
            .copy_from_slice(dims.as_flattened());
    }
    Ok(spread)
}
