//! The presets draw what they promise.

use std::path::Path;

use serde_json::Value;

use opbench::presets::*;
use opbench::{Config, Fuzzer, Sample, fuzzed_params};

const DRAWS: usize = 20_000;

type Measure<'a> = &'a dyn Fn(&Config) -> usize;

fn samples(fuzzer: Fuzzer, count: usize) -> Vec<Sample> {
    (0..count).map(|at| fuzzer.draw(0, "op", at).unwrap()).collect()
}

fn number(config: &Config, name: &str) -> usize {
    config.get(name).unwrap()
}

/// The members of a family that count at the config's rank.
fn sizes(config: &Config, family: &str) -> Vec<usize> {
    config.get::<Vec<usize>>(family).unwrap()[..number(config, "dim")].to_vec()
}

fn product(config: &Config, family: &str) -> usize {
    sizes(config, family).iter().product()
}

/// Both sides are samples. This allows four standard errors of the difference of two shares.
fn margin(share: f64) -> f64 {
    4.0 * (2.0 * share * (1.0 - share) / DRAWS as f64).sqrt()
}

#[test]
#[ignore = "needs OPBENCH_TEST_ORACLES"]
fn sparse_unary_draws_as_pytorch_does() {
    let folder = std::env::var_os("OPBENCH_TEST_ORACLES").expect("OPBENCH_TEST_ORACLES is set");
    let file = std::fs::read(Path::new(&folder).join("torch_sparse_fuzzer.json")).unwrap();
    let torch: Value = serde_json::from_slice(&file).unwrap();
    let samples = samples(SPARSE_UNARY, DRAWS);
    let share = |holds: &dyn Fn(&Config) -> bool| {
        samples.iter().filter(|sample| holds(&sample.config)).count() as f64 / DRAWS as f64
    };
    let agrees = |pointer: &str, ours: f64| {
        let theirs = torch.pointer(pointer).and_then(Value::as_f64).expect(pointer);
        println!("{pointer}: {ours:.4}, PyTorch {theirs:.4}");
        assert!((ours - theirs).abs() <= margin(theirs), "{pointer}: {ours}, not {theirs}");
    };

    let effective = |config: &Config| number(config, "sparse_dim").min(number(config, "dim"));
    for rank in 1..=3 {
        agrees(&format!("/dim_parameter/{rank}"), share(&|c| number(c, "dim") == rank));
        agrees(&format!("/sparse_dim_raw/{rank}"), share(&|c| number(c, "sparse_dim") == rank));
        agrees(&format!("/sparse_dim_effective/{rank}"), share(&|c| effective(c) == rank));
    }
    for density in [0.01, 0.05, 0.1] {
        agrees(
            &format!("/density/{density}"),
            share(&|c| c.get::<f64>("density").unwrap() == density),
        );
    }
    agrees("/hybrid_share", share(&|c| effective(c) < number(c, "dim")));
    agrees("/coalesced/True", share(&|c| c.get("coalesced").unwrap()));
    agrees("/k0_power_of_two_share", share(&|c| number(c, "k0").is_power_of_two()));
    let rejected: usize = samples.iter().map(|sample| sample.rejected).sum();
    agrees("/rejection_rate", rejected as f64 / (rejected + DRAWS) as f64);

    let measures: [(_, Measure); 2] =
        [("log2_numel_deciles", &|c| product(c, "k")), ("log2_k0_deciles", &|c| number(c, "k0"))];
    for (name, measure) in measures {
        for (at, decile) in torch[name].as_array().unwrap().iter().enumerate() {
            // Many sizes are equal, so a decile is any value with this share on each side. It has 3 decimals.
            let (wanted, decile) = (at as f64 / 10.0, decile.as_f64().unwrap());
            let below = |limit: f64| share(&|c| (measure(c) as f64).log2() < limit);
            let (least, most) = (below(decile - 0.001), below(decile + 0.001));
            assert!(
                least - margin(wanted) <= wanted && wanted <= most + margin(wanted),
                "{name}: {least} to {most} of ours lie below decile {at}"
            );
        }
    }
}

#[test]
fn no_input_needs_over_2_gib() {
    let sparse = |config: &Config| {
        let shape = sizes(config, "k");
        let (sparse, dense) = shape.split_at(number(config, "sparse_dim").min(shape.len()));
        let [places, block] = [sparse, dense].map(|sizes| sizes.iter().product::<usize>());
        // Each entry may be split in two, and hold `f64` values and `u64` indices.
        2 * places.div_ceil(10) * 8 * (block + sparse.len())
    };
    let strided = |config: &Config| 4 * product(config, "k") * product(config, "step");
    let presets: [(_, Measure); 5] = [
        (SPARSE_UNARY, &sparse),
        (SPARSE_BINARY, &sparse),
        (DENSE_UNARY, &strided),
        (DENSE_BINARY, &|c| strided(c).max(4 * product(c, "y_k") * product(c, "y_step"))),
        (SPECTRAL, &|c| 8 * product(c, "k")),
    ];
    for (preset, bytes) in presets {
        for Sample { config, .. } in samples(preset, 3000) {
            assert!((4096..=1 << 25).contains(&product(&config, "k")), "{config}");
            assert!(bytes(&config) <= 2 << 30, "{config}");
        }
    }
}

#[test]
fn the_second_dense_tensor_broadcasts_to_the_first() {
    let mut broadcast = 0;
    for Sample { config, .. } in samples(DENSE_BINARY, 1000) {
        let pairs = sizes(&config, "k").into_iter().zip(sizes(&config, "y_k"));
        assert!(pairs.into_iter().all(|(size, other)| other == size || other == 1), "{config}");
        broadcast += usize::from(number(&config, "y_k0") == 1);
    }
    assert!((150..250).contains(&broadcast), "{broadcast}");
}

#[test]
fn spectral_sizes_have_small_factors_only() {
    for Sample { config, .. } in samples(SPECTRAL, 1000) {
        let is_smooth = |&size: &usize| 30_u128.pow(14).is_multiple_of(size as u128);
        assert!(sizes(&config, "k").iter().all(is_smooth), "{config}");
    }
}

#[test]
fn a_constraint_that_cannot_be_met_is_named() {
    fuzzed_params! {
        NONE {
            rows in uniform(1..=100),
            where rows > 10,
            where rows * rows < 50,
        }
    }
    let error = NONE.draw(0, "op", 0).unwrap_err().to_string();
    assert!(error.contains("1000 draws") && error.contains("`rows * rows < 50`"), "{error}");
}
