//! Compile-time checks of a function against its configs. A named list may come from another crate, so
//! they are constant assertions, one for each possible mistake, placed at the token that would be wrong.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use super::options::Options;
use super::signature::{Role, Signature};
use crate::expr::Use;
use crate::kind::{self, Kinds};
use crate::names::configs_name;

pub(super) fn checks(signature: &Signature, all: &[Options]) -> TokenStream {
    let params = signature.args.iter().filter(|arg| matches!(arg.role, Role::Param));
    let mut shared = Vec::from_iter(params.map(|arg| Use {
        name: arg.name.clone(),
        span: arg.ident.span(),
        accepts: kind::ANY,
    }));
    shared.extend(signature.uses.iter().cloned());
    let mut names: Vec<&str> = Vec::new();
    let mut output = TokenStream::new();
    for first in shared.iter().chain(all.iter().flat_map(|options| &options.names.uses)) {
        let name = &first.name[..];
        if names.contains(&name) || (name == "dtype" && signature.element.is_some()) {
            continue;
        }
        names.push(name);
        let uses_of = |options: &'_ Options| {
            Vec::from_iter(
                shared
                    .iter()
                    .chain(&options.names.uses)
                    .filter(|used| used.name == name)
                    .map(|used| used.accepts),
            )
        };
        let affected = Vec::from_iter(
            all.iter().enumerate().filter(|(_, options)| !uses_of(options).is_empty()),
        );
        let mask = all.iter().flat_map(uses_of).fold(kind::ANY, |mask, accepts| mask & accepts);
        output.extend(check_param(signature, first, mask, &affected));
    }
    output
}

fn check_param(
    signature: &Signature,
    used: &Use,
    mask: Kinds,
    affected: &[(usize, &Options)],
) -> TokenStream {
    let name = &used.name;
    let argument =
        signature.args.iter().find(|arg| arg.name == *name && matches!(arg.role, Role::Param));
    let lists = affected.iter().map(|(at, _)| configs_name(*at));
    let hint =
        if argument.is_some() { "; a tensor needs an attribute such as #[dense(n)]" } else { "" };
    let mut output = assertion(
        used.span,
        quote!(#(#lists.has(#name))&&*),
        &format!("the configs lack the parameter `{name}`{hint}"),
    );
    let accepts = match argument.map(|arg| &arg.ty) {
        Some(ty) => quote!((#mask & <#ty as __opbench::Arg>::FORM.kinds)),
        None if mask == kind::ANY => return output,
        None => quote!(#mask),
    };
    let place =
        if argument.is_some() { "its argument's type" } else { "the place where it is used" };
    for example in affected
        .iter()
        .flat_map(|(_, options)| &options.configs.examples)
        .filter(|example| example.name == *name)
    {
        let (kinds, found) = (example.kinds, example.kinds.describe());
        let message = format!("this value of `{name}` is {found}, which does not suit {place}");
        output.extend(assertion(
            example.span,
            quote!(__opbench::kind::fits(#kinds, #accepts)),
            &message,
        ));
    }
    let named = Vec::from_iter(affected.iter().flat_map(|(_, options)| &options.configs.named));
    if !named.is_empty() {
        let message = format!("the configs give `{name}` a value that does not suit {place}");
        output.extend(assertion(
            used.span,
            quote!(#(#named.configs().fits(#name, #accepts))&&*),
            &message,
        ));
    }
    output
}

fn assertion(span: Span, condition: TokenStream, message: &str) -> TokenStream {
    let failure = quote_spanned!(span=> ::core::panic!(#message));
    quote!(const _: () = if !(#condition) { #failure };)
}
