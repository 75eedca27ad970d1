//! The release's functions and types, called from ordinary code.

#[test]
fn the_manual_s_checks() -> opbench::Result<()> {
    use opbench::Sparse;
    use opbench::check::{DenseOp, Tolerance, written};
    use opbench::kernels::ndarray::{Array1, Array2};
    use opbench::kernels::ops::spmv;

    let a = Sparse::new(&[5, 4]).nnz(12).raw().values(-1.0..1.0).csr::<f32, u32>(0)?;
    let x = [1.0, -2.0, 0.0, 0.5];
    let op = DenseOp::new(|(a, x): (Array2<f64>, Array1<f64>)| a.dot(&x))
        .tolerance(Tolerance::DEFAULT.rtol(1e-5));

    op.check((&a, x), written(&[5], |y| spmv::spmv(&a, &x, y)))?;
    op.with_respect_to(&[1])
        .check_vjp((&a, x), |cotangent: Vec<f32>| spmv::vjp_reference(&a, &x, &cotangent))?;
    Ok(())
}

#[test]
fn the_manual_s_kernels() -> opbench::Result<()> {
    use opbench::kernels::ops::{coo_to_csr::coo_to_csr, spmv::spmv};
    use opbench::kernels::sparse::Coo;

    // The rows, then the columns, of three entries in any order. Duplicates add up.
    let entries = Coo::<f32>::new(&[2, 3], 2, [1, 0, 1, 2, 0, 2], [1.0, 2.0, 3.0])?;
    let mut y = [0.0; 2];
    spmv(&coo_to_csr(&entries)?, &[1.0, 10.0, 100.0], &mut y)?;
    assert_eq!(y, [2.0, 400.0]);
    Ok(())
}

#[test]
fn the_manual_s_prepared_products() -> opbench::Result<()> {
    use opbench::kernels::ops::{spmm, spmv};
    use opbench::kernels::sparse::Csr;

    let a = Csr::<f32>::new([2, 2], [0, 2, 3], [0, 1, 0], [1.0, 2.0, 3.0])?;
    let mut y = [0.0; 2];
    spmv::Prepared::new(&a).multiply(&[1.0, 10.0], &mut y)?;
    assert_eq!(y, [21.0, 3.0]);

    // This form is for one width of the dense matrices, here 2.
    let mut c = [0.0; 4];
    spmm::Prepared::new(&a, 2).multiply(&[1.0, 0.0, 0.0, 1.0], &mut c)?;
    assert_eq!(c, [1.0, 2.0, 3.0, 0.0]);
    Ok(())
}

#[test]
fn configs_can_be_listed_and_drawn() -> opbench::Result<()> {
    use opbench::{Config, Configs, Device, Fuzzer, Sample, Value};

    opbench::configs! { LIST { n in pow2(2..=8), device in [Cpu] } }
    opbench::fuzzed_params! { SPACE { n in 5..=5 } }
    let (list, space): (Configs, Fuzzer) = (LIST, SPACE);

    let configs: Vec<Config> = list.list(0, "op", 0)?;
    assert_eq!(configs[2].to_string(), "n=8,device=cpu");
    assert_eq!(configs[0].get::<Device>("device")?, Device::Cpu);
    assert_eq!(configs[0].iter().next(), Some(("n", &Value::Int(2))));
    let Sample { config, rejected, .. } = space.draw(0, "op", 0)?;
    assert_eq!((config.get::<u8>("n")?, rejected), (5, 0));
    Ok(())
}

#[test]
fn tensors_can_be_generated_and_compared() -> opbench::Result<()> {
    use opbench::check::{Tolerance, close, equivalent};
    use opbench::prelude::*;
    use opbench::{Dense, Error, Pattern, Sparse};

    let strided = Dense::new(&[3, 4]).steps(&[1, 2]).order(&[1, 0]).offset(1).generate::<f32>(7)?;
    close(&strided, Dense::new(&[3, 4]).generate::<f32>(7)?, Tolerance::EXACT)?;

    let recipe = Sparse::new(&[9, 9]).density(0.2).pattern(Pattern::Banded(2));
    let coo: Coo<f64> = recipe.clone().values(Values::normal(0.0, 1.0)).coo(1)?;
    let csr: Csr<f64, u64> = coo.to_csr()?.to_index()?;
    close(&csr, coo.to_dense()?, Tolerance::DEFAULT.rtol(1e-12))?;
    equivalent(csr.to_coo()?.to_index::<u32>()?, coo.clone(), Tolerance::EXACT)?;
    assert_eq!([&coo].map(Coo::nnz), [Csr::nnz(&csr)]);
    assert_eq!(recipe.bcsr::<f32, u32>(1)?.to_bcoo()?.layout(), Layout::new(0, 2, 0));
    assert!(matches!(close([1_u8], [2_u8], Tolerance::DEFAULT), Err(Error::Invalid(_))));
    assert!(matches!(opbench::skip("why"), Error::Unsupported(_)));
    Ok(())
}

/// It needs a GPU to run, so it is only compiled.
#[expect(dead_code)]
fn device_tensors(gpu: &opbench::prelude::Gpu) -> opbench::Result<usize> {
    use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaCoo, CudaCsr, CudaSlice};

    let recipe = opbench::Sparse::new(&[4, 4]).nnz(3);
    let mut coo: CudaCoo<f32> = CudaCoo::upload(gpu, &recipe.coo(0)?)?;
    let csr = CudaCsr::<f32, u32>::upload(gpu, &recipe.csr(0)?)?;
    let bcoo: CudaBcoo<f32> = CudaBcoo::upload(gpu, &recipe.bcoo(0)?)?;
    let bcsr: CudaBcsr<f32> = CudaBcsr::upload(gpu, &recipe.bcsr(0)?)?;
    let indptr: &CudaSlice<u32> = csr.indptr();
    gpu.copy(csr.values(), coo.values_mut())?;
    Ok(indptr.len() + coo.download(gpu)?.nnz() + bcoo.nse() + bcsr.layout().rank())
}
