//! Batched ops against the dense op on each member.

use std::collections::HashSet;

use opbench_kernels::ndarray::ArrayD;
use opbench_kernels::ops::dot_general::{Dims, dot_general};
use opbench_kernels::sparse::{Bcoo, Bcsr, Layout};
use opbench_kernels::{Result, Tensor};

use crate::{dense, fails, layouts, passes, raw, raw_matrix, signed};

pub(crate) fn to_front(x: Tensor<f32>, dim: usize) -> Tensor<f32> {
    let others = (0..x.shape().len()).filter(|&other| other != dim);
    x.view().permuted_axes(Vec::from_iter([dim].into_iter().chain(others))).into()
}

/// Contracts the last dimension of each member of `a` with the first of each member of `b`.
pub(crate) fn batched_product(
    (a, b): (Bcoo<f32>, ArrayD<f32>),
    dims: &[Option<usize>],
) -> Result<Tensor<f32>> {
    let rank = a.shape().len();
    let last = if dims[0] == Some(rank - 1) { rank - 2 } else { rank - 1 };
    let contracting = [vec![last], vec![usize::from(dims[1] == Some(0))]];
    let (batch, place) = match *dims {
        [Some(of_a), Some(of_b)] => ([vec![of_a], vec![of_b]], 0),
        [Some(of_a), None] => (Default::default(), of_a - usize::from(of_a > last)),
        [None, Some(of_b)] => (Default::default(), rank - 1 + of_b.saturating_sub(1)),
        _ => panic!("nothing is batched"),
    };
    Ok(to_front(dot_general(&a, b.view(), &Dims { contracting, batch })?, place))
}

#[test]
fn to_dense_in_every_layout_with_members_of_unequal_nse() {
    for (shape, layout) in layouts() {
        let member = |seed| raw(shape, layout).nnz(1 + 2 * seed as usize).bcoo::<f32, u32>(seed);
        let batched = |x: Bcoo<f32>, dims: &[_]| x.to_dense().map(|x| to_front(x, place(dims)));
        passes(dense::identity().check_batching(member, batched), layout);
        if layout.n_sparse == 2 {
            let batched = |x: Bcsr<f32>, dims: &[_]| x.to_dense().map(|x| to_front(x, place(dims)));
            passes(
                dense::identity().check_batching(|seed| member(seed)?.to_bcsr(), batched),
                layout,
            );
        }
    }
}

fn place(dims: &[Option<usize>]) -> usize {
    dims[0].expect("a lone argument is batched")
}

#[test]
fn dot_general_in_every_layout() {
    for (shape, layout) in layouts().filter(|(shape, _)| !shape.is_empty()) {
        let last = shape.len() - 1;
        let op = dense::dot_general(Dims { contracting: [vec![last], vec![0]], ..Dims::default() });
        let member = |seed| {
            (raw(shape, layout).bcoo::<f32, u32>(seed), signed::<f32>(&[shape[last], 2], seed))
        };
        passes(op.check_batching(member, batched_product), layout);
    }
}

#[test]
fn each_argument_is_tried_shared_and_batched_at_each_place() -> Result<()> {
    let mut seen = HashSet::new();
    let member = |seed| (raw_matrix(4, 5).csr::<f32, u32>(seed), signed::<f32>(&[5], seed));
    dense::matmul().check_batching(member, |args: (Bcoo<f32>, ArrayD<f32>), dims| {
        assert_eq!(args.0.layout(), Layout::new(usize::from(dims[0].is_some()), 2, 0));
        seen.insert([dims[0], dims[1]]);
        batched_product(args, dims)
    })?;
    let (first, second) = (Some(0), Some(1));
    let all = [[first, first], [first, second], [first, None], [None, first], [None, second]];
    assert_eq!(seen, HashSet::from(all));
    Ok(())
}

#[test]
fn members_must_differ_in_values_and_agree_in_shape() {
    let (op, same) = (dense::identity(), |x: Tensor<f32>, _: &[_]| x);
    fails(op.check_batching(|_| [1.0_f32], same), "with other values");
    fails(op.check_batching(|seed| vec![1.0_f32; seed as usize], same), "differ in shape");
}
