//! What a function must know of the module that it joins, before its own attributes can be read.
//!
//! A macro sees only its own item. For rivals elsewhere, a module declares a macro that adds its outline to what it is
//! given. All that names the module's own items stays there, in a static, and the runtime merges that with each rival.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{LitInt, LitStr, Path, Result, Token, Type, braced, bracketed, parse_quote, token};

#[derive(Clone, Default)]
pub(super) struct Outline {
    pub(super) inputs: Vec<String>,
    /// The inputs that every rival must take.
    pub(super) required: Vec<String>,
    pub(super) outs: Vec<String>,
    /// The parameters that the module has looked for in its lists.
    pub(super) checked: Vec<String>,
    /// Each parameter that other configs must have, and the key or the tensor that uses it.
    pub(super) needs: Vec<(String, String)>,
    /// How many element types its lists have in all.
    pub(super) types: usize,
    /// How many of those come from the attributes that have no configs. They are the first.
    pub(super) shared_types: usize,
}

/// A module's outline, and its path as seen from a rival.
pub(super) struct Joined {
    pub(super) path: Path,
    pub(super) outline: Outline,
}

pub(super) fn type_alias(at: usize) -> Ident {
    format_ident!("__OpbenchType{at}")
}

/// Declares `op_bench_outline!`, which expands to `body`. That can use `$callback` and `$rest`.
pub(super) fn outline_macro(module: &Ident, body: TokenStream) -> TokenStream {
    // Only an exported macro can be used from another crate, and all of those share one namespace.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format_ident!("__opbench_{}_{}", module, COUNT.fetch_add(1, Ordering::Relaxed));
    quote! {
        #[doc(hidden)]
        #[allow(non_local_definitions)]
        #[macro_export]
        macro_rules! #name { ([$($callback:tt)*] $($rest:tt)*) => { #body }; }
        #[doc(hidden)]
        #[allow(unused_imports, unreachable_pub, clippy::all, clippy::pedantic)]
        pub use #name as op_bench_outline;
    }
}

impl Outline {
    /// A module hands its own functions the outline in braces, after `op = self`.
    pub(super) fn if_next(input: ParseStream<'_>) -> Result<Option<Self>> {
        if !input.peek(token::Brace) {
            return Ok(None);
        }
        let inner;
        braced!(inner in input);
        inner.parse().map(Some)
    }

    pub(super) fn tensors(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(&self.outs)
    }
}

impl Joined {
    /// The path of the module's static.
    pub(super) fn module(&self) -> Path {
        let path = &self.path;
        parse_quote!(#path::__OPBENCH_MODULE)
    }

    /// The types of a generic rival that lists none.
    pub(super) fn types(&self, has_configs: bool) -> Vec<Type> {
        let Self { path, outline: Outline { types, shared_types, .. } } = self;
        let count = if has_configs && *shared_types > 0 { *shared_types } else { *types };
        (0..count).map(type_alias).map(|alias| parse_quote!(#path::#alias)).collect()
    }
}

impl ToTokens for Outline {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (params, users): (Vec<_>, Vec<_>) = self.needs.iter().cloned().unzip();
        for names in [&self.inputs, &self.required, &self.outs, &self.checked, &params, &users] {
            tokens.extend(quote!([#(#names),*]));
        }
        let Self { types, shared_types, .. } = self;
        tokens.extend(quote!(#types #shared_types));
    }
}

impl Parse for Outline {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let names = || -> Result<Vec<String>> {
            let inner;
            bracketed!(inner in input);
            let names = inner.parse_terminated(<LitStr as Parse>::parse, Token![,])?;
            Ok(names.iter().map(LitStr::value).collect())
        };
        Ok(Self {
            inputs: names()?,
            required: names()?,
            outs: names()?,
            checked: names()?,
            needs: names()?.into_iter().zip(names()?).collect(),
            types: input.parse::<LitInt>()?.base10_parse()?,
            shared_types: input.parse::<LitInt>()?.base10_parse()?,
        })
    }
}
