//! The attributes on arguments: `#[dense]`, `#[sparse]`, `#[file]`, `#[input]`, `#[out]` and `#[scratch]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, Ident, Meta, Pat, Result, Token};

use super::keys::Keys;
use crate::error::bail;
use crate::expr::{Names, closure};
use crate::kind::{self, Kinds};
use crate::names::variant_for;
use crate::syntax::{as_call, as_ident, as_number, peeled};

/// Each attribute's name, its kind in the runtime, and its keys.
const ATTRIBUTES: [(&str, &str, &[&str]); 6] = [
    (
        "dense",
        "Dense",
        &[
            "values",
            "rank",
            "count",
            "steps",
            "order",
            "permute",
            "broadcast",
            "offset",
            "nonzeros",
            "rtol",
            "atol",
            "norm_rtol",
            "rotate",
            "repeats",
            "min_elements",
            "max_elements",
            "max_bytes",
        ],
    ),
    (
        "sparse",
        "Sparse",
        &[
            "density",
            "nnz",
            "nse",
            "sparse_dim",
            "layout",
            "n_batch",
            "n_dense",
            "coalesced",
            "raw",
            "pattern",
            "rotate",
            "repeats",
            "values",
            "rank",
            "count",
            "min_elements",
            "max_elements",
            "max_bytes",
        ],
    ),
    (
        "out",
        "Dense",
        &[
            "rank",
            "steps",
            "order",
            "permute",
            "offset",
            "rtol",
            "atol",
            "norm_rtol",
            "min_elements",
            "max_elements",
            "max_bytes",
        ],
    ),
    ("scratch", "Dense", &["rank", "offset"]),
    ("file", "File", &[]),
    ("input", "Custom", &["rank", "count", "rotate", "repeats"]),
];

/// Whether it says what a tensor holds.
pub(super) fn is_input(attribute: &Attribute) -> bool {
    ATTRIBUTES.iter().any(|(name, ..)| attribute.path().is_ident(name))
}

pub(super) fn is_scratch(attribute: &Attribute) -> bool {
    attribute.path().is_ident("scratch")
}

/// Whether it describes one of an op's tensors, which the rivals share.
pub(super) fn is_shared(attribute: &Attribute) -> bool {
    is_input(attribute) && !is_scratch(attribute)
}

pub(super) fn is_tolerance(key: &Ident) -> bool {
    ["rtol", "atol", "norm_rtol"].iter().any(|it| key == it)
}

/// A call of one of the methods of `Tolerance`.
pub(super) fn tolerance(key: &Ident, value: &Expr) -> Result<TokenStream> {
    match as_number(value) {
        Some(number) if number < 0.0 => bail!(value, "a tolerance cannot be negative"),
        Some(number) => Ok(quote!(.#key(#number))),
        None => Ok(quote!(.#key(#value))),
    }
}

/// The first key of a tolerance that an attribute has.
pub(super) fn tolerance_key(attribute: &Attribute) -> Option<Ident> {
    let items = attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok()?;
    let key =
        |item: &Expr| if let Expr::Assign(it) = item { as_ident(&it.left).cloned() } else { None };
    items.iter().filter_map(key).find(is_tolerance)
}

/// The name that an argument's pattern binds, if it is that simple.
pub(super) fn name_in(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(pattern) => Some(&pattern.ident),
        Pat::Type(typed) => name_in(&typed.pat),
        _ => None,
    }
}

/// An expression of the runtime's type `Attribute`.
pub(super) fn lower(attribute: &Attribute, names: &mut Names) -> Result<TokenStream> {
    let found = ATTRIBUTES.into_iter().find(|(name, ..)| attribute.path().is_ident(name));
    let (name, variant, known) = found.expect("the caller asked `is_input`");
    let items = match &attribute.meta {
        Meta::Path(_) if matches!(name, "input" | "file") => Punctuated::new(),
        Meta::Path(_) => bail!(attribute, "#[{name}] needs a shape, as in #[{name}(rows, cols)]"),
        _ => attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?,
    };
    let mut keys = Keys::new(known);
    let mut has_keys = false;
    let mut positional = Vec::new();
    let mut options = Vec::new();
    let mut values = quote!(None);
    let mut pattern = quote!(None);
    let mut bounds = TokenStream::new();
    for item in &items {
        let Expr::Assign(assignment) = item else {
            if has_keys {
                bail!(item, "sizes come first, and a key needs a value, as in `raw = true`");
            }
            let (accepts, what) =
                if name == "file" { (kind::STR, "a path") } else { (kind::SIZES, "a size") };
            positional.push(names.lower_as(item, accepts, what)?);
            continue;
        };
        let Some(key) = as_ident(&assignment.left) else {
            bail!(&assignment.left, "expected a key")
        };
        keys.add(key)?;
        has_keys = true;
        match &key.to_string()[..] {
            _ if is_tolerance(key) => bounds.extend(tolerance(key, &assignment.right)?),
            "values" => {
                let form = values_form(&assignment.right, names)?;
                values = quote!(Some(__opbench::ValuesExpr::#form));
            }
            "pattern" => {
                let form = pattern_form(&assignment.right, names)?;
                pattern = quote!(Some(__opbench::PatternExpr::#form));
            }
            key => {
                let value =
                    names.lower_as(&assignment.right, accepted_by(key), &format!("`{key}`"))?;
                let key = variant_for(key);
                options.push(quote!((__opbench::Key::#key, #value)));
            }
        }
    }
    for rivals in [
        ["density", "nnz"],
        ["layout", "sparse_dim"],
        ["layout", "n_batch"],
        ["layout", "n_dense"],
        ["sparse_dim", "n_batch"],
        ["sparse_dim", "n_dense"],
        ["raw", "coalesced"],
        ["rotate", "repeats"],
    ] {
        keys.at_most_one(&rivals)?;
    }
    if name == "file" && positional.len() != 1 {
        bail!(attribute, "#[file] takes one path or parameter, as in #[file(matrix)]");
    }
    let variant = format_ident!("{variant}");
    Ok(quote!(__opbench::Attribute {
        kind: __opbench::AttributeKind::#variant,
        positional: &[#(#positional),*],
        options: &[#(#options),*],
        values: ::core::option::Option::#values,
        pattern: ::core::option::Option::#pattern,
        tolerance: __opbench::Tolerance::DEFAULT #bounds,
    }))
}

fn accepted_by(key: &str) -> Kinds {
    match key {
        "density" => kind::NATURAL | kind::FLOAT,
        "permute" => kind::NATURAL | kind::FLOAT | kind::BOOL,
        "raw" | "coalesced" | "repeats" => kind::BOOL,
        "steps" => kind::SIZES | kind::NEGATIVE,
        "order" | "broadcast" => kind::LIST,
        "layout" => kind::LAYOUT,
        _ => kind::NATURAL,
    }
}

/// A variant of the runtime's `PatternExpr`.
fn pattern_form(value: &Expr, names: &mut Names) -> Result<TokenStream> {
    let (variant, operand) = match as_call(value) {
        Some((name, args)) if matches!(&name[..], "banded" | "block" | "power_law") => {
            let [number] = args[..] else { bail!(value, "`{name}` takes one number") };
            (variant_for(&name), names.lower(number)?)
        }
        _ => (format_ident!("Spelled"), names.lower_as(value, kind::STR, "`pattern`")?),
    };
    Ok(quote!(#variant(#operand)))
}

/// A variant of the runtime's `ValuesExpr`.
fn values_form(value: &Expr, names: &mut Names) -> Result<TokenStream> {
    let Expr::Call(call) = peeled(value) else { return range_or_constant(value, names) };
    let made = match as_call(value).as_ref().map(|(name, args)| (&name[..], &args[..])) {
        Some(("from_fn", [function])) => {
            let name = function.to_token_stream().to_string();
            quote_spanned!(value.span()=> __opbench::Values::from_fn(#name, #function))
        }
        Some(("from_fn" | "normal" | "zipf" | "uniform" | "constant", _)) => {
            return distribution(value, names);
        }
        _ => {
            let call = names.call(call)?;
            quote_spanned!(value.span()=> __opbench::Values::from(#call))
        }
    };
    let closure = closure(made);
    Ok(quote!(Rust(#closure)))
}

fn distribution(value: &Expr, names: &mut Names) -> Result<TokenStream> {
    match as_call(value).as_ref().map(|(name, args)| (&name[..], &args[..])) {
        Some((name @ ("normal" | "zipf"), [first, second])) => {
            let (variant, [first, second]) = (variant_for(name), names.pair(first, second)?);
            Ok(quote!(#variant(#first, #second)))
        }
        Some(("uniform" | "constant", [inner])) => distribution(inner, names),
        Some(_) => bail!(
            value,
            "expected `low..high`, a constant, `normal(mean, std)`, `zipf(count, exponent)` or `from_fn(f)`"
        ),
        None => range_or_constant(value, names),
    }
}

fn range_or_constant(value: &Expr, names: &mut Names) -> Result<TokenStream> {
    if matches!(peeled(value), Expr::Range(_)) {
        let ([low, high], is_closed) = names.ends(value)?;
        return Ok(if is_closed {
            quote!(RangeInclusive(#low, #high))
        } else {
            quote!(Range(#low, #high))
        });
    }
    let constant = names.lower_as(value, kind::NUMBER | kind::BOOL, "a constant value")?;
    Ok(quote!(Constant(#constant)))
}
