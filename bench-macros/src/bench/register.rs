//! The constant description of a function or a module, once for each attribute and element type.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use super::argument::{Argument, Role};
use super::options::Options;
use super::outline::type_alias;
use super::signature::Signature;
use super::{checks, variants};
use crate::names::{configs_name, private_module};
use crate::syntax::spelling;

/// What a module gives its rivals at one list of configs.
pub(super) struct Template {
    pub(super) options: Options,
    pub(super) args: Vec<Argument>,
}

pub(super) fn distinct_types<'a>(all: impl Iterator<Item = &'a Options>) -> Vec<Type> {
    let mut types: Vec<Type> = Vec::new();
    for ty in all.flat_map(|options| &options.types) {
        if types.iter().all(|known| spelling(known) != spelling(ty)) {
            types.push(ty.clone());
        }
    }
    types
}

pub(super) fn function(signature: &Signature, all: &[Options]) -> TokenStream {
    let listed = distinct_types(all.iter());
    let has_untyped = all.iter().any(|options| options.types.is_empty());
    let types =
        Vec::from_iter(has_untyped.then_some(None).into_iter().chain(listed.iter().map(Some)));
    let instances = types.iter().enumerate().map(|(type_at, &ty)| {
        let attributes = all.iter().enumerate().filter(|(_, options)| has_type(options, ty));
        let functions = attributes.map(|(at, options)| {
            let variants = variants::list(signature, all, options);
            let function =
                description(signature, options, at, at * types.len() + type_at, variants);
            quote!(__opbench::inventory::submit! { #function })
        });
        let checks = (type_at == 0).then(|| checks::checks(signature, &Vec::from_iter(all)));
        let is_joinable = ty.map(|ty| checks::module_has_type(signature, ty));
        let (shared, makers) =
            (shared(signature, ty, &signature.args), variants::makers(signature, all));
        quote!(const _: () = { #shared #makers #checks #is_joinable #(#functions)* };)
    });
    let (allowed, preamble) = (allowed_lints(), preamble(all.iter()));
    quote!(#allowed const _: () = { #preamble #(#instances)* };)
}

/// `base` has only the attributes without configs. It is for rivals that bring their own.
pub(super) fn module(
    signature: &Signature,
    types: &[Type],
    base: &Template,
    lists: &[Template],
) -> TokenStream {
    let each_type = Vec::from_iter(types.iter().map(Some).chain(types.is_empty().then_some(None)));
    let template = |Template { options, args }: &Template, at: usize, ty: Option<&Type>| {
        let shared = shared(signature, ty, args);
        let function = description(signature, options, at, at, quote!(&[]));
        quote!({ #shared const __OPBENCH_TEMPLATE: __opbench::Function = #function; __OPBENCH_TEMPLATE })
    };
    let of_lists = lists.iter().enumerate().flat_map(|(at, list)| {
        let types = each_type.iter().filter(move |ty| has_type(&list.options, **ty));
        types.map(move |&ty| template(list, at, ty))
    });
    let of_base = each_type.iter().map(|&ty| template(base, lists.len(), ty));
    let options = Vec::from_iter(lists.iter().map(|list| &list.options));
    let checks = checks::checks(signature, &options);
    let preamble = preamble(options.into_iter().chain([&base.options]));
    let (configs, aliases) = ((0..lists.len()).map(configs_name), (0..types.len()).map(type_alias));
    let (allowed, private) = (allowed_lints(), private_module());
    let public = quote!(#allowed #[allow(dead_code, unreachable_pub)] #[doc(hidden)] pub);
    quote! {
        #(#public type #aliases = #types;)*
        #public static __OPBENCH_MODULE: #private::Module = {
            #preamble
            #checks
            const __OPBENCH_LISTS: __opbench::Configs = __opbench::Configs::join(&[#(#configs),*]);
            __opbench::Module { configs: __OPBENCH_LISTS, lists: &[#(#of_lists),*], bases: &[#(#of_base),*] }
        };
    }
}

fn has_type(options: &Options, ty: Option<&Type>) -> bool {
    let is_listed = |ty: &Type| options.types.iter().any(|other| spelling(other) == spelling(ty));
    ty.map_or(options.types.is_empty(), is_listed)
}

/// `inventory::submit!` names systems that older compilers do not know, hence `unexpected_cfgs`.
fn allowed_lints() -> TokenStream {
    quote!(#[allow(
        deprecated, unexpected_cfgs, unused_imports, unused_qualifications, unused_braces, unused_parens,
        non_upper_case_globals, non_camel_case_types, clippy::all, clippy::pedantic,
        clippy::undocumented_unsafe_blocks
    )])
}

/// The runtime's name, and a constant for the configs of each attribute.
fn preamble<'a>(all: impl Iterator<Item = &'a Options>) -> TokenStream {
    let constants = all.enumerate().map(|(at, options)| {
        let (name, list) = (configs_name(at), &options.configs.tokens);
        quote!(const #name: __opbench::Configs = #list;)
    });
    let private = private_module();
    quote!(use #private as __opbench; #(#constants)*)
}

/// What all attributes share at one element type.
fn shared(signature: &Signature, ty: Option<&Type>, args: &[Argument]) -> TokenStream {
    let alias = signature.element.as_ref().map(|element| quote!(type #element = #ty;));
    let dtype =
        optional(ty.map(|ty| quote_spanned!(ty.span()=> <#ty as __opbench::Element>::DTYPE)));
    let args = args.iter().map(|arg| {
        let role = match &arg.role {
            // The runtime gives a shared tensor its description.
            Role::Param | Role::Shared => quote!(Param),
            Role::Context => quote!(Context),
            Role::Input(attribute) => quote!(Input(#attribute)),
            Role::Out(attribute) => quote!(Out(#attribute)),
            Role::Scratch(attribute) => quote!(Scratch(#attribute)),
        };
        let name = &arg.name;
        quote!(__opbench::Argument { name: #name, role: __opbench::Role::#role })
    });
    quote! {
        #alias
        const __OPBENCH_DTYPE: ::core::option::Option<__opbench::DType> = #dtype;
        const __OPBENCH_ARGS: &[__opbench::Argument] = &[#(#args),*];
    }
}

/// An expression of the runtime's type `Function`.
fn description(
    signature: &Signature,
    options: &Options,
    attribute: usize,
    position: usize,
    variants: TokenStream,
) -> TokenStream {
    let Options { op, name, baseline, tags, tolerance, references, exempt, .. } = options;
    let compare = optional(options.compare.as_ref());
    let [rotate, flops, bytes] =
        [&options.rotate, &options.flops, &options.bytes].map(|expr| optional(expr.as_ref()));
    let (samples, forward) =
        (optional(options.samples.as_ref()), optional(options.forward.as_ref()));
    let configs = configs_name(attribute);
    let tuning = variants::axes(options, &configs);
    let module = optional(signature.joined.as_ref().map(|it| it.module()).map(|it| quote!(&#it)));
    let inherits_configs = signature.joined.is_some() && !options.has_key("configs");
    let location = quote_spanned!(signature.name.span()=> (::core::file!(), ::core::line!(), ::core::column!()));
    // Only a named constant can borrow the result of a call, hence those at the end.
    quote! {
        __opbench::Function {
            op: #op,
            name: #name,
            location: #location,
            position: #position,
            module: #module,
            inherits_configs: #inherits_configs,
            template: ::core::option::Option::None,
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
            tuning: { const __OPBENCH_TUNING: &[__opbench::Tuning] = #tuning; __OPBENCH_TUNING },
            variants: {
                const __OPBENCH_VARIANTS: &[::core::option::Option<__opbench::Variant>] = #variants;
                __OPBENCH_VARIANTS
            },
        }
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}
