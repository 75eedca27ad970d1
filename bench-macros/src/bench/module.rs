//! `#[op_bench]` on a module. It gathers what the rivals share, and has each of them join it.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Attribute, FnArg, Ident, Item, ItemFn, ItemMod, Meta, Pat, Result, parse_quote};

use super::argument::{Argument, Role, argument_name};
use super::attributes::{Stack, is_op_bench, rivals, strip};
use super::input;
use super::options::Options;
use super::outline::{Joined, Outline, outline_macro};
use super::register::{self, Template, distinct_types};
use super::shared_axes::without_tuning;
use super::signature::Signature;
use crate::error::bail;
use crate::expr::{Names, Use};
use crate::kind;
use crate::names::crate_path;
use crate::syntax::spelling;

/// These tell one rival from another.
const OWN_KEYS: [&str; 3] = ["name", "baseline", "formats"];

/// A tensor, and the attribute that describes it.
#[derive(Clone)]
struct Tensor {
    ident: Ident,
    attribute: Attribute,
}

/// One of the module's attributes.
struct Part {
    keys: TokenStream,
    tensors: Vec<Tensor>,
}

pub(super) fn expand(first: TokenStream, mut module: ItemMod) -> TokenStream {
    let stack = Stack::new(Some(first), &module.attrs);
    module.attrs.retain(|attribute| !is_op_bench(attribute));
    let Some((_, items)) = &mut module.content else {
        let message =
            "an op's module needs its body here; a rival in another file joins it with `op = path`";
        let error = syn::Error::new_spanned(&module.ident, message).to_compile_error();
        return quote!(#error #module);
    };
    // The attribute stands outside the module, and names what is inside it.
    if !items.iter().any(|item| matches!(item, Item::Use(it) if spelling(&it.tree) == "super::*")) {
        items.push(parse_quote!(
            #[allow(unused_imports, clippy::wildcard_imports)]
            use super::*;
        ));
    }
    match stack.and_then(|stack| share(&module.ident, &stack, items)) {
        Ok(shared) => {
            items.push(Item::Verbatim(shared));
            quote!(#[allow(clippy::module_inception)] #module)
        }
        Err(error) => {
            rivals(items).for_each(strip);
            // Rivals elsewhere then register nothing, and add no errors.
            items.push(Item::Verbatim(outline_macro(&module.ident, TokenStream::new())));
            let error = error.to_compile_error();
            quote!(#error #[allow(unused)] #module)
        }
    }
}

/// Returns the items that the rivals join.
fn share(name: &Ident, stack: &Stack, items: &mut [Item]) -> Result<TokenStream> {
    if let Some(key) = OWN_KEYS.iter().find_map(|key| stack.key(key)) {
        bail!(&key, "`{key}` belongs on one of the module's functions");
    }
    let (stack, tuning) = without_tuning(stack)?;
    if let Some(tuning) = tuning {
        tuning.pass_on(items)?;
    }
    let (shared, lists) = stack.shared_and_lists();
    let shared = shared.into_iter().map(Part::new).collect::<Result<Vec<_>>>()?;
    let lists = lists.into_iter().map(Part::new).collect::<Result<Vec<_>>>()?;
    let in_attributes = Vec::from_iter(shared.iter().chain(&lists).flat_map(|it| &it.tensors));
    let (tensors, required) = gather_tensors(items, &shared, &in_attributes)?;

    let mut outline = Outline { required, ..Outline::default() };
    for tensor in &tensors {
        let names = if tensor.is_out() { &mut outline.outs } else { &mut outline.inputs };
        names.push(tensor.name());
    }
    let element = stack.key("types").map(|key| Ident::new("T", key.span()));
    let signature = Signature::of_module(name, element, &outline, helpers(items));
    let template = |list: Option<&Part>| {
        let keys = shared.iter().chain(list).map(|part| &part.keys);
        let mut options = Options::new(keys, &signature)?;
        if options.types.is_empty()
            && signature.element.is_some()
            && (list.is_some() || lists.is_empty())
        {
            bail!(
                list.map(|it| &it.keys),
                "other lists of this op have `types`, so this one needs them too"
            );
        }
        let own = list.map_or(&[][..], |list| &list.tensors);
        let args = lower(&tensors, own, &mut options)?;
        Ok(Template { options, args })
    };
    let base = template(None)?;
    let mut templates = match lists.is_empty() {
        true => vec![template(None)?],
        false => lists.iter().map(Some).map(template).collect::<Result<_>>()?,
    };

    let mentions = params_of_rivals(items, &outline);
    templates.iter_mut().for_each(|it| it.options.names.uses.extend(mentions.iter().cloned()));
    let is_checked = |name: &String| {
        templates.iter().all(|it| it.options.names.uses.iter().any(|used| used.name == *name))
    };
    let used = templates[0].options.names.uses.iter().map(|used| used.name.clone());
    outline.checked = used.filter(is_checked).collect();
    outline.needs = base.options.needs.clone();
    let types = distinct_types([&base].into_iter().chain(&templates).map(|it| &it.options));
    outline.types = types.len();
    outline.shared_types = distinct_types([&base.options].into_iter()).len();
    rivals(items).try_for_each(|rival| enrol(rival, &outline))?;
    let declaration = outline_macro(name, quote!($($callback)*! { #outline $($rest)* }));
    let description = register::module(&signature, &types, &base, &templates);
    Ok(quote!(#description #declaration))
}

/// Takes the attributes off the rivals' arguments. Returns the op's tensors in order, each with its usual
/// description, and the names of the inputs that every rival must take.
fn gather_tensors(
    items: &mut [Item],
    shared: &[Part],
    in_attributes: &[&Tensor],
) -> Result<(Vec<Tensor>, Vec<String>)> {
    let mut described = Vec::from_iter(shared.iter().flat_map(|part| part.tensors.clone()));
    let (mut order, mut of_first) = (Vec::new(), None);
    for rival in rivals(items) {
        // Other configs may need other tensors.
        if Stack::new(None, &rival.attrs)?.key("configs").is_some() {
            continue;
        }
        let (names, own) = (argument_names(&rival.sig), take_tensors(rival)?);
        order.extend(names.iter().filter(|_| !own.is_empty()).map(argument_name));
        of_first.get_or_insert(names);
        for tensor in own {
            match described.iter().find(|earlier| earlier.name() == tensor.name()) {
                Some(earlier) if spelling(&earlier.attribute) != spelling(&tensor.attribute) => {
                    bail!(
                        &tensor.attribute,
                        "the op has described `{}` already, so a rival only names it",
                        tensor.name()
                    )
                }
                _ => described.push(tensor),
            }
        }
    }
    let mut tensors: Vec<Tensor> = Vec::new();
    for name in order.into_iter().chain(in_attributes.iter().map(|it| it.name())) {
        let mut all = described.iter().chain(in_attributes.iter().copied());
        let is_new = tensors.iter().all(|earlier| earlier.name() != name);
        tensors.extend(all.find(|it| is_new && it.name() == name).cloned());
    }
    let of_first = Vec::from_iter(of_first.iter().flatten().map(argument_name));
    let is_required = |it: &String| {
        of_first.contains(it) || in_attributes.iter().any(|other| other.name() == *it)
    };
    let inputs = tensors.iter().filter(|it| !it.is_out()).map(Tensor::name);
    let required = inputs.filter(is_required).collect();
    Ok((tensors, required))
}

fn take_tensors(rival: &mut ItemFn) -> Result<Vec<Tensor>> {
    let mut tensors = Vec::new();
    for argument in &mut rival.sig.inputs {
        let FnArg::Typed(argument) = argument else { continue };
        let Pat::Ident(pattern) = &*argument.pat else { continue };
        let mut attributes = argument.attrs.extract_if(.., |it| input::is_shared(it));
        tensors.extend(
            attributes.next().map(|attribute| Tensor { ident: pattern.ident.clone(), attribute }),
        );
        if let Some(second) = attributes.next() {
            bail!(second, "an argument has one such attribute");
        }
    }
    Ok(tensors)
}

/// The op's tensors as one list describes them.
fn lower(usual: &[Tensor], own: &[Tensor], options: &mut Options) -> Result<Vec<Argument>> {
    let (mut args, mut names) = (Vec::new(), Names::default());
    for usual in usual {
        let tensor = own.iter().find(|it| it.name() == usual.name()).unwrap_or(usual);
        if tensor.is_out() != usual.is_out() {
            bail!(&tensor.attribute, "`{}` cannot be both an input and an #[out]", usual.name());
        }
        let attribute = input::lower(&tensor.attribute, &mut names)?;
        options.needs.extend(names.uses.iter().map(|used| (used.name.clone(), tensor.name())));
        options.names.uses.append(&mut names.uses);
        names.inputs.push(tensor.name());
        let role = if tensor.is_out() { Role::Out(attribute) } else { Role::Input(attribute) };
        args.push(Argument::untyped(tensor.ident.clone(), role));
    }
    Ok(args)
}

/// The module checks these, so that one that the configs lack is one error, however many rivals take it.
fn params_of_rivals(items: &mut [Item], outline: &Outline) -> Vec<Use> {
    let params = |rival: &mut ItemFn| {
        let stack = Stack::new(None, &rival.attrs).ok()?;
        let is_conditional = rival.attrs.iter().any(|it| it.path().is_ident("cfg"));
        if is_conditional
            || ["configs", "tune", "formats"].iter().any(|key| stack.key(key).is_some())
        {
            return None;
        }
        // The rival reports its own mistakes.
        let joined = Joined { path: parse_quote!(self), outline: outline.clone() };
        Some(Signature::new(rival, Some(joined), None).ok()?.args)
    };
    let args = rivals(items).filter_map(params).flatten();
    let mention =
        |arg: Argument| Use { span: arg.ident.span(), name: arg.name, accepts: kind::ANY };
    args.filter(|arg| matches!(arg.role, Role::Param)).map(mention).collect()
}

/// The module's functions, each with the names of its arguments.
fn helpers(items: &[Item]) -> Vec<(Ident, Vec<Ident>)> {
    let named = |item: &Item| match item {
        Item::Fn(ItemFn { sig, .. }) => Some((sig.ident.clone(), argument_names(sig)))
            .filter(|(_, names)| names.len() == sig.inputs.len()),
        _ => None,
    };
    items.iter().filter_map(named).collect()
}

fn argument_names(signature: &syn::Signature) -> Vec<Ident> {
    let name = |argument: &FnArg| match argument {
        FnArg::Typed(argument) => input::name_in(&argument.pat).cloned(),
        FnArg::Receiver(_) => None,
    };
    signature.inputs.iter().filter_map(name).collect()
}

/// Adds `op = self` to a rival's attributes.
fn enrol(rival: &mut ItemFn, outline: &Outline) -> Result<()> {
    let stack = Stack::new(None, &rival.attrs)?;
    if let Some(key) = stack.key("op") {
        bail!(key, "this function is in an op's module, so it has no other `op`");
    }
    // The full path also serves in a module inside a function, which cannot see that function's imports.
    let opbench = crate_path();
    let mut key = Some(quote!(op = self { #outline },));
    for (attribute, keys) in rival.attrs.iter_mut().filter(|it| is_op_bench(it)).zip(&stack.0) {
        let key = key.take();
        attribute.meta = Meta::List(parse_quote!(#opbench::op_bench(#key #keys)));
    }
    Ok(())
}

impl Part {
    /// Parts the tensors, as in `#[file(matrix)] a`, from the keys.
    fn new(attribute: &TokenStream) -> Result<Self> {
        let (mut keys, mut tensors) = (TokenStream::new(), Vec::<Tensor>::new());
        let mut tokens = attribute.clone().into_iter().peekable();
        while let Some(token) = tokens.next() {
            let is_bracket = |it: &TokenTree| matches!(it, TokenTree::Group(it) if it.delimiter() == Delimiter::Bracket);
            let starts_one = matches!(&token, TokenTree::Punct(it) if it.as_char() == '#');
            let Some(bracket) = tokens.next_if(|next| starts_one && is_bracket(next)) else {
                keys.extend([token]);
                continue;
            };
            let attribute = Attribute::parse_outer.parse2(quote!(#token #bracket))?.remove(0);
            let (true, Some(TokenTree::Ident(ident))) =
                (input::is_shared(&attribute), tokens.next())
            else {
                bail!(
                    attribute,
                    "expected a tensor's attribute and its name, as in `#[dense(n)] x`"
                )
            };
            if tensors.iter().any(|earlier| earlier.ident == ident) {
                bail!(&ident, "`{}` is described twice", ident.unraw());
            }
            tokens.next_if(|next| matches!(next, TokenTree::Punct(it) if it.as_char() == ','));
            tensors.push(Tensor { ident, attribute });
        }
        Ok(Self { keys, tensors })
    }
}

impl Tensor {
    fn name(&self) -> String {
        argument_name(&self.ident)
    }

    fn is_out(&self) -> bool {
        self.attribute.path().is_ident("out")
    }
}
