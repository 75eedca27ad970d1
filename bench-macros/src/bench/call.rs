//! The timed loop around a function. It is the only code that each benchmark adds.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::argument::{Argument, Passing};
use super::signature::{Returns, Signature};
use super::simd;

/// The function `__opbench_bind`, for whichever types `T` and `B` stand for where it is placed.
pub(super) fn bind(signature: &Signature) -> TokenStream {
    let Signature { name, generics, args, features, .. } = signature;
    let [slot_sets, sets, lap, cursor, value] = ["slot_sets", "sets", "lap", "cursor", "value"]
        .map(|name| Ident::new(name, Span::mixed_site()));
    let names = Vec::from_iter(
        (0..args.len()).map(|at| format_ident!("arg{at}", span = Span::mixed_site())),
    );
    let pattern = names.iter().rev().fold(quote!(()), |rest, name| quote!((#name, #rest)));
    let types =
        args.iter().rev().map(|arg| &arg.ty).fold(quote!(()), |rest, ty| quote!((#ty, #rest)));
    let unwrapped = quote!((&&&__opbench::type_of(&#value)).opbench_kind().value(#value));
    let timed = |set: TokenStream, call: TokenStream| {
        quote! {
            |#sets, #lap| {
                let mut #cursor = #lap.cursor();
                while let ::core::option::Option::Some(#set) = #cursor.next(#sets) {
                    let #value = #call;
                    let #value = #unwrapped?;
                    #lap.keep(#cursor, (&&__opbench::type_of(&#value)).opbench_reader(), #value);
                }
                ::core::result::Result::Ok(())
            }
        }
    };
    // The guard has found the features, which is all that such a function may ask of its caller.
    let call = |args: TokenStream| match features.is_empty() {
        true => quote!(#name::<#(#generics),*>(#args)),
        false => quote!(unsafe { #name::<#(#generics),*>(#args) }),
    };
    let cloned = |Argument { ident, ty, .. }: &Argument, name: &Ident| quote_spanned!(ident.span()=> <#ty>::cloned(#name));
    let given = args.iter().zip(&names).map(|(arg, name)| match arg.passing {
        Passing::CloneBehind => cloned(arg, name),
        _ => quote!(#name),
    });
    let set_up_call = call(quote!(#(#given),*));
    let set_up = quote! {
        |#pattern| {
            let #value = #set_up_call;
            #unwrapped
        }
    };
    let passed = args.iter().zip(&names).map(|(arg, name)| match arg.passing {
        Passing::Clone => quote!(::core::clone::Clone::clone(&*#name)),
        Passing::CloneBehind => cloned(arg, name),
        Passing::Reborrow => quote!(&mut **#name),
        Passing::ViewMut => quote!(#name.view_mut()),
    });
    let calls = timed(pattern, call(quote!(#(::core::hint::black_box(#passed)),*)));
    let plain = quote!(__opbench::plain::<#types, _>(#slot_sets, #calls));
    let body = match signature.returns {
        Returns::Value => plain,
        Returns::Closure => {
            let calls = timed(quote!(#value), quote!(::core::hint::black_box(#value)()));
            quote!(__opbench::with_set_up::<#types, _, _>(#slot_sets, #set_up, #calls))
        }
        Returns::Unknown => {
            let callee = quote!((&&&__opbench::type_of(&*#value)).opbench_callee());
            let calls =
                timed(quote!(#value), quote!(#callee.call(::core::hint::black_box(#value))?));
            quote! {
                use __opbench::{CallableKind as _, OnceKind as _, ValueKind as _};
                let #value = __opbench::as_set_up::<#types, _>(&#slot_sets, #set_up);
                if (&&&__opbench::returned_by(#value)).opbench_callee().is_closure() {
                    __opbench::with_set_up::<#types, _, _>(#slot_sets, #value, #calls)
                } else {
                    #plain
                }
            }
        }
    };
    let guard = simd::guard(features);
    let constants = signature.declared_constants();
    quote! {
        fn __opbench_bind<#constants>(#slot_sets: __opbench::SlotSets<'_>) -> __opbench::Bound<'_> {
            use __opbench::{FallibleKind as _, OtherKind as _, PlainKind as _, Readable as _, Unreadable as _};
            #guard
            #body
        }
    }
}
