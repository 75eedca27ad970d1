//! The macros behind `opbench`. Depend on that crate, which documents them.
//!
//! They parse, validate and expand to constant descriptions. All run-time logic is in the runtime.

mod bench;
mod configs;
mod declarations;
mod error;
mod expr;
mod features;
mod fuzzer;
mod kind;
mod labels;
mod names;
mod syntax;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn op_bench(options: TokenStream, item: TokenStream) -> TokenStream {
    bench::expand(options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro]
pub fn configs(input: TokenStream) -> TokenStream {
    declarations::expand(input.into(), "Configs", configs::declaration).into()
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro]
pub fn fuzzed_params(input: TokenStream) -> TokenStream {
    declarations::expand(input.into(), "Fuzzer", fuzzer::declaration).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn join_op(input: TokenStream) -> TokenStream {
    bench::join(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn enabled_features(_: TokenStream) -> TokenStream {
    features::enabled().into()
}
