//! A matrix product with 200 variants. `scripts/tuning-target.py` measures how well the race finds the best.
//!
//! ```sh
//! cargo run --release --example tuning -- --bench
//! ```

use opbench::kernels::ndarray::Array2;
use opbench::prelude::*;

fn exact(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    a.dot(&b)
}

/// Sums `depth` terms at a time, for a tile of `ROWS` by `COLS` that stays in registers.
#[op_bench(configs = { (m, k, n) in [(24, 256, 96)] }, check = exact, flops = 2 * m * k * n)]
#[op_bench(tune = {
    ROWS in [1, 2, 3, 4, 6],
    COLS in [4, 8, 12, 16, 24],
    depth in pow2(2..=256),
    where m % ROWS == 0 && n % COLS == 0,
})]
fn gemm<const ROWS: usize, const COLS: usize>(
    depth: usize,
    k: usize,
    n: usize,
    #[dense(m, k)] a: &[f32],
    #[dense(k, n)] b: &[f32],
    #[out(m, n)] c: &mut [f32],
) {
    c.fill(0.0);
    for (start, b) in (0..).step_by(depth).zip(b.chunks(depth * n)) {
        for (a, c) in a.chunks(ROWS * k).zip(c.chunks_mut(ROWS * n)) {
            let rows: [_; ROWS] = std::array::from_fn(|row| &a[row * k + start..][..b.len() / n]);
            for first in (0..n).step_by(COLS) {
                let mut tile = [[0.0; COLS]; ROWS];
                for (term, b) in b.chunks_exact(n).enumerate() {
                    let b = &b[first..][..COLS];
                    for (sums, a) in tile.iter_mut().zip(rows) {
                        sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a[term] * b);
                    }
                }
                for (sums, c) in tile.iter().zip(c.chunks_mut(n)) {
                    c[first..].iter_mut().zip(sums).for_each(|(c, sum)| *c += sum);
                }
            }
        }
    }
}

opbench::main!();
