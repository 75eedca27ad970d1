//! The ops' derivatives against differences of the dense ops.

use opbench_kernels::ndarray::Array1;
use opbench_kernels::ops::{dot_general, sddmm, spmm, spmv, to_dense};
use opbench_kernels::{Complex32, Complex64, Element, Tensor};
use opbench_runtime::check::{DenseOp, Tolerance, written};
use opbench_runtime::{Dense, Result};

use crate::ops::in_each_format;
use crate::{dense, fails, layouts, passes, raw, raw_matrix, signed};

fn matrix_products_have_the_dense_jacobians<T: Element>() -> Result<()> {
    let tolerance = Tolerance::matrix_product(T::DTYPE);
    let (matmul, sampled) =
        (dense::matmul().tolerance(tolerance), dense::sddmm().tolerance(tolerance));
    let (a, n) = (raw_matrix(5, 4).csr::<T, u32>(1)?, 3);
    let (x, b, left) = (signed::<T>(&[4], 2), signed::<T>(&[4, n], 3), signed::<T>(&[5, n], 4));
    let (vector, right, factor) = (x.storage(), b.storage(), left.storage());
    let blank = |len| vec![T::ONE; len];

    matmul.check_jvp((&a, &x), |(d_a, d_x): (Vec<T>, Vec<T>)| {
        written(&[5], |out| spmv::jvp(&a, vector, &d_a, &d_x, out))
    })?;
    matmul.check_vjp((&a, &x), |cotangent: Vec<T>| {
        let mut grads = (blank(a.nnz()), blank(4));
        spmv::vjp(&a, vector, &cotangent, &mut grads.0, &mut grads.1).map(|()| grads)
    })?;
    matmul.check_jvp((&a, &b), |(d_a, d_b): (Vec<T>, Vec<T>)| {
        written(&[5, n], |out| spmm::jvp(&a, right, n, &d_a, &d_b, out))
    })?;
    matmul.check_vjp((&a, &b), |cotangent: Vec<T>| {
        let mut grads = (blank(a.nnz()), blank(4 * n));
        spmm::vjp(&a, right, n, &cotangent, &mut grads.0, &mut grads.1).map(|()| grads)
    })?;
    sampled.check_jvp((&a, &left, &b), |(d_a, d_x, d_y): (Vec<T>, Vec<T>, Vec<T>)| {
        let mut out = blank(a.nnz());
        sddmm::jvp(&a, factor, right, n, &d_a, &d_x, &d_y, &mut out)?;
        a.with_values(out)
    })?;
    sampled.check_vjp((&a, &left, &b), |cotangent: Vec<T>| {
        let stored = to_dense::vjp_reference(&a, &cotangent)?;
        let mut grads = (blank(a.nnz()), blank(5 * n), blank(4 * n));
        sddmm::vjp(&a, factor, right, n, &stored, &mut grads.0, &mut grads.1, &mut grads.2)
            .map(|()| grads)
    })
}

#[test]
fn spmv_spmm_and_sddmm() -> Result<()> {
    matrix_products_have_the_dense_jacobians::<f32>()?;
    matrix_products_have_the_dense_jacobians::<f64>()?;
    matrix_products_have_the_dense_jacobians::<Complex32>()?;
    matrix_products_have_the_dense_jacobians::<Complex64>()
}

#[test]
fn to_dense_in_every_layout() -> Result<()> {
    for (shape, layout) in layouts() {
        let (recipe, op) = (raw(shape, layout).nnz(2), dense::identity());
        in_each_format!(recipe, layout, f32, |x| {
            let len = x.values().len();
            op.check_jvp(&x, |d: Vec<f32>| written(shape, |out| to_dense::jvp(&x, &d, out))).and(
                op.check_vjp(&x, |c: Vec<f32>| written(&[len], |out| to_dense::vjp(&x, &c, out))),
            )
        });
    }
    Ok(())
}

#[test]
fn dot_general_in_every_layout() -> Result<()> {
    for (shape, layout) in layouts() {
        let (rank, shape) = (shape.len(), &[2, 2, 3, 2][..shape.len()]);
        let (batch, contracting) =
            (&[0][..usize::from(rank > 2)], Vec::from_iter(rank.checked_sub(1)));
        let (b, dims) = dense::pairing(shape, batch, &contracting);
        let (recipe, b) = (raw(shape, layout).nnz(2), signed::<f32>(&b, 2));
        let op = dense::dot_general(dims.clone()).tolerance(Tolerance::matrix_product(f32::DTYPE));
        in_each_format!(recipe, layout, f32, |a| {
            let forward = op.check_jvp((&a, &b), |(d_a, d_b): (Vec<f32>, Tensor<f32>)| {
                dot_general::jvp(&a, b.view(), &dims, &d_a, d_b.view())
            });
            forward.and(op.check_vjp((&a, &b), |cotangent: Tensor<f32>| {
                dot_general::vjp(&a, b.view(), &dims, cotangent.view())
            }))
        });
    }
    Ok(())
}

#[test]
fn curved_functions_meet_the_tolerance_of_f64_and_a_slightly_wrong_slope_does_not() -> Result<()> {
    let op = DenseOp::new(|x: Array1<f64>| x.ln() + x.sin() + x.sqrt());
    let x =
        Array1::from(Dense::new(&[200]).values(0.002..4.0).generate::<f64>(0)?.storage().to_vec());
    let slope = x.recip() + x.cos() + 0.5 / x.sqrt();
    op.check_jvp(&x, |tangent: Array1<f64>| tangent * &slope)?;
    fails(
        op.check_jvp(&x, |tangent: Array1<f64>| tangent * &slope * (1.0 + 1e-8)),
        "elements differ",
    );
    Ok(())
}

#[test]
fn a_real_argument_of_a_complex_op_gets_a_real_gradient() -> Result<()> {
    let (x, z) = (2.0_f64, Complex64::new(0.5, -3.0));
    let op = DenseOp::new(|(x, z): (dense::Array, dense::Array)| x * z);
    op.check_jvp((x, z), |(d_x, d_z): (Vec<f64>, Vec<Complex64>)| z * d_x[0] + d_z[0] * x)?;
    op.check_vjp((x, z), |c: Vec<Complex64>| ((c[0] * z).re, c[0] * x))
}

#[test]
fn only_the_chosen_arguments_count() -> Result<()> {
    let args = ([1.0_f32, 2.0], [3.0_f32, 4.0], [5, 6]);
    let op = || DenseOp::new(|(a, b, c): (Array1<f64>, Array1<f64>, Array1<f64>)| a + b + c);
    let right_for_the_second = |c: Vec<f32>| ([0.0_f32; 2], c, [0; 2]);
    fails(op().check_vjp(args, right_for_the_second), "Jacobian of argument 0");
    op().with_respect_to(&[1]).check_vjp(args, right_for_the_second)?;
    op().with_respect_to(&[1]).check_vjp(args, |c: Vec<f32>| c)?;
    op().with_respect_to(&[1]).check_jvp(args, |(_, d_b, _): (Vec<f32>, Vec<f32>, Vec<i32>)| d_b)
}

#[test]
fn mistakes_in_the_call_are_named() {
    let (op, x) = (dense::identity, [1.0_f32, 2.0]);
    let same = |c: Vec<f32>| c;
    fails(op().with_respect_to(&[1]).check_vjp(x, same), "argument 1 is missing");
    fails(op().with_respect_to(&[]).check_vjp(x, same), "no argument to differentiate");
    fails(op().check_vjp([1, 2], same), "no argument to differentiate");
    fails(op().check_vjp(x, |c: Vec<f32>| (c.clone(), c)), "gives 2 gradients");
    fails(op().check_vjp(x, |c: Vec<f32>| c[0]), "has 1 values, not 2");
    fails(op().check_jvp(x, |d: Vec<f32>| d[0]), "its shape is [], expected [2]");
    fails(op().check_jvp((x, x), same), "it takes 1 tensors, not 2");
    fails(op().check_jvp(vec![0.0_f32; 5000], same), "5000 x 5000 entries");
    fails(DenseOp::new(same).check_jvp(x, same), "must work in f64");
    fails(DenseOp::new(|x: Array1<f64>| x.sqrt()).check_jvp([0.0], same), "NaN");
}
