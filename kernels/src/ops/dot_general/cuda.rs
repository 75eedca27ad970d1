//! `dot_general` on a GPU, for `f32` and `f64` with `u32` indices.

use super::Dims;
use super::plan::{Plan, check_shape};
use crate::cuda::builtin::{SparseKernel, WARP, source, threads};
use crate::cuda::{ByValue, CudaSparse, CudaTensor, Gpu, LaunchConfig};
use crate::tensor::row_major_strides;
use crate::{Element, Error, Result, element_count};

/// As in `dot_general.cu`.
const MOST_DIMS: usize = 15;
/// With fewer threads than this for each multiprocessor, a group takes only one batch of values.
const THREADS_TO_FILL: usize = 1024;
const BATCH: usize = 8;
/// The limit of a grid's second dimension.
const MOST_STRIPS: usize = 65535;

static DOT_GENERAL: SparseKernel =
    SparseKernel::new("dot_general_f32", "dot_general_f64", source!("dot_general.cu"));

/// Queues overwriting `out` with the product of `a` and `b`.
///
/// Sums are added atomically: the order, and so the rounding, can vary, and subnormal `f32` sums become zero.
pub fn dot_general<T: Element, A: CudaSparse<T>>(
    gpu: &Gpu,
    a: &A,
    b: &CudaTensor<T>,
    dims: &Dims,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    let (kernel, a) = (DOT_GENERAL.of::<T, A::Index>()?, a.lend(gpu)?);
    let plan = checked_plan(a.shape, b, dims, out)?;
    let b_strides = row_major_strides(b.shape());
    let paired = Vec::from_iter(
        [&dims.batch, &dims.contracting].into_iter().flat_map(|[a, b]| a.iter().zip(b)),
    );
    let of_a = (0..a.shape.len()).map(|dim| {
        let in_b =
            paired.iter().find(|(of_a, _)| **of_a == dim).map_or(0, |(_, of_b)| b_strides[**of_b]);
        [a.shape[dim], plan.strides[0][dim], in_b]
    });
    let free_of_b = plan.free[1].iter().map(|&dim| [b.shape()[dim], 0, b_strides[dim]]);

    let [batch, sparse, dense] = a.layout.split(a.shape)?;
    let block = element_count(dense)?;
    let stored = element_count(batch)? * a.nse * block;
    let sizes = [
        batch.len(),
        sparse.len(),
        a.shape.len(),
        a.nse,
        block,
        stored,
        plan.n,
        plan.free[1].len(),
    ];
    let words =
        a.index_strides.into_iter().chain(sizes).chain(table(of_a)?).chain(table(free_of_b)?);
    let addresses = [a.indptr.as_ref().map_or(0, |loan| loan.address), a.indices.address];
    let product = Vec::from_iter(addresses.into_iter().chain(words.map(|word| word as u64)));

    gpu.fill_zeros(out.data_mut())?;
    if b.data().is_empty() {
        return Ok(());
    }
    let lanes = plan.n.min(WARP).next_power_of_two();
    let strips = plan.n.div_ceil(lanes).min(MOST_STRIPS);
    let fills_card = stored * strips >= THREADS_TO_FILL * gpu.multiprocessors() as usize;
    let run = if fills_card { lanes } else { lanes.min(BATCH) };
    let config = threads(stored.div_ceil(run) * lanes)?;
    let config = LaunchConfig { grid_dim: (config.grid_dim.0, strips as u32, 1), ..config };
    let args = (ByValue(&product), a.values.address, b, out, lanes as u32, run as u32);
    // SAFETY: the arguments match and the shapes are checked. The kernel skips indices out of bounds.
    unsafe { gpu.launch(kernel, config, args) }
}

fn checked_plan<T: Element>(
    a: &[usize],
    b: &CudaTensor<T>,
    dims: &Dims,
    out: &CudaTensor<T>,
) -> Result<Plan> {
    let plan = Plan::new(a, b.shape(), dims)?;
    check_shape("out", out.shape(), &plan.out_shape)?;
    b.check_len().and(out.check_len()).map(|()| plan)
}

/// An array of `Dim`s of `dot_general.cu`.
fn table(dims: impl ExactSizeIterator<Item = [usize; 3]>) -> Result<impl Iterator<Item = usize>> {
    match dims.len() {
        ..=MOST_DIMS => Ok(dims.flatten().chain(std::iter::repeat(0)).take(3 * MOST_DIMS)),
        rank => Err(Error::Unsupported(format!(
            "{rank} dimensions on a GPU, where the limit is {MOST_DIMS}"
        ))),
    }
}

/// The product as that of a coalesced matrix with `b` as it lies, and the number of `b`'s columns.
#[cfg(feature = "cusparse")]
pub(crate) fn as_matrix_product<T: Element>(
    a: &impl crate::sparse::SparseTensor<T>,
    b: &CudaTensor<T>,
    dims: &Dims,
    out: &CudaTensor<T>,
) -> Result<(crate::sparse::Csr<T>, usize)> {
    let plan = checked_plan(a.shape(), b, dims, out)?;
    if !plan.b_order.is_sorted() {
        return Err(Error::Unsupported("`b` is not in the order batch, contracting, free".into()));
    }
    let entries = super::cpu::lower(a, &plan, |_, _| {})?.to_coo()?;
    Ok((crate::ops::coo_to_csr::coo_to_csr(&entries)?.to_index()?, plan.n))
}
