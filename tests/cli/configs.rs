//! From lists of configs, types and tags to cases.

use opbench::prelude::*;

use crate::support::{Run, run, tests};

/// The part of each id that spells its config.
pub(crate) fn configs_of(run: &Run) -> Vec<&str> {
    run.ids().iter().map(|id| id.splitn(3, '/').nth(2).unwrap()).collect()
}

/// Checks an op's cases, and compares their configs with these.
#[track_caller]
fn assert_configs(op: &str, expected: &[&str]) {
    let listed = run(&format!("--op {op} --list")).exits(0);
    let checked = run(&format!("--op {op} --check")).exits(0);
    assert_eq!(configs_of(&listed), expected);
    assert_eq!(checked.ids(), listed.ids());
    assert!(checked.cases().iter().all(|case| case["status"] == "ok"), "{checked}");
}

#[op_bench(configs = { a in [1, 2], b in [true, false] })]
fn product(a: u8, b: bool) -> u8 {
    a * u8::from(b)
}

const ZEROS: [f32; 2] = [0.0, -0.0];

#[op_bench(configs = { x in ZEROS } + { x in [-0.0, 0.0] } * { copy in [1] })]
fn signed_zeros(x: f32) -> bool {
    x.is_sign_negative()
}

fn a_float_keeps_its_sign_and_must_fit_its_type() {
    assert_configs("signed_zeros", &["x=0.0", "x=-0.0", "x=-0.0,copy=1", "x=0.0,copy=1"]);
    run("--op signed_zeros --check --set x=1e300").says("1e300 is not a number that fits f32");
}

fn commas_form_a_product() {
    assert_configs("product", &["a=1,b=true", "a=1,b=false", "a=2,b=true", "a=2,b=false"]);
}

#[op_bench(configs = { (n, twice, shape) in [(1, 2, (1, 2)), (5, 10, [5, 10])], sign in [-1] })]
fn rows(n: usize, twice: u64, shape: &[usize], sign: i8) {
    assert_eq!((twice, shape, sign), (2 * n as u64, &[n, 2 * n][..], -1));
}

fn rows_keep_their_values_together() {
    assert_configs(
        "rows",
        &["n=1,twice=2,shape=[1,2],sign=-1", "n=5,twice=10,shape=[5,10],sign=-1"],
    );
}

mod lists {
    opbench::configs! {
        /// Documented, as a public item must be.
        pub(crate) SMALL { n in [1, 2] }
        LARGE { n in [2, 1 << 4] }
        pub(crate) BOTH = SMALL + LARGE;
    }
}

#[op_bench(configs = lists::BOTH * { k in [7] } + (lists::SMALL + { n in [3] }) * { k in [8] })]
fn joined(n: usize, k: usize) -> usize {
    n * k
}

fn lists_join_and_cross() {
    assert_configs("joined", &["n=1,k=7", "n=2,k=7", "n=16,k=7", "n=1,k=8", "n=2,k=8", "n=3,k=8"]);
}

#[op_bench(configs = { a in [1], b in [2] } + { b in [3], a in [4] } + { a in [5] })]
fn reordered(a: usize) -> usize {
    a
}

fn joined_lists_may_differ_in_order_and_unused_names() {
    assert_configs("reordered", &["a=1,b=2", "b=3,a=4", "a=5"]);
}

const MOST: usize = 40;
const PRIMES: &[usize] = &[101, 103];

#[op_bench(configs = { n in 1..3 } + { n in (10..=20).step_by(5) } + { n in pow2(3..=MOST) })]
#[op_bench(configs = { n in PRIMES } + { n in (1..3).map(|at| 1000 * at) } + { n in [MOST + 1] })]
fn short_forms(n: usize) -> usize {
    n
}

fn ranges_and_iterables_are_axes() {
    let sizes =
        [1, 2, 10, 15, 20, 4, 8, 16, 32, 101, 103, 1000, 2000, 41].map(|n| format!("n={n}"));
    assert_configs("short_forms", &sizes.each_ref().map(String::as_str));
}

#[op_bench(configs = { (text, length) in [("a/b", 3), ("x,y=1", 5), ("12", 2), ("", 0), ("é \"", 4)], scale in [0.1] })]
fn strings(text: &str, length: usize, scale: f32) {
    assert_eq!((text.len(), scale), (length, 0.1));
}

fn awkward_strings_reach_the_function_and_replay() {
    let all = run("--op strings --check").exits(0);
    assert_eq!(all.case(r#"text="12",length=2,scale=0.1"#)["params"]["text"], "12");
    let ids = shlex::try_join(all.ids()).unwrap();
    assert_eq!(run(&format!("--check --exact {ids}")).exits(0).cases(), all.cases());
    assert_eq!(all.ids().len(), 5);
}

#[op_bench(configs = { n in [3] }, types = [bool, u8, i64, f16, bf16, f64, Complex32])]
fn typed<T: Element>(dtype: &str, #[dense(n)] x: &[T]) -> Vec<T> {
    assert_eq!(dtype, T::DTYPE.name());
    x.to_vec()
}

fn types_add_the_parameter_dtype() {
    let run = run("--op typed --check").exits(0);
    let sizes = Vec::from_iter(run.cases().iter().map(|case| &case["inputs"]["x"]["bytes"]));
    assert_eq!(sizes, [3, 3, 24, 6, 6, 24, 24]);
    assert_eq!(run.case("n=3,dtype=bf16")["inputs"]["x"]["dtype"], "bf16");
    assert_eq!(run.case("n=3,dtype=f64")["bytes"], 48);
}

#[op_bench(configs = { n in [1, 2] }, types = [f32], tags = ["first"])]
#[inline(never)]
#[opbench::op_bench(configs = { n in [2, 3] }, types = [f32, u8], tags = ["second", "first"])]
#[op_bench(configs = { n in [3] }, types = [u8])]
fn stacked<T>(#[dense(n)] x: &[T]) -> usize
where
    T: Element,
{
    x.len()
}

fn stacked_attributes_merge_equal_configs() {
    let run = run("--op stacked --check").exits(0);
    let tags = |config: &str| run.case(config)["tags"].to_string();
    assert_eq!(run.ids().len(), 5);
    assert_eq!(tags("n=1,dtype=f32"), r#"["first"]"#);
    assert_eq!(tags("n=2,dtype=f32"), r#"["first","second"]"#);
    assert_eq!(tags("n=3,dtype=u8"), r#"["second","first","short"]"#);
}

#[op_bench(op = "sharing", types = [u8], tags = ["common"])]
#[op_bench(configs = { n in [1] })]
#[op_bench(configs = { n in [2] }, types = [f32], tags = ["own"])]
fn shares_keys<T: Element>(#[dense(n)] x: &[T]) -> T {
    x[0]
}

fn an_attribute_with_no_configs_holds_shared_keys() {
    let run = run("--op sharing --check").exits(0);
    assert_eq!(configs_of(&run), ["n=1,dtype=u8", "n=2,dtype=f32"]);
    assert_eq!(["n=1", "n=2"].map(|config| &run.case(config)["tags"][0]), ["common", "own"]);
}

mod outer {
    pub(super) mod inner {
        #[opbench::op_bench(op = "odd names", configs = { r#type in [2] })]
        fn r#match(r#type: usize, #[dense(r#type)] r#in: &[u8]) -> usize {
            r#in.len() + r#type
        }

        // These would break generated code that leaned on the caller's names.
        #[expect(dead_code)]
        struct Result;
        #[expect(dead_code)]
        struct Some;

        #[opbench::op_bench(op = "odd names", name = "named <b>", configs = { r#type in [2] })]
        fn value(_type: usize, #[dense(r#type)] mut r#in: &'_ [u8]) -> usize {
            r#in = &r#in[1..];
            r#in.len() + 3
        }
    }
}

macro_rules! generated {
    ($($name:ident: $type:ty = $sizes:expr;)+) => {$(
        #[op_bench(op = "generated", configs = { n in $sizes })]
        fn $name(#[dense(n)] x: $type) -> usize {
            x.len()
        }
    )+};
}

generated! {
    slice: &[f32] = [2];
    view: ArrayView1<'_, f32> = 2..3;
}

#[op_bench]
fn bare() {}

fn functions_register_from_anywhere() {
    let run = run("--op 'odd names,generated,bare' --check").exits(0);
    let expected = [
        "odd names/match/type=2",
        "odd names/named <b>/type=2",
        "generated/slice/n=2",
        "generated/view/n=2",
        "bare/bare/",
    ];
    assert_eq!(run.ids(), expected);
    assert_eq!(run.case("named")["check"], "passed");
    assert_eq!(run.case("named")["inputs"]["in"]["shape"][0], 2);
}

tests![
    commas_form_a_product,
    a_float_keeps_its_sign_and_must_fit_its_type,
    rows_keep_their_values_together,
    lists_join_and_cross,
    joined_lists_may_differ_in_order_and_unused_names,
    ranges_and_iterables_are_axes,
    awkward_strings_reach_the_function_and_replay,
    types_add_the_parameter_dtype,
    stacked_attributes_merge_equal_configs,
    an_attribute_with_no_configs_holds_shared_keys,
    functions_register_from_anywhere,
];
