//! Compiles the manual's examples as tests.

#![cfg(doctest)]

macro_rules! pages {
    ($($page:ident)*) => {
        $(#[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))] mod $page {})*
    };
}

pages!(checking comparing cuda dsl files flags formats hunting kernels migrating performance);
pages!(development fragility placement roofs protocol python threads timing tuning tutorial);
pages!(ci data explaining quantized simd);

#[doc = include_str!("../README.md")]
mod readme {}
