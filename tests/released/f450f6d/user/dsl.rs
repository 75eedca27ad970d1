//! The benchmarks of the manual's page on the DSL.

#![allow(dead_code, unused_imports)]

mod dsl_1 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [1 << 10, 1 << 20], scale in [0.5] }, flops = n)]
    fn scaled(scale: f32, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = scale * x);
    }
}

mod dsl_2 {
    use opbench::prelude::*;

    #[op_bench(op = "sum", baseline, types = [f32, f64])]
    #[op_bench(configs = { n in [4096] }, tags = ["short"])]
    #[op_bench(configs = { n in [1 << 24] }, tags = ["long"], types = [f32])]
    fn in_order<T: Element + std::iter::Sum>(#[dense(n)] x: &[T]) -> T {
        x.iter().copied().sum()
    }
}

mod dsl_3 {
    use opbench::prelude::*;

    #[op_bench(configs = { (rows, cols) in [(64, 512)] }, check = exact, flops = x.len())]
    mod row_sums {
        fn exact(x: &[f64], cols: usize) -> Vec<f64> {
            x.chunks(cols).map(|row| row.iter().sum()).collect()
        }

        #[op_bench(baseline)]
        fn plain(cols: usize, #[dense(rows, cols)] x: &[f32], #[out(rows)] y: &mut [f32]) {
            y.iter_mut().zip(x.chunks(cols)).for_each(|(y, row)| *y = row.iter().sum());
        }

        #[op_bench]
        fn returned(x: &[f32], cols: usize) -> Vec<f32> {
            x.chunks(cols).map(|row| row.iter().rev().sum()).collect()
        }
    }
}

mod dsl_4 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096] }, #[sparse(n, n, density = 0.01)] a)]
    #[op_bench(configs = { matrix in ["data/web.mtx"] }, tags = ["files"], #[file(matrix)] a)]
    mod total {
        use opbench::prelude::Csr;

        #[op_bench]
        fn stored(a: &Csr<f32>) -> f32 {
            a.values().iter().sum()
        }
    }
}

mod dsl_5 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096] })]
    pub mod max {
        #[op_bench]
        fn library(#[dense(n)] x: &[i32]) -> Option<i32> {
            x.iter().copied().max()
        }
    }

    #[op_bench(op = max)]
    fn reduced(x: &[i32]) -> Option<i32> {
        x.iter().copied().reduce(i32::max)
    }
}

mod dsl_7 {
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

mod dsl_8 {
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

mod dsl_9 {
    use opbench::kernels::ops::to_dense::to_dense;
    use opbench::kernels::sparse::SparseTensor;
    use opbench::prelude::*;

    #[op_bench(configs = { n in [256] }, formats = [Coo<f32>, Csr<f32>])]
    fn densify<S: SparseTensor<f32>>(
        #[sparse(n, n, density = 0.01)] a: &S,
        #[out(n, n)] out: &mut [f32],
    ) -> opbench::Result<()> {
        to_dense(a, out)
    }
}

mod dsl_10 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096] })]
    fn gather(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) -> impl FnMut() {
        let plan: Vec<usize> = (0..x.len()).rev().collect();
        move || y.iter_mut().zip(&plan).for_each(|(y, &from)| *y = x[from])
    }
}

mod dsl_11 {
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

mod dsl_12 {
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

opbench::main!();
