//! Compiles the manual's examples as tests. Those that need other crates or files are run by `.ci/run`.
//! A block with `test_harness` is not put inside a function, so its modules see the names around them.

#![cfg(doctest)]

macro_rules! pages {
    ($folder:ident: $($page:ident)*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($folder), "/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(starting: migrating tutorial);
pages!(guides: cuda hunting model quantized scratch simd tuning);
pages!(reference: checking dsl kernels);

#[doc = include_str!("../README.md")]
mod readme {}
