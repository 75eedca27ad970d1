//! Causal attention. Each new token sees the `past` ones, the new ones before it, and itself. The `heads` of
//! queries form `kv_heads` groups, and each group shares one head of keys and values.

use std::array::from_fn;

use opbench::kernels::ndarray::{Array3, s};
use opbench::prelude::*;
use rayon::prelude::*;

use crate::vectors::{dots, exponentiate};
use crate::{HEADS, STEPS};

#[op_bench(configs = STEPS * HEADS * { kv_heads in [3, 9], past in [384] }, check = exact)]
#[op_bench(flops = 2 * q.len() * (2 * past + tokens + 1))]
#[op_bench(#[dense(heads, tokens, dim, values = normal(0, 1))] q, #[out(q.shape())] y)]
#[op_bench(#[dense(kv_heads, past + tokens, dim, values = normal(0, 1))] k)]
#[op_bench(#[dense(k.shape())] v)]
mod attention {
    fn exact(q: ArrayView3<f64>, k: ArrayView3<f64>, v: ArrayView3<f64>) -> Array3<f64> {
        let ((heads, tokens, dim), mut y) = (q.dim(), Array3::zeros(q.dim()));
        let (kv_heads, keys, _) = k.dim();
        assert!(heads.is_multiple_of(kv_heads), "heads must be a multiple of kv_heads");
        for (head, token) in (0..heads).flat_map(|head| (0..tokens).map(move |it| (head, it))) {
            let seen = s![head / (heads / kv_heads), ..=keys - tokens + token, ..];
            let own = s![head, token, ..];
            let scores = k.slice(seen).dot(&q.slice(own)) / (dim as f64).sqrt();
            let weights = (&scores - scores.fold(f64::MIN, |top, &it| top.max(it))).exp();
            y.slice_mut(own).assign(&(weights.dot(&v.slice(seen)) / weights.sum()));
        }
        y
    }

    /// The keys or the values that one of the `rows` of `q` sees.
    fn seen(all: &[f32], row: usize, [rows, past, tokens, dim]: [usize; 4]) -> &[f32] {
        let head_len = (past + tokens) * dim;
        let rows_per_group = rows / (all.len() / head_len);
        &all[row / rows_per_group * head_len..][..(past + row % tokens + 1) * dim]
    }

    #[op_bench(baseline)]
    fn plain(
        past: usize,
        tokens: usize,
        dim: usize,
        q: &[f32],
        k: &[f32],
        v: &[f32],
        y: &mut [f32],
    ) {
        let rows = q.len() / dim;
        for (row, (q, y)) in q.chunks(dim).zip(y.chunks_mut(dim)).enumerate() {
            let [k, v] = [k, v].map(|all| seen(all, row, [rows, past, tokens, dim]));
            let score = |k: &[f32]| q.iter().zip(k).map(|(q, k)| q * k).sum::<f32>();
            let scores = Vec::from_iter(k.chunks(dim).map(|k| score(k) / (dim as f32).sqrt()));
            let top = scores.iter().copied().fold(f32::MIN, f32::max);
            let weights = Vec::from_iter(scores.iter().map(|score| (score - top).exp()));
            let sum: f32 = weights.iter().sum();
            y.fill(0.0);
            for (weight, v) in weights.iter().zip(v.chunks(dim)) {
                y.iter_mut().zip(v).for_each(|(y, v)| *y += weight / sum * v);
            }
        }
    }

    /// Scores `KEYS` keys at a time, and keeps `WIDTH` sums of values in registers.
    #[op_bench(tune = { KEYS in [1, 2, 4, 8], WIDTH in pow2(16..=64), where dim % WIDTH == 0 })]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn tiled<const KEYS: usize, const WIDTH: usize>(
        past: usize,
        tokens: usize,
        dim: usize,
        q: &[f32],
        k: &[f32],
        v: &[f32],
        y: &mut [f32],
    ) {
        let rows = q.len() / dim;
        y.par_chunks_mut(dim).enumerate().for_each_init(Vec::new, |scores, (row, y)| {
            let [k, v] = [k, v].map(|all| seen(all, row, [rows, past, tokens, dim]));
            let (q, tiles) = (&q[row * dim..][..dim], k.chunks_exact(KEYS * dim));
            let rest = tiles.remainder().chunks(dim);
            scores.clear();
            tiles.for_each(|k| scores.extend(dots::<_, KEYS, 8>(q, k, |k| k)));
            rest.for_each(|k| scores.extend(dots::<_, 1, 8>(q, k, |k| k)));
            scores.iter_mut().for_each(|score| *score *= (dim as f32).sqrt().recip());
            let scale = exponentiate::<16>(scores).recip();
            for (at, y) in y.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
                let mut sums = [0.0; WIDTH];
                for (weight, v) in scores.iter().zip(v.chunks_exact(dim)) {
                    let v = &v.as_chunks::<WIDTH>().0[at];
                    sums = from_fn(|lane| weight.mul_add(v[lane], sums[lane]));
                }
                *y = sums.map(|sum| sum * scale);
            }
        });
    }
}
