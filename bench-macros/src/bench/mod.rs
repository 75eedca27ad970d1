//! `#[op_bench]`: its `options` and the function's `signature` are parsed, `checks` compares them with
//! the configs at compile time, and `register` emits the description with the timed `call`.

mod call;
mod checks;
mod constants;
mod input;
mod keys;
mod options;
mod register;
mod signature;
mod tuning;
mod variants;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, FnArg, ItemFn, Meta, Result};

use self::options::Options;
use self::signature::Signature;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let error =
            syn::Error::new(proc_macro2::Span::call_site(), "#[op_bench] goes on a function");
        return [error.to_compile_error(), item].into_iter().collect();
    };
    // The first attribute expands all, so that they share one compiled loop and one set of errors.
    let stacked: Vec<_> =
        function.attrs.extract_if(.., |attribute| is_op_bench(attribute)).collect();
    let registration = registration(options, &stacked, &function);
    for argument in &mut function.sig.inputs {
        if let FnArg::Typed(argument) = argument {
            argument.attrs.retain(|attribute| !input::is_input(attribute));
        }
    }
    match registration {
        Ok(registration) => quote!(#function #registration),
        Err(error) => {
            let error = error.to_compile_error();
            quote!(#error #[allow(unused)] #function)
        }
    }
}

fn is_op_bench(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "op_bench")
}

fn registration(
    first: TokenStream,
    stacked: &[Attribute],
    function: &ItemFn,
) -> Result<TokenStream> {
    let signature = Signature::new(&function.sig)?;
    let mut attributes = vec![first];
    for attribute in stacked {
        attributes.push(match &attribute.meta {
            Meta::Path(_) => TokenStream::new(),
            other => other.require_list()?.tokens.clone(),
        });
    }
    // Beside attributes that have configs, one that has none holds the keys that they share.
    let is_mixed = attributes.iter().any(options::has_configs);
    let (shared, own): (Vec<_>, Vec<_>) =
        attributes.iter().partition(|tokens| is_mixed && !options::has_configs(tokens));
    let options = |own| Options::new(shared.iter().copied().chain([own]), &signature);
    let all: Vec<_> = own.into_iter().map(options).collect::<Result<_>>()?;
    Ok(register::register(&signature, &all))
}
