//! Every op against dense, on every layout up to rank 4.

use opbench_kernels::ndarray::{ArrayD, Axis};
use opbench_kernels::ops::*;
use opbench_kernels::sparse::{Layout, subsets};
use opbench_kernels::{Complex32, Complex64, Element, Error, Tensor, bf16, f16};
use opbench_runtime::check::{DenseOp, Tolerance, written};
use opbench_runtime::{Dense, Output, Result, Sparse};

use crate::{SIZES, dense, fails, layouts, passes, raw_matrix, recipes, signed};

/// Evaluates `$body` with `$x` as the recipe's tensor, in each format that can hold it.
macro_rules! in_each_format {
    ($recipe:expr, $layout:expr, $T:ty, |$x:ident| $body:expr) => {{
        let $x = $recipe.bcoo::<$T, u32>(1)?;
        passes($body, &$x);
        let $x = $recipe.coo::<$T, u32>(1)?;
        passes($body, &$x);
        if $layout.n_sparse == 2 {
            let $x = $recipe.bcsr::<$T, u32>(1)?;
            passes($body, &$x);
        }
        if $layout.rank() == 2 {
            let $x = $recipe.csr::<$T, u32>(1)?;
            passes($body, &$x);
        }
    }};
}
pub(crate) use in_each_format;

fn all_recipes() -> impl Iterator<Item = (&'static [usize], Layout, Sparse)> {
    layouts().flat_map(|(shape, layout)| recipes(shape, layout).map(|one| (shape, layout, one)))
}

#[test]
fn to_dense_matches() -> Result<()> {
    for (shape, layout, recipe) in all_recipes() {
        in_each_format!(recipe, layout, f32, |x| {
            let plain = Tensor::new(shape, to_dense::reference(&x)?);
            dense::identity().check_paths(&x, plain, written(shape, |y| to_dense::to_dense(&x, y)))
        });
    }
    Ok(())
}

#[test]
fn coalesce_and_sparse_add_match() -> Result<()> {
    for (.., recipe) in all_recipes() {
        let (a, b) = (recipe.coo::<f32, u32>(1)?, recipe.coo::<f32, u32>(2)?);
        let (plain, tuned) = (coalesce::reference(&a), coalesce::coalesce(&a));
        passes(dense::identity().check_paths(&a, plain, tuned), &a);
        let (plain, tuned) = (sparse_add::coo_reference(&a, &b), sparse_add::coo(&a, &b));
        passes(dense::add().check_paths((&a, &b), plain, tuned), (&a, &b));
    }
    Ok(())
}

#[test]
fn coo_to_csr_and_its_sum_match_on_matrices_and_refuse_other_ranks() -> Result<()> {
    for (shape, _, recipe) in all_recipes() {
        let x = recipe.coo::<f32, u32>(1)?;
        if shape.len() != 2 {
            fails(coo_to_csr::coo_to_csr(&x), &format!("{shape:?}"));
            continue;
        }
        let (plain, tuned) = (coo_to_csr::reference(&x), coo_to_csr::coo_to_csr(&x));
        passes(dense::identity().check_paths(&x, plain, tuned), &x);
        let (a, b) = (recipe.csr::<f32, u32>(1)?, recipe.csr::<f32, u32>(2)?);
        let (plain, tuned) = (sparse_add::csr_reference(&a, &b), sparse_add::csr(&a, &b));
        passes(dense::add().check_paths((&a, &b), plain, tuned), (&a, &b));
    }
    Ok(())
}

#[test]
fn sparse_cat_matches_and_refuses_dense_dimensions() -> Result<()> {
    for (shape, layout, recipe) in all_recipes() {
        let other = crate::raw(shape, layout).nnz(3);
        for dim in 0..shape.len() {
            let verdict = |args: &dyn Output, joined: Result<opbench_runtime::Data>| match joined {
                Err(Error::Unsupported(cause)) if dim >= shape.len() - layout.n_dense => {
                    assert!(cause.contains(&format!("dense in layout {layout}")), "{cause}");
                }
                joined => passes(dense::cat(dim).check(args, joined), (&recipe, dim)),
            };
            let [a, b] = &[recipe.bcoo::<f32, u32>(1)?, other.bcoo(2)?];
            let joined = sparse_cat::bcoo(&[a.clone(), b.clone()], dim as isize);
            verdict(&(a, b), joined.and_then(|joined| joined.to_data()));
            if layout.n_sparse == 2 {
                let [a, b] = &[a.to_bcsr()?, b.to_bcsr()?];
                let joined = sparse_cat::bcsr(&[a.clone(), b.clone()], dim as isize);
                verdict(&(a, b), joined.and_then(|joined| joined.to_data()));
            } else {
                fails(a.to_bcsr(), "BCSR needs 2 sparse dimensions");
            }
        }
    }
    Ok(())
}

#[test]
fn dot_general_matches_with_any_batch_and_contracting_dimensions() -> Result<()> {
    for (shape, layout) in layouts() {
        let recipe = crate::raw(shape, layout);
        for paired in subsets(&Vec::from_iter(0..shape.len())) {
            for (batch, contracting) in (0..=paired.len()).map(|at| paired.split_at(at)) {
                let (b, dims) = dense::pairing(shape, batch, contracting);
                let (b, op) = (signed::<f32>(&b, 2), dense::dot_general(dims.clone()));
                let op = op.tolerance(Tolerance::matrix_product(f32::DTYPE));
                in_each_format!(recipe, layout, f32, |a| {
                    op.check((&a, &b), dot_general::dot_general(&a, b.view(), &dims))
                });
            }
        }
    }
    Ok(())
}

fn matrix_products_match<T: Element>() -> Result<()> {
    let tolerance = Tolerance::matrix_product(T::DTYPE);
    let (matmul, sampled) =
        (dense::matmul().tolerance(tolerance), dense::sddmm().tolerance(tolerance));
    for [rows, cols, n] in [[7, 5, 3], [1, 40, 17], [9, 1, 1], [0, 4, 2], [4, 0, 2], [3, 3, 0]] {
        let a = raw_matrix(rows, cols).csr::<T, u32>(1)?;
        let (x, b, left) = (signed(&[cols], 2), signed(&[cols, n], 3), signed(&[rows, n], 4));
        let y = written(&[rows], |y| spmv::spmv(&a, x.storage(), y));
        passes(matmul.check_paths((&a, &x), spmv::reference(&a, x.storage()), y), &a);
        let c = written(&[rows, n], |c| spmm::spmm(&a, b.storage(), n, c));
        passes(matmul.check((&a, &b), c), &a);
        let out = written(&[a.nnz()], |out| sddmm::sddmm(&a, left.storage(), b.storage(), n, out))?;
        passes(sampled.check((&a, &left, &b), a.with_values(out.storage())), &a);
    }
    Ok(())
}

#[test]
fn matrix_products_match_in_every_kind_of_type() -> Result<()> {
    matrix_products_match::<f32>()?;
    matrix_products_match::<f64>()?;
    matrix_products_match::<f16>()?;
    matrix_products_match::<bf16>()?;
    matrix_products_match::<i32>()?;
    matrix_products_match::<Complex32>()?;
    matrix_products_match::<Complex64>()
}

#[test]
fn dense_ops_match_at_any_rank_and_strides() -> Result<()> {
    let relu = DenseOp::new(|x: ArrayD<f64>| x.mapv(|value| value.max(0.0)));
    let counts = DenseOp::new(|x: ArrayD<i32>| {
        let last = Axis(x.ndim() - 1);
        let bins = [0, 1].map(|bin| x.mapv(|value| u32::from(value == bin)).sum_axis(last));
        opbench_kernels::ndarray::stack(last, &[bins[0].view(), bins[1].view()])
    });
    for shape in (0..=4).map(|rank| &SIZES[..rank]) {
        let (rank, a) = (shape.len(), signed::<f32>(shape, 1));
        let reversed = Vec::from_iter((0..rank).rev());
        let strided = Dense::new(shape).values(-1.0..3.0).order(&reversed).steps(&vec![2; rank]);
        let (b, mut out) = (strided.generate::<f32>(2)?, Tensor::zeros(shape)?);
        elementwise::add(a.view(), b.view(), out.view_mut())?;
        passes(dense::add().check((&a, &b), &out), shape);
        elementwise::relu(b.view(), out.view_mut())?;
        passes(relu.check(&b, &out), shape);
        for dim in 0..rank {
            let mut out = Tensor::zeros(&cat::output_shape(&[shape, shape], dim as isize)?)?;
            cat::cat(&[a.view(), b.view()], dim as isize, out.view_mut())?;
            passes(dense::cat(dim).check((&a, &b), out), (shape, dim));
        }
        if let Some((_, batch)) = shape.split_last() {
            let (x, mut out) =
                (strided.generate::<i32>(3)?, Tensor::zeros(&[batch, &[2]].concat())?);
            histogram::batched(x.view(), out.view_mut())?;
            passes(counts.check(x, out), shape);
        }
    }
    Ok(())
}
