//! Names in the generated code.

use proc_macro_crate::FoundCrate;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

pub(crate) fn private_module() -> TokenStream {
    let opbench = crate_path();
    quote!(#opbench::__private)
}

/// The path of `opbench`, under whatever name the user's manifest gives the crate.
pub(crate) fn crate_path() -> TokenStream {
    let name = match proc_macro_crate::crate_name("opbench") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        _ => format_ident!("opbench"),
    };
    quote!(::#name)
}

/// The constant that holds the configs of a function's attribute.
pub(crate) fn configs_name(attribute: usize) -> Ident {
    format_ident!("__OPBENCH_CONFIGS_{attribute}")
}

/// The variant of a runtime's enum that stands for a key or a method: `div_ceil` gives `DivCeil`. If the
/// runtime lacks it, the generated code does not compile.
pub(crate) fn variant_for(name: &str) -> Ident {
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    format_ident!("{}", name.split('_').map(capitalized).collect::<String>())
}
