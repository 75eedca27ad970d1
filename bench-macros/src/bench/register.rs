//! The constant description of a function, submitted once for each attribute and element type.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use super::options::Options;
use super::signature::{Role, Signature};
use super::{checks, variants};
use crate::names::{configs_name, private_module};

pub(super) fn register(signature: &Signature, all: &[Options]) -> TokenStream {
    let spelling = |ty: &Type| ty.to_token_stream().to_string();
    let mut types: Vec<Option<&Type>> = Vec::from_iter(signature.element.is_none().then_some(None));
    for ty in all.iter().flat_map(|options| &options.types) {
        if !types.iter().flatten().any(|known| spelling(known) == spelling(ty)) {
            types.push(Some(ty));
        }
    }
    let instances = types.iter().enumerate().map(|(type_at, ty)| {
        let has_type = |options: &Options| {
            ty.is_none_or(|ty| options.types.iter().any(|other| spelling(other) == spelling(ty)))
        };
        let attributes = all.iter().enumerate().filter(|(_, options)| has_type(options));
        let functions = attributes
            .map(|(at, options)| function(signature, options, at, at * types.len() + type_at));
        let checks = (type_at == 0).then(|| checks::checks(signature, all));
        let shared = shared(signature, *ty);
        quote!(const _: () = { #shared #checks #(#functions)* };)
    });
    let (names, lists) =
        ((0..all.len()).map(configs_name), all.iter().map(|options| &options.configs.tokens));
    let private = private_module();
    // `inventory::submit!` names systems that older compilers do not know, hence `unexpected_cfgs`.
    quote! {
        #[allow(deprecated, unexpected_cfgs, unused_imports, unused_qualifications, unused_braces, unused_parens, non_upper_case_globals, non_camel_case_types, clippy::all, clippy::pedantic)]
        const _: () = {
            use #private as __opbench;
            #(const #names: __opbench::Configs = #lists;)*
            #(#instances)*
        };
    }
}

/// What all attributes share at one element type: the arguments, and the loops.
fn shared(signature: &Signature, ty: Option<&Type>) -> TokenStream {
    let alias = signature.element.as_ref().map(|element| quote!(type #element = #ty;));
    let dtype =
        optional(ty.map(|ty| quote_spanned!(ty.span()=> <#ty as __opbench::Element>::DTYPE)));
    let makers = variants::makers(signature);
    let args = signature.args.iter().map(|arg| {
        let role = match &arg.role {
            Role::Param => quote!(Param),
            Role::Context => quote!(Context),
            Role::Input(attribute) => quote!(Input(#attribute)),
            Role::Out(attribute) => quote!(Out(#attribute)),
        };
        let name = &arg.name;
        quote!(__opbench::Argument { name: #name, role: __opbench::Role::#role })
    });
    quote! {
        #alias
        const __OPBENCH_DTYPE: ::core::option::Option<__opbench::DType> = #dtype;
        const __OPBENCH_ARGS: &[__opbench::Argument] = &[#(#args),*];
        #makers
    }
}

fn function(
    signature: &Signature,
    options: &Options,
    attribute: usize,
    position: usize,
) -> TokenStream {
    let Options { op, name, baseline, tags, tolerance, references, exempt, .. } = options;
    let compare = optional(options.compare.as_ref());
    let [rotate, flops, bytes] =
        [&options.rotate, &options.flops, &options.bytes].map(|expr| optional(expr.as_ref()));
    let (samples, forward) =
        (optional(options.samples.as_ref()), optional(options.forward.as_ref()));
    let configs = configs_name(attribute);
    let (tuning, variants) = (&options.tuning.terms, variants::list(signature, &options.tuning));
    let location = quote_spanned!(signature.name.span()=> (::core::file!(), ::core::line!(), ::core::column!()));
    quote! {
        __opbench::inventory::submit! {
            __opbench::Function {
                op: #op,
                name: #name,
                location: #location,
                position: #position,
                baseline: #baseline,
                tags: &[#(#tags),*],
                configs: #configs,
                dtype: __OPBENCH_DTYPE,
                samples: #samples,
                rotate: #rotate,
                tolerance: __opbench::Tolerance::DEFAULT #tolerance,
                compare: #compare,
                exempt: &[#(__opbench::Weakness::#exempt),*],
                references: &[#(#references),*],
                forward: #forward,
                flops: #flops,
                bytes: #bytes,
                args: __OPBENCH_ARGS,
                tuning: { const __OPBENCH_TUNING: &[__opbench::Tuning] = &[#(#tuning),*]; __OPBENCH_TUNING },
                variants: { const __OPBENCH_VARIANTS: &[::core::option::Option<__opbench::Variant>] = #variants; __OPBENCH_VARIANTS },
            }
        }
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}
