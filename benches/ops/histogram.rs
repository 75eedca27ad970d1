//! Counting values into bins. The short rows are those of MegaBlocks' benchmark.

use opbench::Result;
use opbench::kernels::cuda::CudaTensor;
use opbench::kernels::ops::histogram::{self, Bin};
use opbench::prelude::*;

use crate::sizes::{BOTH, CPU, CUDA};

configs! {
    SHORT { n in [16384], bins in pow2(2..=256), data in ["uniform"] }
    LONG = { n in [1 << 24] }
        * ({ bins in pow2(2..=256), data in ["uniform"] }
            + { bins in [16, 256], data in ["skewed", "equal"] });
    MANYBINS { n in [1 << 20], bins in [1000, 1 << 16], data in ["uniform", "skewed"] }
    TYPES { n in [1 << 18], bins in [8, 200], data in ["uniform"] }
    BATCHES { (batch, n) in [(4096, 64), (16, 16384)], bins in [8, 200] }
    /// With these edges, rivals that round differently still agree on every value's bin.
    FLOATS { n in [16384, 1 << 22], bins in [16, 256], (min, max) in [(0.0, 4.0)] }
}

fn spread(data: String, bins: u64) -> Values {
    match &data[..] {
        "uniform" => Values::from(0..bins),
        "skewed" => Values::zipf(bins, 1.2),
        "equal" => Values::constant(bins / 2),
        other => panic!("`data` is uniform, skewed or equal, not {other}"),
    }
}

fn expected<T: Bin>(x: &[T], bins: usize) -> Vec<u32> {
    histogram::reference(x, bins)
}

#[op_bench(op = "histogram", baseline, types = [i32], check = expected::<T>(x, bins))]
#[op_bench(configs = SHORT * CPU, tags = ["short"])]
#[op_bench(configs = LONG * CPU, tags = ["long"])]
#[op_bench(configs = MANYBINS * CPU, tags = ["manybins"])]
#[op_bench(configs = TYPES * CPU, tags = ["dtypes"], types = [u8, i16, i64])]
fn plain<T: Bin>(
    #[dense(n, values = spread(data, bins))] x: &[T],
    #[out(bins)] counts: &mut [u32],
) {
    counts.fill(0);
    for &value in x {
        if let Some(count) = counts.get_mut(value.into() as usize) {
            *count += 1;
        }
    }
}

#[op_bench(op = "histogram", baseline, types = [i32], check = expected::<T>(x, bins))]
#[op_bench(configs = SHORT * CUDA, tags = ["short"])]
#[op_bench(configs = LONG * CUDA, tags = ["long"])]
#[op_bench(configs = MANYBINS * CUDA, tags = ["manybins"])]
#[op_bench(configs = TYPES * CUDA, tags = ["dtypes"], types = [u8, i16, i64])]
fn atomics<T: Bin>(
    gpu: &Gpu,
    #[dense(n, values = spread(data, bins))] x: &CudaSlice<T>,
    #[out(bins)] counts: &mut CudaSlice<u32>,
) -> Result<()> {
    histogram::cuda::global_atomics(gpu, x, counts)
}

#[op_bench(op = "histogram", types = [i32])]
#[op_bench(configs = SHORT * BOTH, tags = ["short"])]
#[op_bench(configs = LONG * BOTH, tags = ["long"])]
#[op_bench(configs = MANYBINS * BOTH, tags = ["manybins"])]
#[op_bench(configs = TYPES * BOTH, tags = ["dtypes"], types = [u8, i16, i64])]
fn opbench<B: Backend, T: Bin>(
    backend: &B,
    #[dense(n, values = spread(data, bins))] x: &B::Slice<T>,
    #[out(bins)] counts: &mut B::Slice<u32>,
) -> Result<()> {
    backend.histogram(x, counts)
}

fn expected_batched(x: &[i32], n: usize, bins: usize) -> Vec<u32> {
    x.chunks(n).flat_map(|row| expected(row, bins)).collect()
}

#[op_bench(
    op = "histogram", name = "plain", baseline, configs = BATCHES, tags = ["batched"],
    check = expected_batched(x, n, bins),
)]
fn plain_batched(
    n: usize,
    bins: usize,
    #[dense(batch, n, values = 0..bins)] x: &[i32],
    #[out(batch, bins)] counts: &mut [u32],
) {
    x.chunks(n).zip(counts.chunks_mut(bins)).for_each(|(row, counts)| plain(row, counts));
}

#[op_bench(op = "histogram", name = "opbench", configs = BATCHES, tags = ["batched"])]
fn batched(
    #[dense(batch, n, values = 0..bins)] x: ArrayView2<i32>,
    #[out(batch, bins)] counts: ArrayViewMut2<u32>,
) -> Result<()> {
    histogram::batched(x, counts)
}

fn expected_histc(x: &[f32], bins: usize, min: f32, max: f32) -> Result<Vec<u32>> {
    histogram::histc_reference(x, min, max, bins)
}

#[op_bench(
    op = "histc", name = "plain", baseline, configs = FLOATS, tags = ["histc"],
    check = expected_histc(x, bins, min, max),
)]
fn plain_histc(
    #[dense(n, values = normal(2, 1))] x: &[f32],
    min: f64,
    max: f64,
    #[out(bins)] counts: &mut [u32],
) {
    let (last, scale) = (counts.len() - 1, counts.len() as f64 / (max - min));
    counts.fill(0);
    for value in x.iter().map(|&value| f64::from(value)) {
        if (min..=max).contains(&value) {
            counts[(((value - min) * scale) as usize).min(last)] += 1;
        }
    }
}

#[op_bench(op = "histc", name = "opbench", configs = FLOATS, tags = ["histc"])]
fn histc(
    #[dense(n, values = normal(2, 1))] x: &[f32],
    min: f32,
    max: f32,
    #[out(bins)] counts: &mut [u32],
) -> Result<()> {
    histogram::histc(x, min, max, counts)
}

#[op_bench(
    op = "histogram", name = "atomics", baseline, configs = BATCHES * CUDA, tags = ["batched"],
    check = expected_batched(x, n, bins),
)]
fn atomics_batched(
    gpu: &Gpu,
    #[dense(batch, n, values = 0..bins)] x: &CudaTensor<i32>,
    #[out(batch, bins)] counts: &mut CudaTensor<u32>,
) -> Result<()> {
    histogram::cuda::batched_by_atomics(gpu, x, counts)
}

#[op_bench(op = "histogram", name = "opbench", configs = BATCHES * CUDA, tags = ["batched"])]
fn batched_on_gpu(
    gpu: &Gpu,
    #[dense(batch, n, values = 0..bins)] x: &CudaTensor<i32>,
    #[out(batch, bins)] counts: &mut CudaTensor<u32>,
) -> Result<()> {
    histogram::cuda::batched(gpu, x, counts)
}

#[op_bench(
    op = "histc", name = "atomics", baseline, configs = FLOATS * CUDA, tags = ["histc"],
    check = expected_histc(x, bins, min, max),
)]
fn atomics_histc(
    gpu: &Gpu,
    #[dense(n, values = normal(2, 1))] x: &CudaSlice<f32>,
    min: f32,
    max: f32,
    #[out(bins)] counts: &mut CudaSlice<u32>,
) -> Result<()> {
    histogram::cuda::histc_by_atomics(gpu, x, min, max, counts)
}

#[op_bench(op = "histc", name = "opbench", configs = FLOATS * CUDA, tags = ["histc"])]
fn histc_on_gpu(
    gpu: &Gpu,
    #[dense(n, values = normal(2, 1))] x: &CudaSlice<f32>,
    min: f32,
    max: f32,
    #[out(bins)] counts: &mut CudaSlice<u32>,
) -> Result<()> {
    histogram::cuda::histc(gpu, x, min, max, counts)
}
