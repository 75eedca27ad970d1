//! The public checks: they pass every op, and catch wrong kernels.

mod batching;
mod dense;
mod gradients;
mod ops;
mod tolerance;
mod wrong;

use opbench_kernels::sparse::{Layout, bcoo_layouts};
use opbench_kernels::{Element, Tensor};
use opbench_runtime::{Dense, Result, Sparse};

/// No two neighbours are equal, so that a mix-up of dimensions shows.
const SIZES: [usize; 4] = [3, 2, 4, 3];

fn signed<T: Element>(shape: &[usize], seed: u64) -> Tensor<T> {
    Dense::new(shape).values(-2.0..2.0).generate(seed).unwrap()
}

/// With duplicates, in no order, and with padding where the format has any.
fn raw(shape: &[usize], layout: Layout) -> Sparse {
    Sparse::new(shape).layout(layout).nnz(5).raw().values(-2.0..2.0)
}

fn raw_matrix(rows: usize, cols: usize) -> Sparse {
    raw(&[rows, cols], Layout::new(0, 2, 0)).nnz(rows * cols / 2)
}

/// Every layout up to rank 4, with a shape for it.
fn layouts() -> impl Iterator<Item = (&'static [usize], Layout)> {
    (0..=4).flat_map(|rank| bcoo_layouts(rank, 0).map(move |layout| (&SIZES[..rank], layout)))
}

/// A canonical, a raw and an empty tensor.
fn recipes(shape: &[usize], layout: Layout) -> [Sparse; 3] {
    let canonical = Sparse::new(shape).layout(layout).values(-2.0..2.0);
    [canonical.clone().density(0.5), raw(shape, layout), canonical.nnz(0)]
}

#[track_caller]
fn passes(outcome: Result<()>, case: impl std::fmt::Debug) {
    if let Err(error) = outcome {
        panic!("{case:?}: {error}");
    }
}

#[track_caller]
fn fails<T>(outcome: Result<T>, words: &str) {
    let message = outcome.err().expect("it passed").to_string();
    assert!(message.contains(words), "`{words}` is not in: {message}");
}
