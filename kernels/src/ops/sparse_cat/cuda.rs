//! `sparse_cat` on a GPU, for `f32` and `f64` with `u32` indices. One launch joins up to 32 inputs.

use super::Plan;
use crate::cuda::builtin::{SparseKernel, source, sparse_shape, threads};
use crate::cuda::loan::Loan;
use crate::cuda::{ByValue, CudaBcoo, CudaBcsr, CudaSparse, Gpu, LaunchConfig};
use crate::sparse::{Index, index};
use crate::{Element, Result, element_count};

/// As in `sparse_cat.cu`.
const MOST_INPUTS: usize = 32;
const HEAD_WORDS: usize = 6;
const INPUT_WORDS: usize = 8;

const SOURCE: &str = source!("sparse_cat.cu");
static JOIN_BCOO: SparseKernel = SparseKernel::new("join_bcoo_f32", "join_bcoo_f64", SOURCE);
static JOIN_BCSR: SparseKernel = SparseKernel::new("join_bcsr_f32", "join_bcsr_f64", SOURCE);

/// Queues concatenating BCOO tensors.
pub fn bcoo<T: Element, I: Index>(
    gpu: &Gpu,
    inputs: &[CudaBcoo<T, I>],
    dim: isize,
) -> Result<CudaBcoo<T, I>> {
    let plan = Plan::new::<I, _>(inputs, dim, |x| (&x.shape, x.layout, x.nse))?;
    if inputs.len() > MOST_INPUTS {
        let parts = inputs.chunks(MOST_INPUTS).map(|inputs| bcoo(gpu, inputs, dim));
        return bcoo(gpu, &parts.collect::<Result<Vec<_>>>()?, dim);
    }
    let (kernel, join) = (JOIN_BCOO.of::<T, I>()?, Join::new(gpu, inputs, &plan)?);
    let Plan { shape, layout, nse, .. } = plan;
    let [batch, sparse, dense] = layout.split(&shape)?;
    let (mut indices, mut values) =
        (room(gpu, &[batch, &[nse, sparse.len()]])?, room(gpu, &[batch, &[nse], dense])?);
    let config =
        join.grid(|slots, _| slots * element_count(dense).unwrap_or(0).max(sparse.len()))?;
    let sizes = sparse_shape(sparse)?;
    // SAFETY: the arguments match, the inputs' lengths are checked, and the outputs have the plan's sizes.
    unsafe {
        gpu.launch(
            kernel,
            config,
            (ByValue(&join.words), ByValue(&sizes), &mut indices, &mut values),
        )
    }?;
    Ok(CudaBcoo { shape, layout, nse, indices, values })
}

/// Queues concatenating BCSR tensors.
pub fn bcsr<T: Element, I: Index>(
    gpu: &Gpu,
    inputs: &[CudaBcsr<T, I>],
    dim: isize,
) -> Result<CudaBcsr<T, I>> {
    let plan = Plan::new::<I, _>(inputs, dim, |x| (&x.shape, x.layout, x.nse))?;
    if inputs.len() > MOST_INPUTS {
        let parts = inputs.chunks(MOST_INPUTS).map(|inputs| bcsr(gpu, inputs, dim));
        return bcsr(gpu, &parts.collect::<Result<Vec<_>>>()?, dim);
    }
    let (kernel, join) = (JOIN_BCSR.of::<T, I>()?, Join::new(gpu, inputs, &plan)?);
    let Plan { shape, layout, nse, .. } = plan;
    index::check_fits::<I>(&[nse])?;
    let (batch, [rows, cols], dense) = layout.split_matrices(&shape)?;
    let mut indptr = room(gpu, &[batch, &[rows + 1]])?;
    let (mut indices, mut values) =
        (room(gpu, &[batch, &[nse]])?, room(gpu, &[batch, &[nse], dense])?);
    let block = element_count(dense)?;
    let config = join.grid(|slots, shape| (slots * block.max(1)).max(shape[layout.n_batch] + 1))?;
    let args =
        (ByValue(&join.words), rows as u32, cols as u32, &mut indptr, &mut indices, &mut values);
    // SAFETY: the arguments match, the inputs' lengths are checked, and the outputs have the plan's sizes.
    unsafe { gpu.launch(kernel, config, args) }?;
    Ok(CudaBcsr { shape, layout, nse, indptr, indices, values })
}

fn room<T: Element>(gpu: &Gpu, sizes: &[&[usize]]) -> Result<crate::cuda::CudaSlice<T>> {
    gpu.allocate(element_count(&sizes.concat())?)
}

struct Join<'a> {
    /// `Join` of `sparse_cat.cu`.
    words: [u64; HEAD_WORDS + MOST_INPUTS * INPUT_WORDS],
    shares: Vec<Share<'a>>,
}

/// The part of the result that one input fills.
struct Share<'a> {
    shape: &'a [usize],
    batches: usize,
    slots: usize,
    _loans: (Option<Loan<'a>>, Loan<'a>, Loan<'a>),
}

impl<'a> Join<'a> {
    fn new<T: Element>(
        gpu: &'a Gpu,
        inputs: &'a [impl CudaSparse<T>],
        plan: &Plan,
    ) -> Result<Self> {
        let &Plan { ref shape, layout, nse, dim } = plan;
        let [batch, _, dense] = layout.split(shape)?;
        let axis = (dim + 1).saturating_sub(layout.n_batch);
        let inner = element_count(batch.get(dim + 1..).unwrap_or_default())?;
        let head = [axis, shape[dim], inner, nse, element_count(dense)?, inputs.len()];
        let mut join = Self { words: [0; _], shares: Vec::new() };
        join.words[..HEAD_WORDS].copy_from_slice(&head.map(|word| word as u64));
        let (mut start, mut first_slot) = (0, 0);
        for (words, input) in join.words[HEAD_WORDS..].chunks_mut(INPUT_WORDS).zip(inputs) {
            let x = input.lend(gpu)?;
            let batches = element_count(&x.shape[..layout.n_batch])?;
            let indptr = x.indptr.as_ref().map_or(0, |loan| loan.address);
            let sizes = [batches, x.nse, x.shape[dim], start, first_slot].map(|size| size as u64);
            words[..3].copy_from_slice(&[indptr, x.indices.address, x.values.address]);
            words[3..].copy_from_slice(&sizes);
            start += x.shape[dim];
            first_slot += if axis == 0 { 0 } else { x.nse };
            let slots = if axis == 0 { nse } else { x.nse };
            join.shares.push(Share {
                shape: x.shape,
                batches,
                slots,
                _loans: (x.indptr, x.indices, x.values),
            });
        }
        Ok(join)
    }

    /// A row of blocks for each input. `per_batch` gives the threads for one batch, from its slots and its shape.
    fn grid(&self, per_batch: impl Fn(usize, &[usize]) -> usize) -> Result<LaunchConfig> {
        let counts = self.shares.iter().map(|it| it.batches * per_batch(it.slots, it.shape));
        let config = threads(counts.max().unwrap_or(0))?;
        Ok(LaunchConfig { grid_dim: (config.grid_dim.0, self.shares.len() as u32, 1), ..config })
    }
}
