//! Wrong kernels, each caught by the public checks.

use opbench_kernels::ndarray::{Array2, ArrayD, array};
use opbench_kernels::ops::{coalesce, spmv};
use opbench_kernels::sparse::{Bcoo, Coo, Csr, Layout};
use opbench_kernels::{Complex64, Element};
use opbench_runtime::check::{DenseOp, Tolerance, close, equivalent, written};
use opbench_runtime::{Dense, Result, Sparse};

use crate::batching::batched_product;
use crate::{dense, fails, raw, raw_matrix, signed};

/// Checks a kernel that gets the right answer of an `spmv`, and the buffer to put it in.
fn deliver(mut kernel: impl FnMut(&[f32], &mut [f32])) -> Result<()> {
    let (a, x) = (raw_matrix(6, 8).csr::<f32, u32>(0)?, signed::<f32>(&[8], 1));
    let right = spmv::reference(&a, x.storage())?;
    dense::matmul().check((a, x), written(&[6], |y| kernel(&right, y)))
}

#[test]
fn outputs_that_are_not_overwritten() -> Result<()> {
    deliver(|right, y| y.copy_from_slice(right))?;
    fails(deliver(|_, _| {}), "6 of 6 elements differ");
    fails(deliver(|right, y| y[..5].copy_from_slice(&right[..5])), "the worst is at [5]");
    fails(deliver(|right, y| y.iter_mut().zip(right).for_each(|(y, sum)| *y += sum)), "poison");
    Ok(())
}

#[test]
fn right_only_on_its_first_call() {
    let mut calls = 0.0;
    let outcome = deliver(|right, y| {
        calls += 1.0;
        y.iter_mut().zip(right).for_each(|(y, sum)| *y = calls * sum);
    });
    fails(outcome, "two calls");
}

#[test]
fn returns_nan() {
    let outcome = deliver(|right, y| {
        y.copy_from_slice(right);
        y[2] = f32::NAN;
    });
    fails(outcome, "1 of 6 elements differ; the worst is at [2]: got NaN");
}

#[test]
fn an_untouched_integer_output_that_happens_to_be_right() {
    fn untouched<T: Element>() {
        fails(written(&[2], |_: &mut [T]| {}), "2 of 2 elements differ");
    }
    untouched::<bool>();
    untouched::<u8>();
    untouched::<i32>();
    untouched::<u64>();
}

#[test]
fn ignores_strides() -> Result<()> {
    for recipe in [Dense::new(&[3, 3]).order(&[1, 0]), Dense::new(&[3, 3]).steps(&[1, 2])] {
        let x = recipe.generate::<f32>(0)?;
        dense::identity().check(&x, x.view().to_owned())?;
        fails(dense::identity().check(&x, &x.storage()[..9]), "of 9 elements differ");
    }
    Ok(())
}

#[test]
fn ignores_duplicates() -> Result<()> {
    let x = Sparse::new(&[9]).nnz(3).coalesced(false).coo::<f32, u32>(0)?;
    let mut out = [0.0; 9];
    x.indices().iter().zip(x.values()).for_each(|(&at, &value)| out[at as usize] = value);
    fails(dense::identity().check(&x, out), "3 of 9 elements differ");
    Ok(())
}

#[test]
fn multiplies_padding() -> Result<()> {
    let x = raw(&[9], Layout::new(0, 1, 0)).bcoo::<f32, u32>(0)?;
    let entries = || x.indices().iter().zip(x.values());
    let sum = DenseOp::new(|x: ArrayD<f64>| x.sum());
    sum.check(&x, entries().filter(|(at, _)| **at < 9).map(|(_, value)| value).sum::<f32>())?;
    let masked = entries().map(|(&at, value)| value * f32::from(at < 9)).sum::<f32>();
    fails(sum.check(&x, masked), "got NaN");
    Ok(())
}

#[test]
fn transposed_gradient() -> Result<()> {
    let (a, x) = (raw_matrix(4, 4).csr::<f32, u32>(0)?, [1.0_f32, 2.0, 3.0, 4.0]);
    let op = dense::matmul().with_respect_to(&[1]);
    let outcome = op.check_vjp((&a, x), |cotangent: Vec<f32>| spmv::reference(&a, &cotangent));
    fails(outcome, "the reverse Jacobian of argument 1");
    let outcome = op.check_jvp((&a, x), |(_, d_x): (Vec<f32>, Vec<f32>)| {
        spmv::vjp_reference(&a, &x, &d_x).map(|grads| grads.1)
    });
    fails(outcome, "the forward Jacobian of argument 1");
    Ok(())
}

#[test]
fn conjugated_gradient() {
    let conjugate = |values: Vec<Complex64>| values[0].conj();
    fails(dense::identity().check_jvp(Complex64::ONE, conjugate), "got 1.0-1.0i");
    fails(dense::identity().check_vjp(Complex64::ONE, conjugate), "got 1.0-1.0i");
}

#[test]
fn gradient_for_padding() -> Result<()> {
    let x = raw(&[9], Layout::new(0, 1, 0)).bcoo::<f32, u32>(0)?;
    let sum = DenseOp::new(|x: ArrayD<f64>| x.sum());
    fails(sum.check_vjp(&x, |c: Vec<f32>| vec![c[0]; x.nse()]), "1 of 6 elements differ");
    Ok(())
}

#[test]
fn wrong_in_one_batch_only() {
    let member = |seed| (raw_matrix(4, 5).csr::<f32, u32>(seed), signed::<f32>(&[5], seed));
    let outcome = dense::matmul().check_batching(member, |args, dims| {
        let mut out = batched_product(args, dims)?;
        out.view_mut()[[2, 1]] += 0.01;
        Result::<_>::Ok(out)
    });
    fails(outcome, "1 of 12 elements differ; the worst is at [2, 1]");
}

#[test]
fn a_second_path_with_another_structure() -> Result<()> {
    let x = raw_matrix(4, 4).coo::<f32, u32>(0)?;
    let (op, first) = (dense::identity(), coalesce::coalesce(&x));
    fails(op.check_paths(&x, &first, &x), "not equivalent to the first");
    fails(
        op.check_paths(&x, &first, first.with_values(vec![1.0_f32; first.nnz()])),
        "second path:",
    );
    let split = |values: [f32; 2]| Coo::<f32>::new(&[1], 1, [0, 0], values);
    fails(op.check_paths([3.0], split([1.0, 2.0]), split([2.0, 1.0])), "not equivalent");
    Ok(())
}

#[test]
fn equivalence_minds_format_types_and_indices() -> Result<()> {
    let csr =
        |indptr: [u32; 3], indices: [u32; 2]| Csr::<f32>::new([2, 2], indptr, indices, [1.0; 2]);
    let a = csr([0, 1, 2], [0, 1])?;
    let same_as = |other: &dyn opbench_runtime::Output| equivalent(other, &a, Tolerance::DEFAULT);
    same_as(&a.with_values([1.0_f32, 1.00001]))?;
    fails(same_as(&a.with_values([1.0_f32, 1.01])), "got 1.01, expected 1.0");
    fails(same_as(&a.with_values([1.0_f64; 2])), "it is Csr<f64, u32>");
    fails(same_as(&a.to_index::<u64>()), "it is Csr<f32, u64>");
    fails(same_as(&a.to_coo()), "it is Coo<f32, u32>");
    fails(same_as(&a.to_dense()), "it is dense f32 [2, 2]");
    fails(same_as(&csr([0, 2, 2], [0, 1])), "`indptr`: 1 of 3 elements differ");
    fails(same_as(&csr([0, 1, 2], [0, 0])), "`indices`: 1 of 2 elements differ");
    Ok(())
}

#[test]
fn a_failure_names_the_worst_element_both_values_the_count_and_the_tolerance() -> Result<()> {
    let (got, wanted) = (array![[1.0_f32, 2.1], [3.9, 4.0]], array![[1.0_f32, 2.0], [3.0, 4.0]]);
    assert_eq!(
        close(&got, &wanted, Tolerance::DEFAULT).unwrap_err().to_string(),
        "the result: 2 of 4 elements differ; the worst is at [1, 0]: got 3.9, expected 3.0 \
         (tolerance 3.0e-4, from rtol 1.0e-4)\nThe error's norm is 1.7e-1 of the expected norm, \
         and the worst element is off by 3.8e6 units in the last place."
    );
    let huge = |at: u32| Bcoo::<f32>::new(&[1 << 30; 2], Layout::new(0, 2, 0), 1, [7, at], [1.0]);
    fails(close(huge(8), huge(9), Tolerance::DEFAULT), "at [7, 8]: got 1.0, expected 0.0");
    fails(
        close(Array2::<f32>::zeros((2, 3)), Array2::<f32>::zeros((3, 2)), Tolerance::DEFAULT),
        "shape",
    );
    Ok(())
}
