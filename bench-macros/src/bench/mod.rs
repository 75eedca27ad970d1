//! `#[op_bench]`, on a `function` or on a `module` that is an op.
//!
//! The `options` and the `signature` are parsed, `checks` compares them with the configs at compile time, and
//! `register` emits the description with the timed `call`. A function that joins a module first gets its `outline`.

mod argument;
mod attributes;
mod call;
mod checks;
mod constants;
mod function;
mod input;
mod keys;
mod module;
mod options;
mod outline;
mod packed;
mod register;
mod shared_axes;
mod signature;
mod simd;
mod tuning;
mod variants;

use proc_macro2::{Span, TokenStream};
use syn::Item;

pub(crate) use self::function::join;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse2(item.clone()) {
        Ok(Item::Fn(function)) => function::expand(options, function),
        Ok(Item::Mod(module)) => module::expand(options, module),
        _ => {
            let message = "#[op_bench] goes on a function or a module";
            [syn::Error::new(Span::call_site(), message).to_compile_error(), item]
                .into_iter()
                .collect()
        }
    }
}
