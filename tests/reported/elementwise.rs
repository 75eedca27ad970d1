//! Reported faults in elementwise functions.

use opbench::prelude::*;

fn map(x: &[f32], y: &mut [f32], f: impl Fn(f32) -> f32) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = f(x));
}

fn map_pairs(a: &[f32], b: &[f32], y: &mut [f32], f: impl Fn(f32, f32) -> f32) {
    y.iter_mut().zip(a.iter().zip(b)).for_each(|(y, (&a, &b))| *y = f(a, b));
}

// The exponential of 2x overflows above 44.4, and the quotient is NaN: ROCm/triton 900.
#[op_bench(configs = { n in [2048] }, check = exact)]
mod tanh {
    fn exact(x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| x.tanh()).collect()
    }

    #[op_bench(baseline)]
    fn right_decaying(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        map(x, y, |x| {
            let t = (-2.0 * x.abs()).exp_m1();
            (t / (t + 2.0)).copysign(x)
        });
    }

    #[op_bench]
    fn fragile_growing(x: &[f32], y: &mut [f32]) {
        map(x, y, |x| {
            let t = (2.0 * x).exp_m1();
            t / (t + 2.0)
        });
    }
}

// Below -87.7 the exponent field wraps around, so tiny results become huge: tt-metal 52607.
#[op_bench(configs = { n in [2048] }, check = exact)]
mod exp_polynomial {
    fn exact(x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| x.exp()).collect()
    }

    /// Gives `p` and `k` such that `e^x = p * 2^k`.
    fn reduced(x: f32) -> (f32, i32) {
        let x = x.clamp(-104.0, 89.0);
        let k = (x * std::f32::consts::LOG2_E).round_ties_even();
        let high = 355.0f32 / 512.0;
        let low = (std::f64::consts::LN_2 - f64::from(high)) as f32;
        let r = (x - k * high) - k * low;
        let factorials = [5040.0f32, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0];
        (factorials.iter().fold(0.0, |p, f| p * r + f.recip()), k as i32)
    }

    fn two_to(k: i32) -> f32 {
        f32::from_bits((((k + 127) & 0xff) as u32) << 23)
    }

    #[op_bench(baseline)]
    fn right_scaled_twice(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        map(x, y, |x| {
            let (p, k) = reduced(x);
            p * two_to(k / 2) * two_to(k - k / 2)
        });
    }

    #[op_bench]
    fn fragile_wrapped_exponent(x: &[f32], y: &mut [f32]) {
        map(x, y, |x| {
            let (p, k) = reduced(x);
            2.0 * p * two_to(k - 1)
        });
    }
}

// Subtracting 1 from the exponential loses all digits of small negative inputs: tensorflow 116943.
#[op_bench(configs = { n in [2048] }, check = exact)]
mod elu {
    fn exact(x: &[f64]) -> Vec<f64> {
        x.iter().map(|&x| if x > 0.0 { x } else { x.exp_m1() }).collect()
    }

    fn less_one(x: f32) -> f32 {
        let grown = x.exp();
        grown - 1.0
    }

    fn series(x: f32) -> f32 {
        let factorials = [40320.0f32, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
        x * factorials.iter().fold(0.0f32, |p, f| p * x + f.recip())
    }

    #[op_bench(baseline)]
    fn right_series_near_zero(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        map(x, y, |x| {
            if x > 0.0 {
                x
            } else if x > -0.5 {
                series(x)
            } else {
                less_one(x)
            }
        });
    }

    #[op_bench]
    fn fragile_cancelling(x: &[f32], y: &mut [f32]) {
        map(x, y, |x| if x > 0.0 { x } else { less_one(x) });
    }
}

// Two equal infinities are subtracted from each other, which gives NaN: pytorch 52947.
#[op_bench(configs = { n in [1024] }, check = exact)]
mod log_add_exp {
    fn exact(a: &[f64], b: &[f64]) -> Vec<f64> {
        let one = |(&a, &b): (&f64, &f64)| {
            let gap = if a == b { 0.0 } else { (a - b).abs() };
            a.max(b) + (-gap).exp().ln_1p()
        };
        a.iter().zip(b).map(one).collect()
    }

    fn by_gap(a: f32, b: f32) -> f32 {
        a.max(b) + (-(a - b).abs()).exp().ln_1p()
    }

    #[op_bench(baseline)]
    fn right_equal_apart(#[dense(n)] a: &[f32], #[dense(n)] b: &[f32], #[out(n)] y: &mut [f32]) {
        map_pairs(a, b, y, |a, b| if a == b { a + std::f32::consts::LN_2 } else { by_gap(a, b) });
    }

    #[op_bench]
    fn fragile_always_gap(a: &[f32], b: &[f32], y: &mut [f32]) {
        map_pairs(a, b, y, by_gap);
    }
}

// A remainder by way of the rounded quotient is far off for large dividends: pytorch 37743.
#[op_bench(configs = { n in [1024] }, check = exact)]
mod wrap_angle {
    const TURN: f32 = std::f32::consts::TAU;

    fn exact(x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| x.rem_euclid(f64::from(TURN))).collect()
    }

    #[op_bench(baseline)]
    fn right_exact_remainder(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        map(x, y, |x| {
            let rest = if x.abs() < TURN { x } else { x % TURN };
            if rest < 0.0 { rest + TURN } else { rest }
        });
    }

    #[op_bench]
    fn fragile_by_quotient(x: &[f32], y: &mut [f32]) {
        map(x, y, |x| x - TURN * (x / TURN).floor());
    }
}

// Adding a half and flooring sends ties upwards instead of to the even neighbour: Halide 7017.
#[op_bench(configs = { n in [1024] }, check = exact)]
mod round_even {
    fn exact(x: &[f64]) -> Vec<f64> {
        x.iter().map(|x| x.round_ties_even()).collect()
    }

    #[op_bench(baseline)]
    fn right_magic_number(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        const WHOLE: f32 = 8_388_608.0;
        map(x, y, |x| if x.abs() < WHOLE { (x.abs() + WHOLE - WHOLE).copysign(x) } else { x });
    }

    #[op_bench]
    fn fragile_half_up(x: &[f32], y: &mut [f32]) {
        map(x, y, |x| (x + 0.5).floor());
    }
}

// The squares of a complex number's parts overflow although its modulus fits: pytorch 158557.
#[op_bench(configs = { n in [2048] }, check = exact)]
mod modulus {
    fn exact(re: &[f64], im: &[f64]) -> Vec<f64> {
        re.iter().zip(im).map(|(re, &im)| re.hypot(im)).collect()
    }

    #[op_bench(baseline)]
    fn right_by_ratio(#[dense(n)] re: &[f32], #[dense(n)] im: &[f32], #[out(n)] y: &mut [f32]) {
        map_pairs(re, im, y, |re, im| {
            let (a, b) = (re.abs(), im.abs());
            if a.is_infinite() || b.is_infinite() {
                return f32::INFINITY;
            }
            let (big, small) = if a > b { (a, b) } else { (b, a) };
            let ratio = if small == 0.0 { 0.0 } else { small / big };
            big * (1.0 + ratio * ratio).sqrt()
        });
    }

    #[op_bench]
    fn fragile_squared(re: &[f32], im: &[f32], y: &mut [f32]) {
        map_pairs(re, im, y, |re, im| (re * re + im * im).sqrt());
    }
}
