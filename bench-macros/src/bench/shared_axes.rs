//! `tune` on a module. It is for each of the module's own functions that has one of its axes.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{FnArg, Ident, Item, ItemFn, Result, parse_quote};

use super::argument::argument_name;
use super::attributes::{Stack, find_key, rivals};
use super::input::name_in;
use crate::error::bail;

pub(super) struct SharedAxes {
    key: Ident,
    /// From the equals sign to the end of the value.
    value: TokenStream,
}

/// Takes the key out of a module's attributes.
pub(super) fn without_tuning(stack: &Stack) -> Result<(Stack, Option<SharedAxes>)> {
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
    let (mut rest, mut axes) = (Stack::default(), None);
    for attribute in &stack.0 {
        let Some((key, after)) = find_key(attribute, "tune") else {
            rest.0.push(attribute.clone());
            continue;
        };
        if axes.is_some() || (stack.0.len() > 1 && find_key(attribute, "configs").is_some()) {
            bail!(
                key,
                "a module has one `tune` for all its configs, in an attribute without `configs`"
            );
        }
        let before = attribute.clone().into_iter().count() - after.clone().into_iter().count() - 1;
        let mut after = after.into_iter();
        let value = after.by_ref().take_while(|token| !is_comma(token)).collect();
        rest.0.push(attribute.clone().into_iter().take(before).chain(after).collect());
        axes = Some(SharedAxes { key, value });
    }
    Ok((rest, axes))
}

impl SharedAxes {
    pub(super) fn pass_on(&self, items: &mut [Item]) -> Result<()> {
        let Self { key, value } = self;
        let axes = declared_in(value.clone());
        let mut is_used = false;
        for rival in rivals(items).filter(|rival| takes_any(rival, &axes)) {
            is_used = true;
            if Stack::new(None, &rival.attrs)?.key("tune").is_none() {
                rival.attrs.push(parse_quote!(#[op_bench(#key #value)]));
            }
        }
        if !is_used {
            bail!(quote!(#key #value), "no function of this module has any of these axes");
        }
        Ok(())
    }
}

/// The names that stand before an `in`, alone or as a row.
fn declared_in(tokens: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(tokens);
    let names = |(at, token): (usize, &TokenTree)| {
        let is_declared =
            matches!(tokens.get(at + 1), Some(TokenTree::Ident(next)) if next == "in");
        match token {
            TokenTree::Ident(name) if is_declared => vec![argument_name(name)],
            TokenTree::Group(row) if is_declared => {
                row.stream().into_iter().map(|name| name.to_string()).collect()
            }
            TokenTree::Group(group) => declared_in(group.stream()),
            _ => Vec::new(),
        }
    };
    tokens.iter().enumerate().flat_map(names).collect()
}

fn takes_any(rival: &ItemFn, axes: &[String]) -> bool {
    let args = rival.sig.inputs.iter().filter_map(|argument| match argument {
        FnArg::Typed(argument) => name_in(&argument.pat),
        FnArg::Receiver(_) => None,
    });
    let constants = rival.sig.generics.const_params().map(|constant| &constant.ident);
    args.chain(constants).any(|name| axes.contains(&argument_name(name)))
}
