//! The tutorial's benchmarks, one module for each step.

mod one_function {
    use opbench::prelude::*;

    #[op_bench(configs = { n in [1000, 1 << 20] })]
    fn sum(#[dense(n)] x: &[f32]) -> f32 {
        x.iter().sum()
    }
}

mod a_rival {
    use opbench::prelude::*;

    configs! {
        SMALL { n in [1000, 4096] }
        LARGE { n in [1 << 22] }
    }

    #[op_bench(op = "max", baseline)]
    #[op_bench(configs = SMALL, tags = ["short"])]
    #[op_bench(configs = LARGE, tags = ["long"])]
    fn sorted(#[dense(n)] x: &[i32]) -> i32 {
        let mut copy = x.to_vec();
        copy.sort_unstable();
        copy[copy.len() - 1]
    }

    #[op_bench(op = "max")]
    #[op_bench(configs = SMALL, tags = ["short"])]
    #[op_bench(configs = LARGE, tags = ["long"])]
    fn folded(#[dense(n)] x: &[i32]) -> i32 {
        x.iter().fold(i32::MIN, |best, &value| best.max(value))
    }
}

mod an_output {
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

mod a_space {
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
