//! Reported faults in reductions, windows and normalizations.

use opbench::prelude::*;

// The running maximum starts at the least positive float, not at the lowest one: oneDNN 1677.
#[op_bench(configs = { n in [1024] }, check = exact)]
mod max_pool {
    fn exact(x: &[f64]) -> Vec<f64> {
        let top = |a: f64, &b: &f64| if a > b || a.is_nan() { a } else { b };
        x.windows(4).step_by(2).map(|w| w.iter().fold(f64::NEG_INFINITY, top)).collect()
    }

    fn larger(a: f32, b: f32) -> f32 {
        if a > b || a.is_nan() { a } else { b }
    }

    #[op_bench(baseline)]
    fn right_shared_pairs(#[dense(2 * n + 2)] x: &[f32], #[out(n)] y: &mut [f32]) {
        let mut before = larger(x[0], x[1]);
        for (y, pair) in y.iter_mut().zip(x[2..].chunks(2)) {
            let next = larger(pair[0], pair[1]);
            *y = larger(before, next);
            before = next;
        }
    }

    #[op_bench]
    fn fragile_positive_start(x: &[f32], y: &mut [f32]) {
        for (y, window) in y.iter_mut().zip(x.windows(4).step_by(2)) {
            *y = window.iter().copied().fold(f32::MIN_POSITIVE, larger);
        }
    }
}

// Among equal maxima the lowest lane wins, not the first index: llama.cpp 25032.
#[op_bench(configs = { (rows, cols) in [(8, 200)] }, check = exact)]
mod first_argmax {
    fn beats(a: f64, b: f64) -> bool {
        a > b || (a.is_nan() && !b.is_nan())
    }

    fn exact(x: &[f64], cols: usize) -> Vec<u32> {
        let one = |row: &[f64]| {
            (1..cols).fold(0, |best, at| if beats(row[at], row[best]) { at } else { best }) as u32
        };
        x.chunks(cols).map(one).collect()
    }

    fn best_of(row: &[f32], places: impl Iterator<Item = usize>) -> usize {
        let pick = |best: usize, at: usize| {
            if beats(row[at].into(), row[best].into()) { at } else { best }
        };
        places.reduce(pick).unwrap_or(0)
    }

    fn lane_winners(row: &[f32]) -> [usize; 8] {
        std::array::from_fn(|lane| best_of(row, (lane..row.len()).step_by(8)))
    }

    #[op_bench(baseline)]
    fn right_merged_by_index(cols: usize, #[dense(rows, cols)] x: &[f32]) -> Vec<u32> {
        let one = |row: &[f32]| {
            let mut winners = lane_winners(row);
            winners.sort_unstable();
            best_of(row, winners.into_iter()) as u32
        };
        x.chunks(cols).map(one).collect()
    }

    #[op_bench]
    fn fragile_merged_by_lane(cols: usize, x: &[f32]) -> Vec<u32> {
        x.chunks(cols).map(|row| best_of(row, lane_winners(row).into_iter()) as u32).collect()
    }
}

// The variance as a difference of raw moments cancels if the mean is large: pytorch 40302.
#[op_bench(configs = { (rows, cols) in [(16, 64)] }, check = exact)]
mod layer_norm {
    fn exact(x: &[f64], cols: usize) -> Vec<f64> {
        let one = |row: &[f64]| {
            let mean = row.iter().sum::<f64>() / cols as f64;
            let variance = row.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / cols as f64;
            row.iter().map(|v| (v - mean) / (variance + 1e-5).sqrt()).collect::<Vec<_>>()
        };
        x.chunks(cols).flat_map(one).collect()
    }

    #[op_bench(baseline)]
    fn right_welford(
        cols: usize,
        #[dense(rows, cols)] x: &[f32],
        #[out(rows, cols)] y: &mut [f32],
    ) {
        for (x, y) in x.chunks(cols).zip(y.chunks_mut(cols)) {
            let (mut mean, mut spread) = (0.0f64, 0.0f64);
            for (seen, &v) in x.iter().enumerate() {
                let step = f64::from(v) - mean;
                mean += step / (seen + 1) as f64;
                spread += step * (f64::from(v) - mean);
            }
            let scale = (spread / cols as f64 + 1e-5).sqrt().recip();
            y.iter_mut().zip(x).for_each(|(y, &x)| *y = ((f64::from(x) - mean) * scale) as f32);
        }
    }

    #[op_bench]
    fn fragile_raw_moments(cols: usize, x: &[f32], y: &mut [f32]) {
        for (x, y) in x.chunks(cols).zip(y.chunks_mut(cols)) {
            let mean = x.iter().sum::<f32>() / cols as f32;
            let square = x.iter().map(|v| v * v).sum::<f32>() / cols as f32;
            let scale = ((square - mean * mean).max(0.0) + 1e-5).sqrt().recip();
            y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - mean) * scale);
        }
    }
}

// The scaled sum of squares divides one infinity by another and returns NaN: OpenBLAS 3052.
#[op_bench(configs = { n in [256] }, check = exact)]
mod nrm2 {
    fn exact(x: &[f64]) -> f64 {
        x.iter().map(|v| v * v).sum::<f64>().sqrt()
    }

    #[op_bench(baseline)]
    fn right_three_ranges(#[dense(n)] x: &[f32]) -> f32 {
        let two_to = |k: i32| f32::from_bits(((k + 127) as u32) << 23);
        let (down, up) = (two_to(-76), two_to(75));
        let (mut small, mut middle, mut big) = (0.0f32, 0.0f32, 0.0f32);
        for v in x.iter().map(|v| v.abs()) {
            if v > two_to(52) {
                big += (v * down).powi(2);
            } else if v < two_to(-63) {
                small += (v * up).powi(2);
            } else {
                middle += v * v;
            }
        }
        let undo = |sum: f32, factor: f32| f64::from(sum) / f64::from(factor).powi(2);
        (undo(small, up) + f64::from(middle) + undo(big, down)).sqrt() as f32
    }

    #[op_bench]
    fn fragile_running_scale(x: &[f32]) -> f32 {
        let (mut scale, mut sum) = (0.0f32, 1.0f32);
        for v in x.iter().map(|v| v.abs()).filter(|&v| v != 0.0) {
            if v > scale {
                sum = 1.0 + sum * (scale / v).powi(2);
                scale = v;
            } else {
                sum += (v / scale).powi(2);
            }
        }
        scale * sum.sqrt()
    }
}

// Squares are formed in f16 before they are widened, and overflow from 256 on: pytorch 133085.
#[op_bench(configs = { (rows, cols) in [(8, 128)] }, check = exact)]
mod half_rms_scale {
    fn exact(x: &[f64], cols: usize) -> Vec<f64> {
        let one = |row: &[f64]| {
            let root = (row.iter().map(|v| v * v).sum::<f64>() / cols as f64 + 1e-5).sqrt();
            row.iter().map(|v| v / root).collect::<Vec<_>>()
        };
        x.chunks(cols).flat_map(one).collect()
    }

    fn rescale(x: &[f16], y: &mut [f16], cols: usize, square: impl Fn(f32) -> f32) {
        for (x, y) in x.chunks(cols).zip(y.chunks_mut(cols)) {
            let sum: f32 = x.iter().map(|v| square(v.to_f32())).sum();
            let scale = (sum / cols as f32 + 1e-5).sqrt().recip();
            y.iter_mut().zip(x).for_each(|(y, x)| *y = f16::from_f32(x.to_f32() * scale));
        }
    }

    #[op_bench(baseline)]
    fn right_widened_first(
        cols: usize,
        #[dense(rows, cols)] x: &[f16],
        #[out(rows, cols)] y: &mut [f16],
    ) {
        rescale(x, y, cols, |v| v * v);
    }

    #[op_bench]
    fn fragile_half_squares(cols: usize, x: &[f16], y: &mut [f16]) {
        rescale(x, y, cols, |v| f16::from_f32(v * v).to_f32());
    }
}

// A running sum never gets rid of a NaN, which spoils every later window: scipy 7818.
#[op_bench(configs = { (n, width) in [(1024, 12)] }, check = exact)]
mod moving_mean {
    fn exact(x: &[f64], width: usize) -> Vec<f64> {
        x.windows(width).map(|w| w.iter().sum::<f64>() / width as f64).collect()
    }

    #[op_bench(baseline)]
    fn right_block_scans(width: usize, #[dense(n + width - 1)] x: &[f32], #[out(n)] y: &mut [f32]) {
        // A window is the end of one block and the start of the next, so nothing is subtracted.
        let share = (width as f64).recip();
        let mut ends = vec![0.0f64; width];
        for (block, y) in y.chunks_mut(width).enumerate() {
            let (own, next) = x[block * width..].split_at(width);
            let mut sum = 0.0;
            for (end, &v) in ends.iter_mut().zip(own).rev() {
                sum += f64::from(v);
                *end = sum;
            }
            let mut start = 0.0;
            for (at, (y, end)) in y.iter_mut().zip(&ends).enumerate() {
                *y = ((end + start) * share) as f32;
                start += next.get(at).map_or(0.0, |&v| f64::from(v));
            }
        }
    }

    #[op_bench]
    fn fragile_running_sum(width: usize, x: &[f32], y: &mut [f32]) {
        let mut sum: f64 = x[..width - 1].iter().map(|&v| f64::from(v)).sum();
        for (y, window) in y.iter_mut().zip(x.windows(width)) {
            sum += f64::from(window[width - 1]);
            *y = (sum / width as f64) as f32;
            sum -= f64::from(window[0]);
        }
    }
}

// Distances from norms and a dot product cancel for close points far from the origin: faiss 297.
#[op_bench(configs = { (points, dim) in [(16, 32)] }, check = exact)]
mod squared_distances {
    fn exact(a: &[f64], b: &[f64], dim: usize) -> Vec<f64> {
        let one = |p: &[f64], q: &[f64]| p.iter().zip(q).map(|(p, q)| (p - q).powi(2)).sum::<f64>();
        a.chunks(dim).flat_map(|p| b.chunks(dim).map(move |q| one(p, q))).collect()
    }

    fn lane_sum(p: &[f32], q: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
        let mut lanes = [0.0f32; 8];
        for (p, q) in p.chunks(8).zip(q.chunks(8)) {
            lanes.iter_mut().zip(p.iter().zip(q)).for_each(|(sum, (&p, &q))| *sum += term(p, q));
        }
        lanes.iter().sum()
    }

    #[op_bench(baseline)]
    fn right_differences(
        dim: usize,
        #[dense(points, dim)] a: &[f32],
        #[dense(points, dim)] b: &[f32],
    ) -> Vec<f32> {
        let one = |p: &[f32], q: &[f32]| lane_sum(p, q, |p, q| (p - q).powi(2));
        a.chunks(dim).flat_map(|p| b.chunks(dim).map(move |q| one(p, q))).collect()
    }

    #[op_bench]
    fn fragile_expanded(dim: usize, a: &[f32], b: &[f32]) -> Vec<f32> {
        let dot = |p: &[f32], q: &[f32]| lane_sum(p, q, |p, q| p * q);
        let one = move |p: &[f32], q: &[f32]| dot(p, p) + dot(q, q) - 2.0 * dot(p, q);
        a.chunks(dim).flat_map(|p| b.chunks(dim).map(move |q| one(p, q))).collect()
    }
}
