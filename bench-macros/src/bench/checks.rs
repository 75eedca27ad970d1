//! Compile-time checks of a function against its configs. A named list may come from another crate, so
//! they are constant assertions, one for each possible mistake, placed at the token that would be wrong.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Type};

use super::argument::Role;
use super::options::Options;
use super::signature::Signature;
use crate::expr::Use;
use crate::kind::{self, Kinds};
use crate::names::configs_name;

pub(super) fn checks(signature: &Signature, all: &[&Options]) -> TokenStream {
    let params = signature.args.iter().filter(|arg| matches!(arg.role, Role::Param));
    let mut shared = Vec::from_iter(params.map(|arg| Use {
        name: arg.name.clone(),
        span: arg.ident.span(),
        accepts: kind::ANY,
    }));
    shared.extend(signature.uses.iter().chain(&signature.scratch_uses).cloned());
    let has_dtype = signature.element.is_some()
        || signature.joined.as_ref().is_some_and(|it| it.outline.types > 0);
    let mut names: Vec<&str> = Vec::new();
    let mut output = TokenStream::new();
    for first in shared.iter().chain(all.iter().flat_map(|options| options.uses())) {
        let name = &first.name[..];
        if names.contains(&name)
            || (name == "dtype" && has_dtype)
            || (name == "format" && signature.format.is_some())
        {
            continue;
        }
        names.push(name);
        let uses_of = |options: &'_ Options| {
            Vec::from_iter(
                shared
                    .iter()
                    .chain(options.uses())
                    .filter(|used| used.name == name)
                    .map(|used| used.accepts),
            )
        };
        let affected = Vec::from_iter(
            all.iter().copied().enumerate().filter(|(_, options)| !uses_of(options).is_empty()),
        );
        let mask =
            all.iter().copied().flat_map(uses_of).fold(kind::ANY, |mask, accepts| mask & accepts);
        output.extend(check_param(signature, first, mask, &affected));
    }
    output.extend(check_axes_are_new(all));
    output
}

/// A rival can have only the element types that its op has, if that has any.
pub(super) fn module_has_type(signature: &Signature, ty: &Type) -> Option<TokenStream> {
    let module = signature.joined.as_ref()?.module();
    let condition = quote!(#module.has_type(__OPBENCH_DTYPE));
    Some(assertion(ty.span(), condition, "the op's `types` lack this one"))
}

/// One assertion for each tuned axis, that it is no parameter of the configs.
fn check_axes_are_new(all: &[&Options]) -> TokenStream {
    let axes = all.iter().enumerate().flat_map(|(at, options)| {
        options.tuning.terms.iter().flat_map(|term| &term.names).map(move |axis| (at, axis))
    });
    let axes = Vec::from_iter(axes);
    let check = |(index, (_, axis)): (usize, &(usize, &Ident))| {
        let name = axis.unraw().to_string();
        let lists = axes.iter().filter(|(_, it)| it == axis).map(|(at, _)| configs_name(*at));
        let message = format!("`{name}` is a parameter of the configs, so it cannot be tuned");
        let is_first = axes[..index].iter().all(|(_, it)| it != axis);
        is_first.then(|| assertion(axis.span(), quote!(#(!#lists.has(#name))&&*), &message))
    };
    axes.iter().enumerate().filter_map(check).collect()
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
    // What the module has looked for itself would otherwise be one error for each rival.
    let is_checked = signature.joined.as_ref().is_some_and(|it| it.outline.checked.contains(name));
    let unchecked = affected.iter().filter(|(_, it)| !is_checked || it.has_key("configs"));
    let lists = unchecked.map(|(at, options)| {
        let (configs, axes) = (configs_name(*at), options.tuning.axes());
        match options.tuning.terms.is_empty() {
            true => quote!(#configs),
            false => quote!({ const __OPBENCH_BOTH: __opbench::Configs = __opbench::Configs::product(&[#configs, #axes]); __OPBENCH_BOTH }),
        }
    });
    let hint =
        if argument.is_some() { "; a tensor needs an attribute such as #[dense(n)]" } else { "" };
    let mut output = assertion(
        used.span,
        quote!(true #(&& #lists.has(#name))*),
        &format!("the configs lack the parameter `{name}`{hint}"),
    );
    let accepts = match argument.map(|arg| &arg.form) {
        Some(form) => quote!((#mask & #form.kinds)),
        None if mask == kind::ANY => return output,
        None => quote!(#mask),
    };
    let place =
        if argument.is_some() { "its argument's type" } else { "the place where it is used" };
    let lists = || affected.iter().flat_map(|(_, it)| [&it.configs, &it.tuning.list]);
    for example in lists().flat_map(|list| &list.examples).filter(|it| it.name == *name) {
        let (kinds, found) = (example.kinds, example.kinds.describe());
        let message = format!("this value of `{name}` is {found}, which does not suit {place}");
        output.extend(assertion(
            example.span,
            quote!(__opbench::kind::fits(#kinds, #accepts)),
            &message,
        ));
    }
    let named = Vec::from_iter(lists().flat_map(|list| &list.named));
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
