//! The benchmarks in the README and the manual's reference pages, one module for each example.

mod readme {
    use opbench::prelude::*;

    #[op_bench(op = "max", baseline, configs = { n in [1000, 1 << 20] })]
    fn by_index(#[dense(n)] x: &[i32]) -> i32 {
        x[(0..x.len()).max_by_key(|&at| x[at]).unwrap()]
    }

    #[op_bench(op = "max", configs = { n in [1000, 1 << 20] })]
    fn folded(#[dense(n)] x: &[i32]) -> i32 {
        x.iter().fold(i32::MIN, |best, &value| best.max(value))
    }
}

mod first_function {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [1 << 10, 1 << 20], scale in [0.5] }, flops = n)]
    fn scaled(scale: f32, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = scale * x);
    }
}

mod stacked {
    use opbench::prelude::*;

    #[op_bench(op = "sum", baseline, types = [f32, f64])]
    #[op_bench(configs = { n in [4096] }, tags = ["short"])]
    #[op_bench(configs = { n in [1 << 24] }, tags = ["long"], types = [f32])]
    fn in_order<T: Element + std::iter::Sum>(#[dense(n)] x: &[T]) -> T {
        x.iter().copied().sum()
    }
}

mod named_configs {
    use opbench::prelude::*;

    configs! {
        pub SQUARE { (rows, cols) in [(64, 64), (512, 512)], transposed in [false, true] }
        TALL { rows in pow2(1024..=65536), cols in [8], transposed in [false] }
        pub ALL = (SQUARE + TALL) * { device in [Cpu, Cuda] };
    }
}

mod expressions {
    use opbench::prelude::*;

    fn total_rows(shapes: Vec<Vec<usize>>) -> usize {
        shapes.iter().map(|shape| shape[0]).sum()
    }

    #[op_bench(configs = { shape in [(100..=200, 16)], parts in [8] })]
    fn stack(
        #[dense(shape, count = parts)] inputs: &[&[f32]],
        #[out(total_rows(inputs), shape[1])] out: &mut [f32],
    ) {
        out.iter_mut().zip(inputs.iter().copied().flatten()).for_each(|(to, from)| *to = *from);
    }
}

mod devices {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096], device in [Cpu, Cuda] })]
    fn spmv<B: Backend>(
        backend: &B,
        #[sparse(n, n, density = 0.01)] a: &B::Csr<f32>,
        #[dense(a.cols())] x: &B::Slice<f32>,
        #[out(a.rows())] y: &mut B::Slice<f32>,
    ) -> opbench::Result<()> {
        backend.spmv(a, x, y)
    }
}

mod set_up {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096] })]
    fn gather(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) -> impl FnMut() {
        let plan: Vec<usize> = (0..x.len()).rev().collect();
        move || y.iter_mut().zip(&plan).for_each(|(y, &from)| *y = x[from])
    }
}

mod backward {
    use opbench::prelude::*;

    fn square(x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| x * x).collect()
    }

    #[op_bench(configs = { n in [4096] }, backward_of = square)]
    fn square_backward(
        #[dense(n)] x: &[f32],
        #[dense(n)] dy: &[f32],
        #[out(n)] grad_x: &mut [f32],
    ) {
        (0..x.len()).for_each(|at| grad_x[at] = 2.0 * x[at] * dy[at]);
    }
}

mod fuzzed {
    use opbench::prelude::*;

    fuzzed_params! {
        pub RAGGED {
            rows in loguniform(16..=4096),
            strict cols in { loguniform(16..=4096) => 0.7, pow2(16..=4096) => 0.2, rows => 0.1 },
            density in [0.1, 0.01],
            where rows * cols <= 1 << 22,
        }
    }

    #[op_bench(configs = RAGGED, samples = 8, tags = ["fuzz"])]
    fn total(#[sparse(rows, cols, density = density)] a: &Csr<f32>) -> f32 {
        a.values().iter().sum()
    }
}

mod own_types {
    use opbench::prelude::*;
    use opbench::{Data, Input, Output, Source};

    struct Rows(Vec<Vec<f32>>);

    impl Input for Rows {
        fn build(source: &Source<'_>) -> opbench::Result<Self> {
            let values: Vec<f32> = source.build()?;
            Ok(Self(values.chunks(source.shape()[1]).map(<[f32]>::to_vec).collect()))
        }
    }

    impl Output for Rows {
        fn to_data(&self) -> opbench::Result<Data> {
            self.0.concat().to_data()
        }
    }

    #[op_bench(configs = { n in [64] })]
    fn flip(#[dense(n, n)] a: &Rows) -> Rows {
        Rows(a.0.iter().rev().cloned().collect())
    }
}

mod references {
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

mod gradients {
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

mod cuda {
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

mod hunting {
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

opbench::main!();
