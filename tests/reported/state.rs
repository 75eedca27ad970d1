//! Reported faults that depend on earlier calls, the number of threads or colliding writes.

use opbench::prelude::*;
use rayon::prelude::*;
use std::cell::RefCell;

// The table is filed under half its width, so a later call of that width gets it: mlx 561.
#[op_bench(configs = { rows in [8], dim in [32, 64] }, check = exact)]
mod rotary {
    /// The rows and width that a table is filed under, and its sines and cosines.
    type Cache = ((usize, usize), Vec<(f32, f32)>);

    fn angle(pair: usize, dim: usize) -> f64 {
        let half = dim / 2;
        (pair / half) as f64 * 1e4f64.powf(-((pair % half) as f64) / half as f64)
    }

    fn exact(x: &[f64], dim: usize) -> Vec<f64> {
        let one = |(pair, x): (usize, &[f64])| {
            let (sin, cos) = angle(pair, dim).sin_cos();
            [x[0] * cos - x[1] * sin, x[0] * sin + x[1] * cos]
        };
        x.chunks(2).enumerate().flat_map(one).collect()
    }

    fn rotate(cache: &mut Cache, x: &[f32], y: &mut [f32], dim: usize, filed_as: usize) {
        let rows = x.len() / dim;
        if cache.0 != (rows, dim) {
            let table = (0..x.len() / 2).map(|pair| angle(pair, dim).sin_cos());
            *cache = ((rows, filed_as), table.map(|(s, c)| (s as f32, c as f32)).collect());
        }
        for ((y, x), &(sin, cos)) in y.chunks_mut(2).zip(x.chunks(2)).zip(&cache.1) {
            y[0] = x[0] * cos - x[1] * sin;
            y[1] = x[0] * sin + x[1] * cos;
        }
    }

    #[op_bench(baseline)]
    fn right_cached(dim: usize, #[dense(rows, dim)] x: &[f32], #[out(rows, dim)] y: &mut [f32]) {
        thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(((0, 0), Vec::new())) });
        CACHE.with_borrow_mut(|cache| rotate(cache, x, y, dim, dim));
    }

    #[op_bench]
    fn fragile_halved_key(dim: usize, x: &[f32], y: &mut [f32]) {
        thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(((0, 0), Vec::new())) });
        CACHE.with_borrow_mut(|cache| rotate(cache, x, y, dim, dim / 2));
    }
}

// A reused scratch buffer keeps a longer call's data where zeros should pad: onnxruntime 28654.
#[op_bench(configs = { n in [100, 220], taps in [17] }, check = exact)]
mod padded_filter {
    fn exact(x: &[f64], w: &[f64]) -> Vec<f64> {
        let pad = vec![0.0; w.len() / 2];
        let padded = [&pad[..], x, &pad[..]].concat();
        padded.windows(w.len()).map(|x| x.iter().zip(w).map(|(x, w)| x * w).sum()).collect()
    }

    fn direct(padded: &[f32], w: &[f32], y: &mut [f32]) {
        for (y, x) in y.iter_mut().zip(padded.windows(w.len())) {
            *y = x.iter().zip(w).map(|(&x, &w)| f64::from(x) * f64::from(w)).sum::<f64>() as f32;
        }
    }

    fn times(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
        (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0)
    }

    fn fft(z: &mut [(f64, f64)], roots: &[(f64, f64)]) {
        let (size, bits) = (z.len(), z.len().ilog2());
        for at in 0..size {
            let mirror = at.reverse_bits() >> (usize::BITS - bits);
            if at < mirror {
                z.swap(at, mirror);
            }
        }
        for half in (0..bits).map(|level| 1usize << level) {
            for block in z.chunks_mut(2 * half) {
                let (low, high) = block.split_at_mut(half);
                let roots = roots.iter().step_by(size / (2 * half));
                for ((a, b), &root) in low.iter_mut().zip(high).zip(roots) {
                    let t = times(*b, root);
                    (*a, *b) = ((a.0 + t.0, a.1 + t.1), (a.0 - t.0, a.1 - t.1));
                }
            }
        }
    }

    #[op_bench(baseline)]
    fn right_fft(#[dense(n)] x: &[f32], #[dense(taps)] w: &[f32], #[out(n)] y: &mut [f32]) {
        let pad = vec![0.0; w.len() / 2];
        let padded = [&pad[..], x, &pad[..]].concat();
        if x.iter().chain(w).any(|v| !v.is_finite()) {
            direct(&padded, w, y);
            return;
        }
        let size = padded.len().next_power_of_two();
        let turn = |k: usize| (-std::f64::consts::TAU * k as f64 / size as f64).sin_cos();
        let roots: Vec<_> = (0..size / 2).map(turn).map(|(sin, cos)| (cos, sin)).collect();
        let spectrum = |v: &[f32]| {
            let mut z: Vec<_> = v.iter().map(|&v| (f64::from(v), 0.0)).collect();
            z.resize(size, (0.0, 0.0));
            fft(&mut z, &roots);
            z
        };
        // The forward transform of the conjugate inverts a spectrum whose signal is real.
        let (mut z, filter) = (spectrum(&padded), spectrum(w));
        z.iter_mut().zip(filter).for_each(|(z, f)| *z = times((z.0, -z.1), f));
        fft(&mut z, &roots);
        y.iter_mut().zip(z).for_each(|(y, z)| *y = (z.0 / size as f64) as f32);
    }

    #[op_bench]
    fn fragile_stale_padding(x: &[f32], w: &[f32], y: &mut [f32]) {
        thread_local!(static SCRATCH: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        SCRATCH.with_borrow_mut(|scratch| {
            let (pad, kept) = (w.len() / 2, scratch.len());
            scratch.resize(kept.max(x.len() + 2 * pad), 0.0);
            scratch[pad..pad + x.len()].copy_from_slice(x);
            direct(scratch, w, y);
        });
    }
}

// A thread that is left without work writes no result, yet its slot is read: cccl 9725.
#[op_bench(configs = { n in [1000] }, check = exact)]
mod parallel_min {
    fn exact(x: &[f64]) -> f64 {
        x.iter().fold(f64::INFINITY, |a, &b| if a < b || a.is_nan() { a } else { b })
    }

    fn least(x: &[f32]) -> f32 {
        x.iter().fold(f32::INFINITY, |a, &b| if a < b || a.is_nan() { a } else { b })
    }

    /// Gives a slot for each thread, and the number of them that were written.
    fn partials(x: &[f32]) -> (Vec<f32>, usize) {
        let mut slots = vec![0.0; rayon::current_num_threads()];
        let share = x.len().div_ceil(slots.len()).next_multiple_of(16);
        slots.par_iter_mut().zip(x.par_chunks(share)).for_each(|(slot, x)| *slot = least(x));
        (slots, x.len().div_ceil(share))
    }

    #[op_bench(baseline)]
    fn right_written_slots(#[dense(n)] x: &[f32]) -> f32 {
        let (slots, written) = partials(x);
        least(&slots[..written])
    }

    #[op_bench]
    fn fragile_idle_slots(x: &[f32]) -> f32 {
        least(&partials(x).0)
    }
}

// The step that combines the groups counts data twice if there is only one group: futhark 252.
#[op_bench(configs = { n in [4096] }, check = exact)]
mod parallel_sum {
    fn exact(x: &[f64]) -> f64 {
        x.iter().sum()
    }

    fn tree(x: &[f32]) -> f32 {
        if x.len() <= 16 {
            return x.iter().sum();
        }
        let (low, high) = x.split_at(x.len() / 2);
        tree(low) + tree(high)
    }

    fn groups(x: &[f32]) -> Vec<f32> {
        x.par_chunks(x.len().div_ceil(rayon::current_num_threads())).map(tree).collect()
    }

    #[op_bench(baseline)]
    fn right_tree(#[dense(n)] x: &[f32]) -> f32 {
        tree(&groups(x))
    }

    #[op_bench]
    fn fragile_single_group(x: &[f32]) -> f32 {
        let sums = groups(x);
        let last = sums.len() - 1;
        sums[0] + sums[..last].iter().skip(1).sum::<f32>() + sums[last]
    }
}

// Gather, add and scatter by vectors loses updates to an index that repeats: pytensor 2242.
#[op_bench(configs = { (n, bins) in [(512, 1024)] }, check = exact)]
mod index_add {
    fn exact(index: &[u32], x: &[f64], bins: usize) -> Vec<f64> {
        let mut sums = vec![0.0; bins];
        index.iter().zip(x).for_each(|(&at, x)| sums[at as usize] += x);
        sums
    }

    #[op_bench(baseline)]
    fn right_sorted_segments(
        #[dense(n, values = 0..bins)] index: &[u32],
        #[dense(n)] x: &[f32],
        #[out(bins)] y: &mut [f32],
    ) {
        let mut pairs: Vec<(u32, f32)> = index.iter().copied().zip(x.iter().copied()).collect();
        pairs.sort_unstable_by_key(|pair| pair.0);
        y.fill(0.0);
        for run in pairs.chunk_by(|a, b| a.0 == b.0) {
            y[run[0].0 as usize] = run.iter().map(|pair| f64::from(pair.1)).sum::<f64>() as f32;
        }
    }

    #[op_bench]
    fn wrong_lane_conflicts(index: &[u32], x: &[f32], y: &mut [f32]) {
        y.fill(0.0);
        for (index, x) in index.chunks(64).zip(x.chunks(64)) {
            let mut lanes = [0.0f32; 64];
            for (lane, (&at, x)) in lanes.iter_mut().zip(index.iter().zip(x)) {
                *lane = y[at as usize] + x;
            }
            index.iter().zip(lanes).for_each(|(&at, lane)| y[at as usize] = lane);
        }
    }
}
