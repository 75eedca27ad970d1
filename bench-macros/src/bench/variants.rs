//! The copies of a function that are compiled: one for each back end and each value of its const parameters.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::call;
use super::signature::Signature;
use super::tuning::{Term, Tuning};

/// The type aliases under which the function is compiled, a set for each back end.
fn aliases(signature: &Signature) -> Vec<TokenStream> {
    match &signature.backend {
        Some(backend) => {
            vec![quote!(type #backend = __opbench::Host;), quote!(type #backend = __opbench::Gpu;)]
        }
        None => vec![TokenStream::new()],
    }
}

/// For each back end, a function from the const parameters to the runtime's `Variant`.
pub(super) fn makers(signature: &Signature) -> TokenStream {
    let types = signature.args.iter().map(|arg| &arg.ty);
    let forms = types.map(|ty| quote_spanned!(ty.span()=> <#ty as __opbench::Arg>::FORM));
    let forms = quote!(#(#forms),*);
    let declared = signature.declared_constants();
    let constants = Vec::from_iter(signature.constants.iter().map(|it| &it.ident));
    let names = Vec::from_iter(constants.iter().map(|name| name.unraw().to_string()));
    let bind = call::bind(signature);
    let maker = |(at, aliases)| {
        let name = format_ident!("__opbench_variant_{at}");
        quote! {
            const fn #name<#declared>() -> __opbench::Variant {
                #aliases
                #bind
                __opbench::Variant {
                    forms: const { &[#forms] },
                    constants: const { &[#((#names, #constants as i128)),*] },
                    bind: __opbench_bind::<#(#constants),*>,
                }
            }
        }
    };
    aliases(signature).into_iter().enumerate().map(maker).collect()
}

/// An expression of type `&[Option<Variant>]`. What a `where` excludes is never instantiated, so it need
/// not compile.
pub(super) fn list(signature: &Signature, tuning: &Tuning) -> TokenStream {
    let makers = (0..aliases(signature).len()).map(|at| format_ident!("__opbench_variant_{at}"));
    let makers = Vec::from_iter(makers);
    if signature.constants.is_empty() {
        return quote!(&[#(::core::option::Option::Some(#makers())),*]);
    }
    let declared = signature.declared_constants();
    let (mut tests, mut entries) = (Vec::new(), Vec::new());
    for (at, Term { rows, compiled_if, .. }) in tuning.terms.iter().enumerate() {
        let test = format_ident!("__opbench_allows_{at}");
        tests.push(quote!(const fn #test<#declared>() -> bool { true #(&& (#compiled_if))* }));
        for row in rows {
            let values = signature.constants.iter().flat_map(|constant| {
                row.iter().find(|(name, _)| *name == constant.ident).map(|(_, value)| value)
            });
            let values = quote!(#({ #values }),*);
            entries.extend(makers.iter().map(|maker| {
                quote! {
                    if #test::<#values>() {
                        ::core::option::Option::Some(#maker::<#values>())
                    } else {
                        ::core::option::Option::None
                    }
                }
            }));
        }
    }
    let first_test = tuning.terms.iter().flat_map(|term| &term.compiled_if).next();
    let span = first_test.map_or_else(Span::call_site, Spanned::span);
    let failure = quote_spanned!(span=> ::core::panic!("this leaves no variant to compile"));
    quote!({
        #(#tests)*
        const __OPBENCH_ALL: &[::core::option::Option<__opbench::Variant>] = &[#(#entries),*];
        if __opbench::has_variant(__OPBENCH_ALL) { __OPBENCH_ALL } else { #failure }
    })
}
