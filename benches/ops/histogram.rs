//! Counting values into bins. The short rows are those of MegaBlocks' benchmark.

use opbench::kernels::ops::histogram::{Bin, cuda, histc_reference, reference};

use crate::common::*;

configs! {
    SIZES = { n in [16384], bins in pow2(2..=256), data in ["uniform"], tags = ["short"] }
        + { n in [1 << 24], bins in pow2(2..=256), data in ["uniform"], tags = ["long"] }
        + { n in [1 << 24], bins in [16, 256], data in ["skewed", "equal"], tags = ["long"] }
        + { n in [1 << 20], bins in [1000, 1 << 16], data in ["uniform", "skewed"] }
            * { tags = ["manybins"] };
    TYPES { n in [1 << 18], bins in [8, 200], data in ["uniform"], tags = ["dtypes"] }
    BATCHES { (batch, n) in [(4096, 64), (16, 16384)], bins in [8, 200], tags = ["batched"] }
    /// With these edges, rivals that round differently still agree on every value's bin.
    FLOATS { n in [16384, 1 << 22], bins in [16, 256], (min, max) in [(0.0, 4.0)] }
}

fuzzed_params! {
    ANY_SIZE {
        n in loguniform(1 << 8..=1 << 22),
        bins in loguniform(2..=1 << 16),
        data in { "uniform" => 0.5, "skewed" => 0.4, "equal" => 0.1 },
    }
}

fn spread(data: String, bins: u64) -> Values {
    match &data[..] {
        "uniform" => Values::from(0..bins),
        "skewed" => Values::zipf(bins, 1.2),
        "equal" => Values::constant(bins / 2),
        other => panic!("`data` is uniform, skewed or equal, not {other}"),
    }
}

#[op_bench(configs = SIZES * BOTH, types = [i32])]
#[op_bench(configs = ANY_SIZE * CPU, tags = ["irregular"], types = [i32])]
#[op_bench(configs = TYPES * BOTH, types = [u8, i16, i64])]
#[op_bench(check = |x: &[T], bins: usize| reference(x, bins))]
#[op_bench(#[dense(n, values = spread(data, bins))] x, #[out(bins)] counts)]
mod histogram {
    #[op_bench(baseline)]
    pub(super) fn plain<T: Bin>(x: &[T], counts: &mut [u32]) {
        counts.fill(0);
        for &value in x {
            if let Some(count) = counts.get_mut(value.into() as usize) {
                *count += 1;
            }
        }
    }

    #[op_bench(baseline)]
    fn atomics<T: Bin>(gpu: &Gpu, x: &CudaSlice<T>, counts: &mut CudaSlice<u32>) -> Done {
        cuda::global_atomics(gpu, x, counts)
    }

    #[op_bench]
    fn opbench<B: Backend, T: Bin>(
        backend: &B,
        x: &B::Slice<T>,
        counts: &mut B::Slice<u32>,
    ) -> Done {
        backend.histogram(x, counts)
    }
}

#[op_bench(configs = BATCHES)]
#[op_bench(op = "histogram", check = expected)]
#[op_bench(#[dense(batch, n, values = 0..bins)] x, #[out(batch, bins)] counts)]
mod batched {
    fn expected(x: &[i32], n: usize, bins: usize) -> Vec<u32> {
        x.chunks(n).flat_map(|row| reference(row, bins)).collect()
    }

    #[op_bench(baseline)]
    fn plain(n: usize, bins: usize, x: &[i32], counts: &mut [u32]) {
        x.chunks(n).zip(counts.chunks_mut(bins)).for_each(|(x, to)| histogram::plain(x, to));
    }

    #[op_bench(configs = BATCHES + BATCHES * CUDA)]
    fn opbench<B: Backend>(backend: &B, x: &B::Tensor<i32>, counts: &mut B::Tensor<u32>) -> Done {
        backend.batched_histogram(x, counts)
    }

    #[op_bench(baseline, configs = BATCHES * CUDA)]
    fn atomics(gpu: &Gpu, x: &OnGpu<i32>, counts: &mut OnGpu<u32>) -> Done {
        cuda::batched_by_atomics(gpu, x, counts)
    }
}

#[op_bench(configs = FLOATS)]
#[op_bench(tags = ["histc"], check = histc_reference::<f32>(x, min, max, bins))]
#[op_bench(#[dense(n, values = normal(2, 1))] x, #[out(bins)] counts)]
mod histc {
    #[op_bench(baseline)]
    fn plain(x: &[f32], min: f64, max: f64, counts: &mut [u32]) {
        let (last, scale) = (counts.len() - 1, counts.len() as f64 / (max - min));
        counts.fill(0);
        for value in x.iter().map(|&value| f64::from(value)) {
            if (min..=max).contains(&value) {
                counts[(((value - min) * scale) as usize).min(last)] += 1;
            }
        }
    }

    #[op_bench]
    fn opbench(x: &[f32], min: f32, max: f32, counts: &mut [u32]) -> Done {
        ops::histogram::histc(x, min, max, counts)
    }

    #[op_bench(baseline, configs = FLOATS * CUDA)]
    fn atomics(gpu: &Gpu, x: &Floats, min: f32, max: f32, counts: &mut CudaSlice<u32>) -> Done {
        cuda::histc_by_atomics(gpu, x, min, max, counts)
    }

    #[op_bench(name = "opbench", configs = FLOATS * CUDA)]
    fn on_gpu(gpu: &Gpu, x: &Floats, min: f32, max: f32, counts: &mut CudaSlice<u32>) -> Done {
        cuda::histc(gpu, x, min, max, counts)
    }
}
