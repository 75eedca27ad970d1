//! A user's own `Input`, `Output` and `Backend`.

use opbench::kernels::ops::histogram::Bin;
use opbench::kernels::{DType, Host};
use opbench::prelude::*;
use opbench::{Data, Input, Output, Result, Source};

/// Built from one of opbench's types, and changed in place.
#[derive(Clone)]
struct Stack(Vec<f32>);

impl Input for Stack {
    const ON_GPU: bool = false;
    const DTYPE: Option<DType> = Some(DType::F32);

    fn build(source: &Source<'_>) -> Result<Self> {
        source.build().map(Self)
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        self.clone_from(original);
        Ok(())
    }
}

impl Output for Stack {
    fn to_data(&self) -> Result<Data> {
        self.0.to_data()
    }
}

#[op_bench(op = "reverse", baseline, configs = { n in [33] })]
fn slice(#[dense(n)] x: &mut [f32]) {
    x.reverse();
}

#[op_bench(op = "reverse", configs = { n in [33] })]
fn stack(#[dense(n)] x: &mut Stack) {
    x.0.reverse();
}

/// Made from the source's shape, parameters and seed.
struct Ramp(Vec<u64>);

impl Input for Ramp {
    fn build(source: &Source<'_>) -> Result<Self> {
        let step: u64 = source.param("step")?;
        let start = source.seed() % 100;
        Ok(Self((0..source.shape()[0] as u64).map(|at| start + step * at).collect()))
    }
}

/// An output with several fields.
struct Ends {
    span: u64,
    count: u64,
}

impl Output for Ends {
    fn to_data(&self) -> Result<Data> {
        [self.span.to_data(), self.count.to_data()].into_iter().collect()
    }
}

fn expected_ends(n: u64, step: u64) -> (u64, u64) {
    ((n - 1) * step, n)
}

#[op_bench(configs = { n in [5], step in [3] }, check = expected_ends(n, step))]
fn ends(#[input(n)] ramp: &Ramp) -> Ends {
    Ends { span: ramp.0[ramp.0.len() - 1] - ramp.0[0], count: ramp.0.len() as u64 }
}

/// It has the methods of the release and no others, so every later method needs a default.
#[derive(Clone)]
struct Wrapper;

impl Backend for Wrapper {
    type Slice<T: Element> = [T];
    type Tensor<T: Element> = Tensor<T>;
    type Coo<T: Element> = Coo<T>;
    type Csr<T: Element> = Csr<T>;

    fn cat<T: Element>(&self, inputs: &[Tensor<T>], dim: isize, out: &mut Tensor<T>) -> Result<()> {
        Host.cat(inputs, dim, out)
    }

    fn histogram<T: Bin>(&self, x: &[T], counts: &mut [u32]) -> Result<()> {
        Host.histogram(x, counts)
    }

    fn coalesce<T: Element>(&self, x: &Coo<T>) -> Result<Coo<T>> {
        Host.coalesce(x)
    }

    fn to_dense<T: Element>(&self, x: &Coo<T>, out: &mut [T]) -> Result<()> {
        Host.to_dense(x, out)
    }

    fn spmv<T: Element>(&self, a: &Csr<T>, x: &[T], y: &mut [T]) -> Result<()> {
        Host.spmv(a, x, y)
    }

    fn spmm<T: Element>(&self, a: &Csr<T>, b: &[T], n: usize, c: &mut [T]) -> Result<()> {
        Host.spmm(a, b, n, c)
    }

    fn sddmm<T: Element>(&self, a: &Csr<T>, x: &[T], y: &[T], k: usize, z: &mut [T]) -> Result<()> {
        Host.sddmm(a, x, y, k, z)
    }
}

#[op_bench(op = "product", baseline, configs = { n in [40] })]
fn built_in(
    host: &Host,
    #[sparse(n, n, nnz = 3 * n)] a: &Csr<f32>,
    #[dense(n)] x: &[f32],
    #[out(n)] y: &mut [f32],
) -> Result<()> {
    host.spmv(a, x, y)
}

#[op_bench(op = "product", configs = { n in [40] })]
fn wrapped(
    #[sparse(n, n, nnz = 3 * n)] a: &Csr<f32>,
    #[dense(n)] x: &[f32],
    #[out(n)] y: &mut [f32],
) -> Result<()> {
    Wrapper.spmv(a, x, y)
}

opbench::main!();
