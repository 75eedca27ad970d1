//! The copies of a function that are compiled: one for each back end, format and value of its const parameters.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Type;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::call;
use super::options::{Options, format_name};
use super::signature::Signature;
use super::tuning::Term;
use crate::syntax::spelling;

/// One choice for each type parameter but the element type.
struct Flavor<'a> {
    /// The function that makes its `Variant`.
    maker: Ident,
    /// Type aliases that stand for the parameters.
    aliases: TokenStream,
    format: Option<&'a Type>,
}

fn flavors<'a>(signature: &Signature, all: &'a [Options]) -> Vec<Flavor<'a>> {
    let backends = match &signature.backend {
        Some(backend) => {
            vec![quote!(type #backend = __opbench::Host;), quote!(type #backend = __opbench::Gpu;)]
        }
        None => vec![TokenStream::new()],
    };
    let mut formats = Vec::from_iter(signature.format.is_none().then_some(None));
    for format in all.iter().flat_map(|options| &options.formats) {
        if formats.iter().flatten().all(|known: &&Type| spelling(known) != spelling(format)) {
            formats.push(Some(format));
        }
    }
    let pairs = formats.iter().flat_map(|&format| backends.iter().map(move |it| (format, it)));
    let flavor = |(at, (format, backend)): (usize, (Option<&'a Type>, _))| {
        let (name, ty) = (&signature.format, signature.outside(format.to_token_stream()));
        let alias = format.map(|_| quote!(type #name = #ty;));
        Flavor {
            maker: format_ident!("__opbench_variant_{at}"),
            aliases: quote!(#backend #alias),
            format,
        }
    };
    pairs.enumerate().map(flavor).collect()
}

/// An expression of type `&[Tuning]`. If the configs do not choose among the formats, these are an axis too.
pub(super) fn axes(options: &Options, configs: &Ident) -> TokenStream {
    let terms = &options.tuning.terms;
    if options.formats.is_empty() {
        return quote!(&[#(#terms),*]);
    }
    let names = options.formats.iter().map(format_name);
    let crossed = options.tuning.crossed_with(quote!(__opbench::Configs::table(
        &[__opbench::Column { name: "format", kinds: __opbench::kind::STR }],
        __opbench::Axis::Rows(&[#(&[__opbench::Expr::Str(#names)]),*]),
    )));
    quote!({
        const __OPBENCH_PLAIN: &[__opbench::Tuning] = &[#(#terms),*];
        const __OPBENCH_CROSSED: &[__opbench::Tuning] = &[#(#crossed),*];
        if #configs.has("format") { __OPBENCH_PLAIN } else { __OPBENCH_CROSSED }
    })
}

/// For each flavor, a function from the const parameters to the runtime's `Variant`.
pub(super) fn makers(signature: &Signature, all: &[Options]) -> TokenStream {
    let forms = signature.args.iter().map(|arg| &arg.form);
    let forms = quote!(#(#forms),*);
    let declared = signature.declared_constants();
    let constants = Vec::from_iter(signature.constants.iter().map(|it| &it.ident));
    let names = Vec::from_iter(constants.iter().map(|name| name.unraw().to_string()));
    let bind = call::bind(signature);
    let maker = |Flavor { maker, aliases, format }| {
        let format = format.map(format_name).map_or(quote!(None), |name| quote!(Some(#name)));
        quote! {
            const fn #maker<#declared>() -> __opbench::Variant {
                #aliases
                #bind
                __opbench::Variant {
                    forms: const { &[#forms] },
                    constants: const { &[#((#names, #constants as i128)),*] },
                    format: ::core::option::Option::#format,
                    bind: __opbench_bind::<#(#constants),*>,
                }
            }
        }
    };
    flavors(signature, all).into_iter().map(maker).collect()
}

/// An expression of type `&[Option<Variant>]`. What a `where` excludes is never instantiated, so it need
/// not compile.
pub(super) fn list(signature: &Signature, all: &[Options], options: &Options) -> TokenStream {
    let Options { tuning, formats, .. } = options;
    let is_listed = |flavor: &Flavor<'_>| {
        flavor.format.is_none_or(|it| formats.iter().any(|other| spelling(other) == spelling(it)))
    };
    let makers =
        Vec::from_iter(flavors(signature, all).into_iter().filter(is_listed).map(|it| it.maker));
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
