//! Every operator and method that the macros accept reaches the runtime as the one that was written.

use opbench::fuzzed_params;

#[test]
fn each_operator_and_method_means_what_it_does_in_rust() {
    fuzzed_params! {
        ALL {
            a in 13, b in 3, x in 6.25, k[3] in 2,
            sums in (a + b, a - b, a * b, a / b, a % b, -a),
            bits in (a << b, a >> 1, a & b, a | b, a ^ b),
            tests in (a == b, a != b, a < b, a <= a, a > b, b >= a),
            logic in (a > b && b > a, a > b || b > a, !a.is_power_of_two()),
            whole in (a.min(b), a.max(b), b.pow(2), (b - a).abs(), a.div_ceil(b), a.next_multiple_of(b)),
            powers in (a.ilog2(), a.next_power_of_two(), x as usize, if a > b { a } else { b }),
            reals in (x.sqrt(), x.ceil(), x.floor(), (a + b).log2(), a as f64 / 2.0),
            lists in (k.len(), k.product(), k.sum(), k.take(1).sum(), k.skip(1).sum(), k[0], [a; b].sum()),
        }
    }
    let config = ALL.draw(0, "op", 0).unwrap().config.to_string();
    for expected in [
        "sums=[16,10,39,4,1,-13]",
        "bits=[104,6,1,15,14]",
        "tests=[false,true,false,true,true,false]",
        "logic=[false,true,true]",
        "whole=[3,13,9,10,5,15]",
        "powers=[3,16,6,13]",
        "reals=[2.5,7.0,6.0,4.0,6.5]",
        "lists=[3,8,6,2,4,2,39]",
    ] {
        assert!(config.contains(expected), "{config} lacks {expected}");
    }
}
