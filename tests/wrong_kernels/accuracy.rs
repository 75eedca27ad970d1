//! The error that is recorded beside a time, and the bound on the whole output.

use opbench::kernels::ndarray::Array1;
use opbench::prelude::*;

use crate::support::{self, Sandbox};
use crate::{caught, check, passed};

#[op_bench(configs = { error in [0.0, 0.5] }, check = |x: &[f64]| x.to_vec(), atol = 1.0)]
fn known_error(error: f32, #[dense(4, values = 2.0)] x: &[f32]) -> Vec<f32> {
    vec![x[0], x[1] + error, x[2], x[3]]
}

fn the_error_is_recorded_and_shown_where_it_is_not_trivial() {
    let sandbox = Sandbox::new();
    let reports = "--markdown r.md --csv r.csv --html r.html";
    let run = sandbox.run(&format!("--op known_error --max-time 0.01 {reports}")).exits(0);
    let error = |id| ["worst", "norm"].map(|key| run.case(id)["error"][key].as_f64().unwrap());
    assert_eq!((error("error=0.0"), error("error=0.5")), ([0.0, 0.0], [0.5, 0.125]));
    assert_eq!(run.stdout.matches(" worst ").count(), 1, "{run}");
    run.says("5.0e-1");
    assert!(sandbox.read("r.md").contains("5.0e-1"));
    assert!(sandbox.read("r.csv").contains("0.125,0.5"));
    assert!(sandbox.read("r.html").contains("0.125"));
}

/// Rounds the weights to four bits, in blocks of 32 with one scale each.
fn quantized(weights: &[f32]) -> Vec<f32> {
    Vec::from_iter(weights.chunks(32).flat_map(|block| {
        let step = block.iter().fold(f32::MIN_POSITIVE, |top, w| w.abs().max(top)) / 7.0;
        block.iter().map(move |w| (w / step).round() * step)
    }))
}

#[op_bench(
    configs = { gain in [1.0, 0.7], rows in [64, 512] },
    check = |w: ArrayView2<f64>, x: ArrayView1<f64>| -> Array1<f64> { w.dot(&x) },
    norm_rtol = 0.15
)]
fn four_bits<'a>(
    gain: f32,
    #[dense(rows, 256)] w: &[f32],
    #[dense(256)] x: &'a [f32],
    #[out(rows)] y: &'a mut [f32],
) -> impl FnMut() + 'a {
    let w = quantized(w);
    move || {
        for (y, row) in y.iter_mut().zip(w.chunks(256)) {
            *y = gain * row.iter().zip(x).map(|(w, x)| w * x).sum::<f32>();
        }
    }
}

#[op_bench(check = |x: &[f64]| x.to_vec(), norm_rtol = 0.5)]
fn one_nan_in_the_norm(#[dense(99)] x: &[f32]) -> Vec<f32> {
    [&x[..98], &[f32::NAN]].concat()
}

fn a_bound_on_the_norm_tells_a_quantized_kernel_from_a_broken_one() {
    for seed in 0..5 {
        let run = support::run(&format!("--op four_bits --check --strict --seed {seed}"));
        for rows in [64, 512] {
            let right = run.case(&format!("gain=1.0,rows={rows}"));
            passed(right);
            assert!(right["fragile"].is_null(), "{run}");
            caught(run.case(&format!("gain=0.7,rows={rows}")), "`norm_rtol` allows 1.50e-1");
        }
    }
    caught(check("one_nan_in_the_norm").case("one_nan"), "not finite");
}

support::tests![
    the_error_is_recorded_and_shown_where_it_is_not_trivial,
    a_bound_on_the_norm_tells_a_quantized_kernel_from_a_broken_one,
];
