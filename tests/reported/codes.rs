//! Reported faults in conversions, bit tricks, counting and quantization.

use opbench::prelude::*;

// A NaN whose payload lies in the low 16 bits is cut down to an infinity: dotnet/runtime 130583.
#[op_bench(configs = { n in [2048] }, check = exact)]
mod narrow_to_bf16 {
    fn exact(x: &[f64]) -> Vec<f64> {
        x.to_vec()
    }

    fn narrow(x: &[f32], y: &mut [bf16], quiet: u32) {
        for (y, x) in y.iter_mut().zip(x) {
            let bits = x.to_bits();
            let kept = if x.is_nan() { bits | quiet } else { bits + 0x7fff + ((bits >> 16) & 1) };
            *y = bf16::from_bits((kept >> 16) as u16);
        }
    }

    #[op_bench(baseline)]
    fn right_quieted(#[dense(n)] x: &[f32], #[out(n)] y: &mut [bf16]) {
        narrow(x, y, 1 << 22);
    }

    #[op_bench]
    fn fragile_payload_cut(x: &[f32], y: &mut [bf16]) {
        narrow(x, y, 0);
    }
}

// Values on the upper edge of the range belong in the last bin but are lost: xhistogram 20.
#[op_bench(configs = { n in [2048] }, check = exact)]
mod unit_histogram {
    const BINS: usize = 16;

    fn exact(x: &[f64]) -> Vec<u32> {
        let mut counts = vec![0; BINS];
        for &v in x.iter().filter(|&&v| (0.0..=1.0).contains(&v)) {
            counts[((v * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        counts
    }

    fn four_tables(x: &[f32], inside: impl Fn(f32) -> bool) -> Vec<u32> {
        let mut tables = [[0u32; BINS]; 4];
        for (at, &v) in x.iter().enumerate() {
            tables[at % 4][((v * BINS as f32) as usize).min(BINS - 1)] += u32::from(inside(v));
        }
        (0..BINS).map(|bin| tables.iter().map(|table| table[bin]).sum()).collect()
    }

    #[op_bench(baseline)]
    fn right_closed(#[dense(n)] x: &[f32]) -> Vec<u32> {
        four_tables(x, |v| (0.0..=1.0).contains(&v))
    }

    #[op_bench]
    fn fragile_half_open(x: &[f32]) -> Vec<u32> {
        four_tables(x, |v| (0.0..1.0).contains(&v))
    }
}

// The radix key flips the wrong bits, so negative numbers come out reversed: ILGPU 642.
#[op_bench(configs = { n in [1024] }, check = exact)]
mod radix_sort {
    fn exact(x: &[f64]) -> Vec<f64> {
        let mut sorted = x.to_vec();
        sorted.sort_by(|a, b| a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b)));
        sorted
    }

    /// Sorts with NaN last. `flip` holds the bits to invert in a negative number.
    fn by_bytes(x: &[f32], flip: u32) -> Vec<f32> {
        let key = |v: f32| match (v.is_nan(), v.is_sign_negative()) {
            (true, _) => u32::MAX,
            (false, true) => v.to_bits() ^ flip,
            (false, false) => v.to_bits() | (1 << 31),
        };
        let (mut from, mut to) = (x.to_vec(), vec![0.0; x.len()]);
        for byte in 0..4 {
            let digit = |v: f32| usize::from(key(v).to_le_bytes()[byte]);
            let mut starts = [0usize; 256];
            from.iter().for_each(|&v| starts[digit(v)] += 1);
            let mut total = 0;
            for start in &mut starts {
                let count = std::mem::replace(start, total);
                total += count;
            }
            for &v in &from {
                to[starts[digit(v)]] = v;
                starts[digit(v)] += 1;
            }
            std::mem::swap(&mut from, &mut to);
        }
        from
    }

    #[op_bench(baseline)]
    fn right_all_bits(#[dense(n)] x: &[f32]) -> Vec<f32> {
        by_bytes(x, u32::MAX)
    }

    #[op_bench]
    fn fragile_sign_bit_only(x: &[f32]) -> Vec<f32> {
        by_bytes(x, 1 << 31)
    }
}

// Moving one factor's sign to the other fails if that is -128, which has no negative: ggml 1393.
#[op_bench(configs = { n in [512] }, check = exact)]
mod signed_byte_dot {
    fn exact(x: &[i8], w: &[i8]) -> i32 {
        x.iter().zip(w).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum()
    }

    #[op_bench(baseline)]
    fn right_biased(#[dense(n)] x: &[i8], #[dense(n)] w: &[i8]) -> i32 {
        let term = |(&x, &w): (&i8, &i8)| i32::from((x as u8) ^ 0x80) * i32::from(w);
        let biased: i32 = x.iter().zip(w).map(term).sum();
        biased - 128 * w.iter().map(|&w| i32::from(w)).sum::<i32>()
    }

    #[op_bench]
    fn fragile_sign_moved(x: &[i8], w: &[i8]) -> i32 {
        let term = |(&x, &w): (&i8, &i8)| {
            i32::from(x.unsigned_abs()) * i32::from(w.wrapping_mul(x.signum()))
        };
        x.iter().zip(w).map(term).sum()
    }
}

// The fitted scale of a block of zeros is 0 / 0, so it decodes to NaN: llama.cpp 20460.
#[op_bench(configs = { n in [1024] }, check = exact, norm_rtol = 0.03)]
mod block_round_trip {
    fn exact(x: &[f64]) -> Vec<f64> {
        x.to_vec()
    }

    /// Codes blocks of 32 in 8 bits with a least-squares scale. One that is not finite stays raw.
    fn round_trip(x: &[f32], y: &mut [f32], fit: impl Fn(f64, f64) -> f64) {
        for (x, y) in x.chunks(32).zip(y.chunks_mut(32)) {
            if x.iter().any(|v| !v.is_finite()) {
                y.copy_from_slice(x);
                continue;
            }
            let top = f64::from(x.iter().fold(0.0f32, |top, v| top.max(v.abs())));
            let inverse = if top > 0.0 { 127.0 / top } else { 0.0 };
            let mut codes = [0i8; 32];
            let (mut cross, mut square) = (0.0, 0.0);
            for (code, &v) in codes.iter_mut().zip(x) {
                *code = (f64::from(v) * inverse).round() as i8;
                cross += f64::from(*code) * f64::from(v);
                square += f64::from(*code).powi(2);
            }
            let scale = fit(cross, square);
            for (y, code) in y.iter_mut().zip(codes) {
                *y = (f64::from(code) * scale).clamp(-top, top) as f32;
            }
        }
    }

    #[op_bench(baseline)]
    fn right_guarded(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        round_trip(x, y, |cross, square| if square > 0.0 { cross / square } else { 0.0 });
    }

    #[op_bench]
    fn fragile_unguarded(x: &[f32], y: &mut [f32]) {
        round_trip(x, y, |cross, square| cross / square);
    }
}
