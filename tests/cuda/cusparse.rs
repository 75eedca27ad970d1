use opbench::kernels::cuda::cusparse::Plan;
use opbench::kernels::cuda::{CudaCoo, CudaCsr, CudaTensor, Gpu};
use opbench::kernels::ops::dot_general::{self, Dims};
use opbench::kernels::ops::{coalesce, coo_to_csr, sddmm, sparse_add, spmm, spmv, to_dense};
use opbench::kernels::sparse::Layout;
use opbench::kernels::{Element, Error, Result, Scalar, Tensor};

use crate::sparse::{random_bcoo, random_coo};
use crate::support::cards::is_emulated;
use crate::{Random, a_card, assert_same, is_child, with_gpu};

fn cusparse() -> Result<(), String> {
    if is_child() {
        return Ok(());
    }
    a_card()?;
    let plan = |gpu: Gpu| {
        let x = CudaCoo::<f32>::upload(&gpu, &random_coo(&[2, 2], 2, 1)?)?;
        Plan::coalesce(&gpu, &x).map(drop)
    };
    match Gpu::new(0).and_then(plan) {
        Err(Error::Unsupported(why)) if why.starts_with("no cuSPARSE") && !is_emulated() => {
            Err(why)
        }
        _ => Ok(()),
    }
}

/// A benchmark runs a plan many times.
fn twice<R>(plan: Result<Plan<'_, R>>) -> Result<R> {
    let mut plan = plan?;
    plan.run().and_then(|_| plan.run())
}

fn check_dense_results<T: Element>(gpu: &Gpu) -> Result<()> {
    let (mut random, n) = (Random::new(), 8);
    let coo = coalesce::reference(&random_coo::<T>(&[30, 40], 2, 200)?);
    let csr = coo.to_csr()?;
    let [x, b, v] = [30 * n, 40 * n, 40].map(|len| random.values(len, -4, 5));
    let (a, entries) = (CudaCsr::upload(gpu, &csr)?, CudaCoo::upload(gpu, &coo)?);
    let on_gpu = (gpu.upload(&x)?, gpu.upload(&b)?, gpu.upload(&v)?);
    let cases = [
        ("spmv", spmv::reference(&csr, &v)?),
        ("spmm", spmm::reference(&csr, &b, n)?),
        ("sddmm", sddmm::reference(&csr, &x, &b, n)?),
        ("to_dense", to_dense::reference(&coo)?),
    ];
    for (op, expected) in cases {
        let mut out = gpu.upload(&vec![T::from_scalar(Scalar::Real(f64::NAN)); expected.len()])?;
        twice(match op {
            "spmv" => Plan::spmv(gpu, &a, &on_gpu.2, &mut out),
            "spmm" => Plan::spmm(gpu, &a, &on_gpu.1, n, &mut out),
            "sddmm" => Plan::sddmm(gpu, &a, &on_gpu.0, &on_gpu.1, n, &mut out),
            _ => Plan::to_dense(gpu, &entries, &mut out),
        })?;
        assert_same(&gpu.download(&out)?, &expected, op);
    }
    Ok(())
}

fn dense_results_match_the_references_whatever_the_output_held() {
    with_gpu(|gpu| check_dense_results::<f32>(gpu).and(check_dense_results::<f64>(gpu)));
}

fn check_sparse_results<T: Element>(gpu: &Gpu) -> Result<()> {
    let raw = random_coo::<T>(&[30, 40], 2, 700)?;
    let x = CudaCoo::upload(gpu, &raw)?;
    assert_eq!(twice(Plan::coalesce(gpu, &x))?.download(gpu)?, coalesce::reference(&raw));
    let (a, b) =
        (coo_to_csr::reference(&raw)?, coo_to_csr::reference(&random_coo(&[30, 40], 2, 300)?)?);
    assert_eq!(twice(Plan::coo_to_csr(gpu, &x))?.download(gpu)?, a);
    let sum = twice(Plan::sparse_add(gpu, &CudaCsr::upload(gpu, &a)?, &CudaCsr::upload(gpu, &b)?))?;
    assert_eq!(sum.download(gpu)?, sparse_add::csr_reference(&a, &b)?);
    Ok(())
}

fn sparse_results_match_the_references() {
    with_gpu(|gpu| check_sparse_results::<f32>(gpu).and(check_sparse_results::<f64>(gpu)));
}

fn a_batched_product_matches_the_reference() {
    with_gpu(|gpu| {
        let mut random = Random::new();
        let a = random_bcoo::<f32>(&mut random, &[3, 5, 6], Layout::new(1, 2, 0), 9)?;
        let b = Tensor::new(&[3, 6, 4], random.values(72, -4, 5))?;
        let dims = Dims { contracting: [vec![2], vec![1]], batch: [vec![0], vec![0]] };
        let mut out = CudaTensor::zeros(gpu, &[3, 5, 4])?;
        twice(Plan::dot_general(gpu, &a, &CudaTensor::upload(gpu, &b)?, &dims, &mut out))?;
        assert_eq!(out.download(gpu)?, dot_general::reference(&a, b.view(), &dims)?);
        Ok(())
    });
}

crate::tests![needs cusparse:
    dense_results_match_the_references_whatever_the_output_held,
    sparse_results_match_the_references,
    a_batched_product_matches_the_reference,
];
