//! A user's benchmark for Arm, with a right kernel and one for each kind of fault. `.ci/arm` runs it.

use std::arch::aarch64::{vaddq_f32, vld1q_f32, vst1q_f32};

use opbench::prelude::*;

#[op_bench(configs = { n in [67, 4099] }, check = doubled, flops = n, #[dense(n)] x, #[out(n)] y)]
mod double {
    fn doubled(x: &[f64]) -> Vec<f64> {
        x.iter().map(|it| 2.0 * it).collect()
    }

    fn four(x: *const f32) -> [f32; 4] {
        let mut sums = [0.0; 4];
        // SAFETY: none for `overreads`, whose fault this is. The others pass four elements.
        unsafe { vst1q_f32(sums.as_mut_ptr(), vaddq_f32(vld1q_f32(x), vld1q_f32(x))) };
        sums
    }

    #[op_bench(baseline)]
    fn plain(x: &[f32], y: &mut [f32]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = 2.0 * x);
    }

    #[op_bench]
    fn neon(x: &[f32], y: &mut [f32]) {
        let whole = x.len() / 4 * 4;
        drops_the_tail(x, y);
        plain(&x[whole..], &mut y[whole..]);
    }

    #[op_bench]
    fn drops_the_tail(x: &[f32], y: &mut [f32]) {
        y.chunks_exact_mut(4).zip(x.chunks_exact(4)).for_each(|(y, x)| y.copy_from_slice(&four(x.as_ptr())));
    }

    #[op_bench]
    fn overreads(x: &[f32], y: &mut [f32]) {
        y.chunks_mut(4).zip(x.chunks(4)).for_each(|(y, x)| y.copy_from_slice(&four(x.as_ptr())[..y.len()]));
    }

    #[op_bench]
    fn aborts(x: &[f32], y: &mut [f32]) {
        plain(x, y);
        std::process::abort();
    }

    /// Flushes subnormal numbers to zero from then on.
    #[op_bench]
    fn changes_the_mode(x: &[f32], y: &mut [f32]) {
        // SAFETY: none; Rust assumes the default mode, and leaving it is the fault.
        unsafe { std::arch::asm!("msr fpcr, {}", in(reg) 1_u64 << 24) };
        plain(x, y);
    }
}

opbench::main!();
