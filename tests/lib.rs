//! The manual's examples, and an op for a rival in another crate to join.

mod manual;

use opbench::prelude::*;

configs! { SIZES { n in [3, 5], factor in [2] } }

/// Only the module is public: not its list, its reference, or the function in a tensor's attribute.
#[op_bench(configs = SIZES, types = [f32, bf16], check = exact, flops = n, tags = ["modules"])]
pub mod lent {
    fn exact(factor: f64, x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| factor * x).collect()
    }

    fn same(n: usize) -> usize {
        n
    }

    #[op_bench(baseline)]
    fn added<T: Element + std::ops::Add<Output = T>>(
        #[dense(n)] x: &[T],
        #[out(same(n))] y: &mut [T],
    ) {
        y.iter_mut().zip(x).for_each(|(y, &x)| *y = x + x);
    }
}
