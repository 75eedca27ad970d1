//! Rivals that take an input or give an output in another float type.

use opbench::kernels::Scalar;
use opbench::prelude::*;

use crate::support::{self, Sandbox};
use crate::{caught, check, passed, refused, timed};

fn number<T: Element>(value: T) -> f32 {
    value.to_scalar().to_complex().re as f32
}

/// A matrix times a vector, in `f32`, over the first `terms` columns.
fn product<W: Element, Y: Element>(terms: usize, x: &[f32], w: &[W], y: &mut [Y]) {
    for (y, w) in y.iter_mut().zip(w.chunks(x.len())) {
        let sum: f32 = x[..terms].iter().zip(w).map(|(x, &w)| x * number(w)).sum();
        *y = Y::from_scalar(Scalar::Real(sum.into()));
    }
}

#[op_bench(#[dense(k)] x, #[dense(32, k)] w, #[out(32)] y, rtol = 1e-5)]
#[op_bench(op = "mixed_alone", configs = { k in [500] })]
#[op_bench(op = "mixed_checked", configs = { k in [500] }, check = exact)]
mod mixed {
    fn exact(x: ArrayView1<f64>, w: ArrayView2<f64>) -> Vec<f64> {
        w.dot(&x).to_vec()
    }

    #[op_bench(baseline)]
    fn single(k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {
        product(k, x, w, y);
    }

    #[op_bench]
    fn brain(k: usize, x: &[f32], w: &[bf16], y: &mut [f32]) {
        product(k, x, w, y);
    }

    #[op_bench]
    fn half(k: usize, x: &[f32], w: &[f16], y: &mut [f32]) {
        product(k, x, w, y);
    }

    #[op_bench]
    fn double(k: usize, x: &[f32], w: &[f64], y: &mut [f64]) {
        product(k, x, w, y);
    }

    #[op_bench]
    fn narrow_out(k: usize, x: &[f32], w: &[f32], y: &mut [bf16]) {
        product(k, x, w, y);
    }

    #[op_bench(rtol = 1e-6)]
    fn strict_out(k: usize, x: &[f32], w: &[f32], y: &mut [bf16]) {
        product(k, x, w, y);
    }

    /// It is off by 0.2%, which is less than one rounding to `bf16` can be.
    #[op_bench]
    fn drops_a_term(k: usize, x: &[f32], w: &[bf16], y: &mut [f32]) {
        product(k - 1, x, w, y);
    }

    #[op_bench]
    fn drops_a_tenth(k: usize, x: &[f32], w: &[f32], y: &mut [bf16]) {
        product(k - k / 10, x, w, y);
    }

    #[op_bench]
    fn integers(k: usize, x: &[f32], w: &[i8], y: &mut [f32]) {
        product(k, x, w, y);
    }
}

fn rounding_is_shown_as_error_and_hides_no_fault() {
    for op in ["mixed_alone", "mixed_checked"] {
        let run = check(op).exits(1);
        let error = |name| {
            let case = run.case(&format!("{op}/{name}/k=500"));
            passed(case);
            assert!(case["fragile"].is_null(), "{case:#}");
            case["error"]["norm"].as_f64().unwrap()
        };
        assert!((2e-5..3e-4).contains(&error("brain")), "{run}");
        assert!((2e-6..4e-5).contains(&error("half")), "{run}");
        assert!(error("double") < 2e-6 && (5e-4..4e-3).contains(&error("narrow_out")), "{run}");
        ["drops_a_term", "drops_a_tenth", "strict_out"]
            .iter()
            .for_each(|it| caught(run.case(it), "differs from"));
        refused(run.case("integers"), "only a float type can stand for another");
    }
}

#[op_bench(op = "mixed_orphans", baseline)]
fn fails(#[dense(64)] _x: &[f32]) -> opbench::Result<Vec<f32>> {
    Err(opbench::skip("it is only there to set the type"))
}

#[op_bench(op = "mixed_orphans")]
fn narrower(#[dense(64)] x: &[bf16]) -> Vec<f32> {
    x.iter().map(|x| x.to_f32()).collect()
}

#[op_bench(op = "mixed_orphans")]
fn wider(#[dense(64)] x: &[f64]) -> Vec<f32> {
    x.iter().map(|&x| x as f32).collect()
}

#[op_bench(op = "mixed_orphans")]
fn usual(#[dense(64)] x: &[f32]) -> Vec<f32> {
    x.to_vec()
}

fn without_the_baseline_a_rival_that_loses_nothing_is_the_oracle() {
    let run = support::run("--op mixed_orphans --check --strict").exits(0);
    for name in ["narrower", "usual"] {
        passed(run.case(name));
        assert_eq!(run.case(name)["error"]["against"], "wider");
    }
}

fn a_narrow_rival_is_timed_and_passes_alone() {
    for name in ["brain", "narrow_out"] {
        let run =
            support::run(&format!("--exact mixed_checked/{name}/k=500 --max-time 0.01")).exits(0);
        timed(run.case(name));
        passed(run.case(name));
    }
    let run = support::run("mixed_alone/single mixed_alone/brain --max-time 0.01").exits(0);
    assert!(
        run.case("brain")["versus"].is_object()
            && run.case("brain")["inputs"]["w"]["dtype"] == "bf16"
    );
}

#[op_bench(configs = { n in [300] }, check = |x: &[f32]| x.to_vec())]
mod mixed_copy {
    #[op_bench]
    fn whole(#[dense(n, values = normal(0, 100))] x: &[f32]) -> Vec<f32> {
        x.to_vec()
    }

    #[op_bench]
    fn rounded(x: &[f16]) -> Vec<f32> {
        x.iter().map(|x| x.to_f32()).collect()
    }
}

fn it_gets_the_same_values_rounded() {
    let sandbox = Sandbox::new();
    sandbox.run("--op mixed_copy --check --dump dump").exits(0);
    let output = |name: &str| {
        let mut folders = sandbox.path("dump").read_dir().unwrap().map(|it| it.unwrap().path());
        let folder = folders.find(|it| it.to_string_lossy().contains(name)).unwrap();
        let bytes = std::fs::read(folder.join("output.npy")).unwrap();
        let values = bytes[bytes.len() - 1200..].chunks(4);
        Vec::from_iter(values.map(|it| f32::from_le_bytes(it.try_into().unwrap())))
    };
    let expected =
        Vec::from_iter(output("copy-whole").into_iter().map(|x| f16::from_f32(x).to_f32()));
    assert_ne!(output("copy-whole"), expected);
    assert_eq!(output("copy-rounded"), expected);
}

support::tests![
    rounding_is_shown_as_error_and_hides_no_fault,
    a_narrow_rival_is_timed_and_passes_alone,
    it_gets_the_same_values_rounded,
    without_the_baseline_a_rival_that_loses_nothing_is_the_oracle,
];
