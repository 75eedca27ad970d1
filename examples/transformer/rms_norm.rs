//! Each token's vector over its root mean square, times a gain.

use opbench::prelude::*;

use crate::{STEPS, vectors::dots};

#[op_bench(configs = STEPS * { width in [576], eps in [1e-5] }, check = exact)]
#[op_bench(#[dense(tokens, width)] x, #[dense(width)] gain, #[out(tokens, width)] y)]
mod rms_norm {
    fn exact(x: &[f64], gain: &[f64], eps: f64) -> Vec<f64> {
        let of_row = |x: &[f64]| {
            let mean = x.iter().map(|x| x * x).sum::<f64>() / x.len() as f64;
            Vec::from_iter(x.iter().zip(gain).map(|(x, gain)| x * gain / (mean + eps).sqrt()))
        };
        x.chunks(gain.len()).flat_map(of_row).collect()
    }

    #[op_bench(baseline)]
    fn plain(eps: f32, x: &[f32], gain: &[f32], y: &mut [f32]) {
        normalize(eps, x, gain, y, |x| x.iter().map(|x| x * x).sum());
    }

    #[op_bench(tune = { LANES in pow2(8..=64), where width % LANES == 0 })]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn lanes<const LANES: usize>(eps: f32, x: &[f32], gain: &[f32], y: &mut [f32]) {
        normalize(eps, x, gain, y, |x| dots::<_, 1, LANES>(x, x, |x| x)[0]);
    }

    #[inline(always)]
    fn normalize(
        eps: f32,
        x: &[f32],
        gain: &[f32],
        y: &mut [f32],
        squares: impl Fn(&[f32]) -> f32,
    ) {
        for (x, y) in x.chunks(gain.len()).zip(y.chunks_mut(gain.len())) {
            let scale = (squares(x) / x.len() as f32 + eps).sqrt().recip();
            for ((y, x), gain) in y.iter_mut().zip(x).zip(gain) {
                *y = x * scale * gain;
            }
        }
    }
}
