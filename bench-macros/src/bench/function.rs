//! `#[op_bench]` on a function.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{ItemFn, LitStr, Path, Result, Token, parenthesized};

use super::attributes::{Stack, find_key, strip};
use super::options::Options;
use super::outline::{Joined, Outline};
use super::register;
use super::signature::Signature;
use crate::error::bail;
use crate::names::private_module;

pub(super) fn expand(first: TokenStream, mut function: ItemFn) -> TokenStream {
    let registration = Stack::new(Some(first.clone()), &function.attrs).and_then(|stack| {
        let path = match module_path(&stack)? {
            None => return registration(&stack, &function, None),
            Some((path, Some(outline))) => {
                return registration(&stack, &function, Some(Joined { path, outline }));
            }
            Some((path, None)) => path,
        };
        let (private, ItemFn { attrs, sig, .. }) = (private_module(), &function);
        let outline = quote_spanned!(path.span()=> #path::op_bench_outline);
        Ok(quote!(#outline! { [#private::join_op] (#path) (#first) #(#attrs)* #sig {} }))
    });
    strip(&mut function);
    match registration {
        Ok(registration) => quote!(#function #registration),
        Err(error) => {
            let error = error.to_compile_error();
            quote!(#error #[allow(unused)] #function)
        }
    }
}

/// Goes on from [`expand`], once the module has added its outline.
pub(crate) fn join(tokens: TokenStream) -> TokenStream {
    let join = |input: ParseStream<'_>| {
        let (outline, path, first);
        outline = input.parse()?;
        parenthesized!(path in input);
        parenthesized!(first in input);
        let function: ItemFn = input.parse()?;
        let stack = Stack::new(Some(first.parse()?), &function.attrs)?;
        registration(&stack, &function, Some(Joined { path: path.parse()?, outline }))
    };
    join.parse2(tokens).unwrap_or_else(|error| error.to_compile_error())
}

/// The module that `op = path` names, and its outline if the function is inside it.
fn module_path(stack: &Stack) -> Result<Option<(Path, Option<Outline>)>> {
    let path = |input: ParseStream<'_>| {
        input.parse::<Token![=]>()?;
        let path = (!input.peek(LitStr)).then(|| input.call(Path::parse_mod_style)).transpose();
        let expected = "expected a name in quotes, or the path of an op's module";
        let path = path.map_err(|error| syn::Error::new(error.span(), expected))?;
        let outline = Outline::if_next(input)?;
        input.parse::<TokenStream>().map(|_| path.map(|path| (path, outline)))
    };
    let mut keys = stack.0.iter().filter_map(|attribute| find_key(attribute, "op"));
    let paths = keys.clone().map(|(_, value)| path.parse2(value)).collect::<Result<Vec<_>>>()?;
    let path = paths.into_iter().flatten().next();
    if let Some((second, _)) = keys.nth(1).filter(|_| path.is_some()) {
        bail!(second, "a function that joins a module has no other `op`");
    }
    Ok(path)
}

fn registration(stack: &Stack, function: &ItemFn, joined: Option<Joined>) -> Result<TokenStream> {
    let signature = Signature::new(function, joined, stack.key("formats"))?;
    // Beside attributes that have configs, one that has none holds the keys that they share.
    let (shared, own) = match stack.shared_and_lists() {
        (all, lists) if lists.is_empty() && signature.joined.is_none() => (Vec::new(), all),
        other => other,
    };
    let options = |own| Options::new(shared.iter().copied().chain(own), &signature);
    let lists = own.iter().copied().map(Some).chain(own.is_empty().then_some(None));
    let all: Vec<_> = lists.map(options).collect::<Result<_>>()?;
    Ok(register::function(&signature, &all))
}
