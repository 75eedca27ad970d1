//! Reported faults that depend on strides, alignment, old output values or sparse structure.

use opbench::prelude::*;

// Strided weights are packed, but the copy is read with the original's layout: candle 3736.
#[op_bench(configs = { (outs, ins, pixels) in [(12, 16, 64)] }, check = exact)]
mod pointwise_conv {
    fn exact(w: ArrayView2<f64>, x: &[f64], pixels: usize) -> Vec<f64> {
        let one = |at: usize| {
            let column = x.iter().skip(at % pixels).step_by(pixels);
            w.row(at / pixels).iter().zip(column).map(|(w, x)| w * x).sum::<f64>()
        };
        (0..w.nrows() * pixels).map(one).collect()
    }

    fn packed(w: ArrayView2<f32>, strides: [usize; 2], x: &[f32], y: &mut [f32], pixels: usize) {
        let copy: Vec<f32> = w.iter().copied().collect();
        for (out, y) in y.chunks_mut(pixels).enumerate() {
            y.fill(0.0);
            for (channel, x) in x.chunks(pixels).enumerate().rev() {
                let at = out * strides[0] + channel * strides[1];
                let weight = copy.get(at).copied().unwrap_or(0.0);
                y.iter_mut().zip(x).for_each(|(y, &x)| *y = weight.mul_add(x, *y));
            }
        }
    }

    #[op_bench(baseline)]
    fn right_new_layout(
        pixels: usize,
        #[dense(outs, ins)] w: ArrayView2<f32>,
        #[dense(ins, pixels)] x: &[f32],
        #[out(outs, pixels)] y: &mut [f32],
    ) {
        packed(w, [w.ncols(), 1], x, y, pixels);
    }

    #[op_bench]
    fn fragile_old_layout(pixels: usize, w: ArrayView2<f32>, x: &[f32], y: &mut [f32]) {
        packed(w, [w.strides()[0].unsigned_abs(), w.strides()[1].unsigned_abs()], x, y, pixels);
    }
}

// The vector loop takes the output to be aligned just as the input is: vllm 45466.
#[op_bench(configs = { n in [1000] }, check = exact)]
mod thirds {
    const THIRD: f32 = 1.0 / 3.0;

    fn exact(x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| x / 3.0).collect()
    }

    /// The number of elements before the first 16-byte boundary.
    fn head(x: &[f32]) -> usize {
        ((x.as_ptr() as usize).wrapping_neg() % 16 / 4).min(x.len())
    }

    fn scale(x: &[f32], y: &mut [f32]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x * THIRD);
    }

    fn peeled(x: ArrayView1<f32>, mut y: ArrayViewMut1<f32>, each_its_own: bool) {
        if let (Some(x), Some(y)) = (x.as_slice(), y.as_slice_mut()) {
            let store = head(y);
            let load = if each_its_own { head(x) } else { store };
            let body = (x.len() - store.max(load)) / 4 * 4;
            scale(&x[..store], y);
            scale(&x[load..load + body], &mut y[store..]);
            scale(&x[store + body..], &mut y[store + body..]);
            return;
        }
        y.zip_mut_with(&x, |y, x| *y = x * THIRD);
    }

    #[op_bench(baseline)]
    fn right_unaligned_loads(#[dense(n)] x: ArrayView1<f32>, #[out(n)] y: ArrayViewMut1<f32>) {
        peeled(x, y, false);
    }

    #[op_bench]
    fn fragile_both_aligned(x: ArrayView1<f32>, y: ArrayViewMut1<f32>) {
        peeled(x, y, true);
    }
}

// A stride of zero is taken for an empty vector, whose norm is 0: OpenBLAS 5110.
#[op_bench(configs = { n in [1000] }, check = exact)]
mod strided_norm {
    fn exact(x: &[f64]) -> f64 {
        x.iter().map(|v| v.abs()).sum()
    }

    fn kahan(x: ArrayView1<f32>) -> f32 {
        let (mut sum, mut lost) = (0.0f32, 0.0f32);
        for v in x.iter().map(|v| v.abs()) {
            let term = v - lost;
            let next = sum + term;
            lost = if next.is_finite() { (next - sum) - term } else { 0.0 };
            sum = next;
        }
        sum
    }

    #[op_bench(baseline)]
    fn right_kahan(#[dense(n)] x: ArrayView1<f32>) -> f32 {
        kahan(x)
    }

    #[op_bench]
    fn fragile_early_exit(x: ArrayView1<f32>) -> f32 {
        if x.is_empty() || x.strides()[0] == 0 { 0.0 } else { kahan(x) }
    }
}

// With a beta of 0, the last partial tile still multiplies the old output, even NaN: rten 81.
#[op_bench(configs = { (rows, cols) in [(19, 96)], beta in [0.0, 0.5] }, check = exact)]
mod gemv_beta {
    fn exact(a: &[f64], x: &[f64], y: &[f64], beta: f64) -> Vec<f64> {
        let one = |(row, y): (&[f64], &f64)| {
            let dot: f64 = row.iter().zip(x).map(|(a, x)| a * x).sum();
            if beta == 0.0 { dot } else { dot + beta * y }
        };
        a.chunks(x.len()).zip(y).map(one).collect()
    }

    fn pairwise(a: &[f32], x: &[f32]) -> f32 {
        if a.len() <= 8 {
            return a.iter().zip(x).map(|(a, x)| a * x).sum();
        }
        let half = a.len() / 2;
        pairwise(&a[..half], &x[..half]) + pairwise(&a[half..], &x[half..])
    }

    fn tiles(a: &[f32], x: &[f32], y: &mut [f32], beta: f32, edge_reads: bool) {
        for (y, a) in y.chunks_mut(4).zip(a.chunks(4 * x.len())) {
            let reads = beta != 0.0 || (edge_reads && y.len() < 4);
            for (y, row) in y.iter_mut().zip(a.chunks(x.len())) {
                let old = if reads { beta * *y } else { 0.0 };
                *y = pairwise(row, x) + old;
            }
        }
    }

    #[op_bench(baseline)]
    fn right_pairwise(
        beta: f32,
        #[dense(rows, cols)] a: &[f32],
        #[dense(cols)] x: &[f32],
        #[dense(rows)] y: &mut [f32],
    ) {
        tiles(a, x, y, beta, false);
    }

    #[op_bench]
    fn fragile_edge_tile(beta: f32, a: &[f32], x: &[f32], y: &mut [f32]) {
        tiles(a, x, y, beta, true);
    }
}

// The zeros that are not stored never enter the maximum of a row with entries: cuml 3735.
#[op_bench(configs = { n in [128] }, check = exact)]
mod sparse_row_max {
    fn exact(a: ArrayView2<f64>) -> Vec<f64> {
        let top = |a: f64, &b: &f64| if a > b || a.is_nan() { a } else { b };
        a.outer_iter().map(|row| row.iter().fold(f64::NEG_INFINITY, top)).collect()
    }

    /// Entries may be unsorted or repeated. `has_zero` gets a row's number of distinct columns.
    fn maxima(a: &Csr<f32>, y: &mut [f32], has_zero: impl Fn(usize) -> bool) {
        let mut sums: Vec<Option<f32>> = vec![None; y.len()];
        for (row, y) in y.iter_mut().enumerate() {
            for at in a.row_range(row) {
                *sums[a.indices()[at] as usize].get_or_insert(0.0) += a.values()[at];
            }
            let (mut top, mut distinct) = (f32::NEG_INFINITY, 0);
            for v in a.row_range(row).filter_map(|at| sums[a.indices()[at] as usize].take()) {
                top = if top > v || top.is_nan() { top } else { v };
                distinct += 1;
            }
            *y = if top < 0.0 && has_zero(distinct) { 0.0 } else { top };
        }
    }

    #[op_bench(baseline)]
    fn right_counts_columns(
        n: usize,
        #[sparse(n, n, density = 0.06)] a: &Csr<f32>,
        #[out(n)] y: &mut [f32],
    ) {
        maxima(a, y, |distinct| distinct < n);
    }

    #[op_bench]
    fn fragile_stored_only(a: &Csr<f32>, y: &mut [f32]) {
        maxima(a, y, |distinct| distinct == 0);
    }
}

// Of two entries at one position the last is kept, where they should add up: SauersML/gam 2286.
#[op_bench(configs = { n in [64] }, check = exact)]
mod dense_columns {
    fn exact(a: ArrayView2<f64>) -> Vec<f64> {
        a.t().iter().copied().collect()
    }

    fn spread(a: &Csr<f32>, y: &mut [f32], n: usize, put: impl Fn(&mut f32, f32)) {
        y.fill(0.0);
        for row in 0..n {
            for at in a.row_range(row) {
                put(&mut y[a.indices()[at] as usize * n + row], a.values()[at]);
            }
        }
    }

    #[op_bench(baseline)]
    fn right_added(
        n: usize,
        #[sparse(n, n, density = 0.05)] a: &Csr<f32>,
        #[out(n, n)] y: &mut [f32],
    ) {
        spread(a, y, n, |slot, v| *slot += v);
    }

    #[op_bench]
    fn fragile_assigned(n: usize, a: &Csr<f32>, y: &mut [f32]) {
        spread(a, y, n, |slot, v| *slot = v);
    }
}
