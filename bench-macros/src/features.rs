//! The cargo features of the crate that is being compiled.

use proc_macro2::TokenStream;
use quote::quote;

/// `cfg!` can only test a name that is known. A macro runs inside the compiler, and so sees its arguments.
pub(crate) fn enabled() -> TokenStream {
    let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
    let names = arguments
        .filter_map(|it| Some(it.strip_prefix("feature=\"")?.strip_suffix('"')?.to_owned()));
    quote!(&[#(#names),*])
}
