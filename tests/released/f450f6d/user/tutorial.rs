//! The tutorial's benchmarks.

#![allow(dead_code, unused_imports)]

mod tutorial_1 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [1000, 4096] }, tags = ["short"])]
    #[op_bench(configs = { n in [1 << 22] }, tags = ["long"])]
    mod max {
        #[op_bench(baseline)]
        fn sorted(#[dense(n)] x: &[i32]) -> i32 {
            let mut copy = x.to_vec();
            copy.sort_unstable();
            copy[copy.len() - 1]
        }

        #[op_bench]
        fn folded(x: &[i32]) -> i32 {
            x.iter().fold(i32::MIN, |best, &value| best.max(value))
        }
    }
}

mod tutorial_2 {
    use opbench::prelude::*;

    fn expected(x: &[f32]) -> Vec<f32> {
        x.iter().map(|value| value.max(0.0)).collect()
    }

    #[op_bench(configs = { n in [1000] }, check = expected)]
    fn relu(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        for (y, x) in y.iter_mut().zip(x) {
            *y = x.max(0.0);
        }
    }
}

mod tutorial_3 {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [4096] }, check = |x: &[f64]| x.iter().sum::<f64>())]
    mod sum {
        #[op_bench(baseline)]
        fn in_order(#[dense(n)] x: &[f32]) -> f32 {
            x.iter().sum()
        }

        #[op_bench(tune = { LANES in [4, 8, 16], where n % LANES == 0 })]
        fn lanes<const LANES: usize>(x: &[f32]) -> f32 {
            let mut sums = [0.0; LANES];
            for x in x.chunks_exact(LANES) {
                sums.iter_mut().zip(x).for_each(|(sum, x)| *sum += x);
            }
            sums.iter().sum()
        }
    }
}

mod tutorial_4 {
    use opbench::prelude::*;

    fuzzed_params! {
        MATRICES {
            rows in loguniform(1..=4096),
            cols in { loguniform(1..=4096) => 0.8, pow2(1..=4096) => 0.2 },
            where rows * cols <= 1 << 20,
        }
    }

    #[op_bench(configs = MATRICES, samples = 20, tags = ["fuzz"])]
    fn total(#[sparse(rows, cols, density = 0.05)] a: &Csr<f32>) -> f32 {
        a.values().iter().sum()
    }
}

opbench::main!();
