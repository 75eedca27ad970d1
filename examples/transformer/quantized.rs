//! `linear` on the weights of a quantized model. As in llama.cpp, each call quantizes its activations to 8 bits,
//! so that the products are those of whole numbers.

use opbench::prelude::*;
use rayon::prelude::*;

use crate::STEPS;
#[cfg(target_arch = "x86_64")]
use crate::avx2::{Avx2Block, rows_of_tokens};
use crate::blocks::{BLOCK, Block, Q4_0, Q8_0, dequantize, quantize, to_bytes};
use crate::linear::{add_bias, exact};

/// With fewer bytes of weights, waking another thread takes longer than it saves.
const LEAST_SHARED_BYTES: usize = 16 << 10;

#[op_bench(op = "linear", configs = STEPS * {
    (k, n) in [(576, 1536), (1536, 576)], bias in [false], format in ["q8_0", "q4_0"],
})]
#[op_bench(check = |x: ArrayView2<f64>, w: ArrayView2<f64>, b: &[f64]| exact(x, w, b, "nk"), flops = 2 * tokens * k * n)]
#[op_bench(#[dense(tokens, k)] x, #[dense(n, k)] w)]
#[op_bench(#[dense(if bias { n } else { 0 })] b, #[out(tokens, n)] y)]
mod quantized {
    #[op_bench(baseline, formats = [Q8_0, Q4_0])]
    fn portable<B: Block>(
        n: usize,
        #[quantized(quantize::<Q8_0>, dequantize::<Q8_0>)] x: &[f32],
        #[packed(quantize::<B>, dequantize::<B>)] w: &[B],
        b: &[f32],
        y: &mut [f32],
        #[scratch(x.len())] codes: &mut [i8],
        #[scratch(x.len() / BLOCK)] scales: &mut [f32],
    ) {
        let (codes, per_row) = (quantize_activations(x, codes, scales), w.len() / n);
        let tokens =
            y.par_chunks_mut(n).zip(codes.par_chunks(per_row).zip(scales.par_chunks(per_row)));
        tokens.for_each(|(y, (codes, scales))| {
            in_strips(w, y, |w, y| {
                y.iter_mut()
                    .zip(w.chunks(per_row))
                    .for_each(|(y, row)| *y = dot(row, codes, scales));
            });
        });
        add_bias(b, y);
    }

    #[cfg(target_arch = "x86_64")]
    #[op_bench(formats = [Q8_0, Q4_0])]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn avx2<B: Avx2Block>(
        n: usize,
        #[quantized(quantize::<Q8_0>, dequantize::<Q8_0>)] x: &[f32],
        #[packed(quantize::<B>, dequantize::<B>)] w: &[B],
        b: &[f32],
        y: &mut [f32],
        #[scratch(x.len())] codes: &mut [i8],
        #[scratch(x.len() / BLOCK)] scales: &mut [f32],
    ) {
        // So many tokens share the work of unpacking a block.
        const TILE: usize = 4;
        let (codes, per_row) = (quantize_activations(x, codes, scales), w.len() / n);
        let tiled = y.len() / n / TILE * TILE;
        let (tiles, rest) = y.split_at_mut(tiled * n);
        tiles.par_chunks_mut(TILE * n).enumerate().for_each(|(tile, y)| {
            let first = tile * TILE * per_row;
            rows_of_tokens::<B, 1, TILE>(w, &codes[first..], &scales[first..], y);
        });
        for (y, first) in rest.chunks_mut(n).zip((tiled * per_row..).step_by(per_row)) {
            in_strips(w, y, |w, y| {
                rows_of_tokens::<B, 2, 1>(w, &codes[first..], &scales[first..], y)
            });
        }
        add_bias(b, y);
    }

    #[inline(always)]
    fn quantize_activations<'a>(
        x: &[f32],
        codes: &'a mut [i8],
        scales: &mut [f32],
    ) -> &'a [[i8; BLOCK]] {
        let codes = codes.as_chunks_mut().0;
        for ((x, codes), scale) in x.as_chunks().0.iter().zip(&mut *codes).zip(scales) {
            (*codes, *scale) = to_bytes(x);
        }
        codes
    }

    /// Gives each thread one run of the rows, and their part of one token's `y`.
    fn in_strips<B: Block>(w: &[B], y: &mut [f32], work: impl Fn(&[B], &mut [f32]) + Sync) {
        let strips = rayon::current_num_threads().min(size_of_val(w) / LEAST_SHARED_BYTES).max(1);
        let (rows, per_row) = (y.len().div_ceil(strips), w.len() / y.len());
        y.par_chunks_mut(rows).zip(w.par_chunks(rows * per_row)).for_each(|(y, w)| work(w, y));
    }

    fn dot<B: Block>(row: &[B], codes: &[[i8; BLOCK]], scales: &[f32]) -> f32 {
        let of_block = |(block, (codes, scale)): (&B, (&[i8; BLOCK], &f32))| {
            let products =
                block.codes().into_iter().zip(codes).map(|(w, &x)| i32::from(w) * i32::from(x));
            products.sum::<i32>() as f32 * scale * block.scale().to_f32_const()
        };
        row.iter().zip(codes.iter().zip(scales)).map(of_block).sum()
    }
}
