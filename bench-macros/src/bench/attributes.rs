//! The `#[op_bench]` attributes of one item, as tokens.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, FnArg, Ident, Item, ItemFn, Meta, Result};

use super::input;
use super::packed::is_packing;

/// What stands in the parentheses of each.
#[derive(Default)]
pub(super) struct Stack(pub(super) Vec<TokenStream>);

pub(super) fn is_op_bench(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "op_bench")
}

/// The functions of a module that have the attribute.
pub(super) fn rivals(items: &mut [Item]) -> impl Iterator<Item = &mut ItemFn> {
    items.iter_mut().filter_map(|item| match item {
        Item::Fn(function) if function.attrs.iter().any(is_op_bench) => Some(function),
        _ => None,
    })
}

/// Removes all that only the macro understands, so that the compiler sees an ordinary function.
pub(super) fn strip(function: &mut ItemFn) {
    function.attrs.retain(|attribute| !is_op_bench(attribute));
    for argument in &mut function.sig.inputs {
        if let FnArg::Typed(argument) = argument {
            argument
                .attrs
                .retain(|attribute| !input::is_input(attribute) && !is_packing(attribute));
        }
    }
}

/// The key of this name in one attribute, and all tokens after it.
pub(super) fn find_key(attribute: &TokenStream, name: &str) -> Option<(Ident, TokenStream)> {
    let tokens = Vec::from_iter(attribute.clone());
    let is_sign = |at: usize, signs: &str| {
        tokens
            .get(at)
            .is_none_or(|it| matches!(it, TokenTree::Punct(it) if signs.contains(it.as_char())))
    };
    tokens.iter().enumerate().find_map(|(at, token)| match token {
        // A closure's argument may have the name too, but a type follows that.
        TokenTree::Ident(key)
            if key == name && is_sign(at.wrapping_sub(1), ",") && is_sign(at + 1, ",=") =>
        {
            Some((key.clone(), tokens[at + 1..].iter().cloned().collect()))
        }
        _ => None,
    })
}

impl Stack {
    /// `first` is the attribute that is being expanded. It expands the others too, so that they share one
    /// compiled loop and one set of errors.
    pub(super) fn new(first: Option<TokenStream>, others: &[Attribute]) -> Result<Self> {
        let tokens = |attribute: &Attribute| match &attribute.meta {
            Meta::Path(_) => Ok(TokenStream::new()),
            other => Ok(other.require_list()?.tokens.clone()),
        };
        let others = others.iter().filter(|it| is_op_bench(it)).map(tokens);
        first.map(Ok).into_iter().chain(others).collect::<Result<_>>().map(Self)
    }

    pub(super) fn key(&self, name: &str) -> Option<Ident> {
        self.0.iter().find_map(|attribute| Some(find_key(attribute, name)?.0))
    }

    /// The attributes that have no `configs`, and those that have.
    pub(super) fn shared_and_lists(&self) -> (Vec<&TokenStream>, Vec<&TokenStream>) {
        self.0.iter().partition(|attribute| find_key(attribute, "configs").is_none())
    }
}
