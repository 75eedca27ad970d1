//! The benchmarks of the README and of the manual's other pages.

#![allow(dead_code, unused_imports)]

mod readme_1 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [1000, 1 << 20] })]
    mod max {
        #[op_bench(baseline)]
        fn by_index(#[dense(n)] x: &[i32]) -> i32 {
            x[(0..x.len()).max_by_key(|&at| x[at]).unwrap()]
        }

        #[op_bench]
        fn folded(x: &[i32]) -> i32 {
            x.iter().fold(i32::MIN, |best, &value| best.max(value))
        }
    }
}

mod checking_1 {
    use opbench::kernels::ndarray::Array1;
    use opbench::kernels::ops::spmv;
    use opbench::prelude::*;

    fn dense_product(a: ArrayView2<f64>, x: ArrayView1<f64>) -> Array1<f64> {
        a.dot(&x)
    }

    // The second reference serves where the dense form of `a` is too large.
    #[op_bench(configs = { n in [100, 1_000_000] }, check = [dense_product, spmv::reference::<f64, u32>])]
    fn product(
        #[sparse(n, n, nnz = 8 * n)] a: &Csr<f32>,
        #[dense(n)] x: &[f32],
        #[out(n)] y: &mut [f32],
    ) -> opbench::Result<()> {
        spmv::spmv(a, x, y)
    }

    // Layouts are a config axis. `raw` adds duplicates, disorder, and padding that holds NaN.
    #[op_bench(configs = { layout in bcoo_layouts(3, 0) }, check = |x: ArrayViewD<f64>| x.to_owned())]
    fn densify(
        #[sparse(4, 5, 6, layout = layout, nnz = 9, raw = true)] x: &Bcoo<f32>,
    ) -> opbench::Result<Tensor<f32>> {
        x.to_dense()
    }
}

mod checking_2 {
    use opbench::prelude::*;

    fn picks_an_equal_value(ours: u32, theirs: u32, x: Vec<f32>) -> bool {
        x.get(ours as usize) == x.get(theirs as usize)
    }

    #[op_bench(op = "argmax", baseline, compare = picks_an_equal_value)]
    fn last(#[dense(1000)] x: &[f32]) -> u32 {
        (0..x.len()).max_by(|&a, &b| x[a].total_cmp(&x[b])).unwrap() as u32
    }

    #[op_bench(op = "argmax")]
    fn first(#[dense(1000)] x: &[f32]) -> u32 {
        (0..x.len()).rev().max_by(|&a, &b| x[a].total_cmp(&x[b])).unwrap() as u32
    }
}

mod checking_3 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096] }, backward_of = |x: ArrayView1<f64>| x.mapv(f64::sin))]
    fn sin_backward(
        #[dense(n)] x: &[f32],
        #[dense(n)] cotangent: &[f32],
        #[out(n)] grad_x: &mut [f32],
    ) {
        for ((grad, x), weight) in grad_x.iter_mut().zip(x).zip(cotangent) {
            *grad = x.cos() * weight;
        }
    }
}

mod cuda_1 {
    use opbench::prelude::*;

    static HALVE: CudaKernel = CudaKernel::new(
        "halve",
        r#"extern "C" __global__ void halve(const float* x, float* y, unsigned n) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 0.5f * x[i];
    }"#,
    );

    fn halved(x: &[f32]) -> Vec<f32> {
        x.iter().map(|value| 0.5 * value).collect()
    }

    #[op_bench(configs = { n in [1000, 1 << 24] }, check = halved)]
    fn halve(
        gpu: &Gpu,
        n: u32,
        #[dense(n)] x: &CudaSlice<f32>,
        #[out(n)] y: &mut CudaSlice<f32>,
    ) -> opbench::Result<()> {
        // SAFETY: the arguments match the kernel's, and it stays within `n` elements.
        unsafe { gpu.launch(&HALVE, LaunchConfig::for_num_elems(n), (x, y, n)) }
    }
}

mod cuda_2 {
    use opbench::prelude::*;

    static CLEAR: CudaKernel = CudaKernel::new(
        "clear",
        r#"extern "C" __global__ void clear(float* y, unsigned n) {
        unsigned first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
        for (unsigned i = 0; i < ITEMS; ++i) {
            if (first + i * blockDim.x < n) y[first + i * blockDim.x] = 0.0f;
        }
    }"#,
    );

    #[op_bench(configs = { n in [1 << 24] }, tune = { items in [1, 2, 4, 8], block in pow2(64..=1024) })]
    fn clear(
        gpu: &Gpu,
        n: u32,
        items: u32,
        block: u32,
        #[out(n)] y: &mut CudaSlice<f32>,
    ) -> opbench::Result<()> {
        let grid_dim = (n.div_ceil(items * block), 1, 1);
        let config = LaunchConfig { grid_dim, block_dim: (block, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the arguments match the kernel's, and it stays within `n` elements.
        unsafe { gpu.launch(&CLEAR.define("ITEMS", items), config, (y, n)) }
    }
}

mod fragility_1 {
    use opbench::prelude::*;

    #[op_bench(check = |x: &[f64]| x.iter().copied().fold(f64::MIN, f64::max))]
    fn maximum(#[dense(1000)] x: &[f32]) -> f32 {
        x.iter().copied().fold(f32::MIN, f32::max)
    }
}

mod hunting_1 {
    use opbench::prelude::*;

    fuzzed_params! {
        SIZES { n in loguniform(1..=1 << 20) }
    }

    #[op_bench(op = "total", baseline, configs = SIZES, tags = ["fuzz"])]
    fn plain(#[dense(n)] x: &[u32]) -> u32 {
        x.iter().sum()
    }

    #[op_bench(op = "total", configs = SIZES, tags = ["fuzz"])]
    fn tiled(#[dense(n)] x: &[u32]) -> u32 {
        let tiles = x.chunks_exact(64);
        let tail: u32 = tiles.remainder().iter().take(62).sum();
        tail + tiles.flatten().sum::<u32>()
    }
}

mod tuning_1 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096, 1 << 20] }, check = |x: &[f64]| x.iter().sum::<f64>())]
    #[op_bench(tune = { LANES in pow2(4..=32), block in [256, 1024, 4096], where LANES * 16 <= block })]
    fn sum<const LANES: usize>(block: usize, #[dense(n)] x: &[f32]) -> f32 {
        let of_block = |x: &[f32]| {
            let mut sums = [0.0; LANES];
            for x in x.chunks_exact(LANES) {
                sums.iter_mut().zip(x).for_each(|(sum, x)| *sum += x);
            }
            sums.iter().sum::<f32>()
        };
        x.chunks(block).map(of_block).sum()
    }
}

opbench::main!();
