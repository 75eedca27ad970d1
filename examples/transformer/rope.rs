//! The rotary embedding. Element `i` of a head's first half turns with element `i` of its second.

use std::array::from_fn;

use opbench::kernels::ndarray::Array3;
use opbench::prelude::*;

use crate::{HEADS, STEPS};

#[op_bench(configs = STEPS * HEADS * { past in [384], base in [1e4] }, check = exact)]
#[op_bench(#[dense(tokens, heads, dim)] x, #[out(x.shape())] y)]
mod rope {
    /// The sine and the cosine of one pair's angle.
    fn turn(position: usize, pair: usize, dim: usize, base: f64) -> (f64, f64) {
        (position as f64 * base.powf(-2.0 * pair as f64 / dim as f64)).sin_cos()
    }

    fn exact(x: ArrayView3<f64>, past: usize, dim: usize, base: f64) -> Array3<f64> {
        Array3::from_shape_fn(x.dim(), |(token, head, at)| {
            let (sin, cos) = turn(past + token, at % (dim / 2), dim, base);
            let other = x[[token, head, (at + dim / 2) % dim]];
            x[[token, head, at]] * cos + if at < dim / 2 { -other * sin } else { other * sin }
        })
    }

    #[op_bench(baseline)]
    fn plain(past: usize, heads: usize, dim: usize, base: f64, x: &[f32], y: &mut [f32]) {
        for (row, (x, y)) in x.chunks(dim).zip(y.chunks_mut(dim)).enumerate() {
            for (pair, other) in (0..dim / 2).zip(dim / 2..) {
                let (sin, cos) = turn(past + row / heads, pair, dim, base);
                y[pair] = x[pair] * cos as f32 - x[other] * sin as f32;
                y[other] = x[other] * cos as f32 + x[pair] * sin as f32;
            }
        }
    }

    /// A model makes its table of angles once, so that is set-up.
    #[op_bench(tune = { LANES in pow2(4..=32), where dim % (2 * LANES) == 0 })]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn table<const LANES: usize>(
        past: usize,
        heads: usize,
        dim: usize,
        base: f64,
        x: &[f32],
        y: &mut [f32],
    ) -> impl FnMut() {
        let half = dim / 2;
        let turns = (0..x.len() / heads / 2).map(|at| turn(past + at / half, at % half, dim, base));
        let (sin, cos): (Vec<_>, Vec<_>) = turns.map(|(sin, cos)| (sin as f32, cos as f32)).unzip();
        move || {
            let [x, sin, cos] = [x, &sin, &cos].map(|all| all.as_chunks::<LANES>().0);
            let (y, half) = (y.as_chunks_mut::<LANES>().0, half / LANES);
            for (token, (sin, cos)) in sin.chunks(half).zip(cos.chunks(half)).enumerate() {
                for start in (token * heads..(token + 1) * heads).map(|row| row * 2 * half) {
                    for (at, (sin, cos)) in (start..).zip(sin.iter().zip(cos)) {
                        let (a, b) = (x[at], x[at + half]);
                        y[at] = from_fn(|lane| a[lane] * cos[lane] - b[lane] * sin[lane]);
                        y[at + half] = from_fn(|lane| b[lane] * cos[lane] + a[lane] * sin[lane]);
                    }
                }
            }
        }
    }
}
