//! The options of one `#[op_bench(...)]`.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitBool, LitStr, Result, Token, Type, bracketed, token};

use super::keys::Keys;
use super::signature::Signature;
use super::tuning::Tuning;
use crate::configs::List;
use crate::error::bail;
use crate::expr::{Lowered, Names, Use};
use crate::kind;
use crate::names::variant_for;
use crate::syntax::{as_ident, as_number, peeled};

const KEYS: &[&str] = &[
    "configs",
    "tags",
    "types",
    "tune",
    "op",
    "name",
    "baseline",
    "check",
    "rtol",
    "atol",
    "norm_rtol",
    "compare",
    "exempt",
    "flops",
    "bytes",
    "samples",
    "rotate",
    "backward_of",
];

const WEAKNESSES: &[&str] = &[
    "large",
    "offset",
    "negative",
    "zero",
    "ties",
    "extremes",
    "alignment",
    "strides",
    "overread",
];

#[derive(Default)]
pub(super) struct Options {
    pub(super) op: String,
    pub(super) name: String,
    pub(super) baseline: bool,
    pub(super) configs: List,
    pub(super) tags: Vec<String>,
    pub(super) types: Vec<Type>,
    pub(super) tuning: Tuning,
    pub(super) samples: Option<Expr>,
    pub(super) rotate: Option<Lowered>,
    pub(super) flops: Option<Lowered>,
    pub(super) bytes: Option<Lowered>,
    /// Calls of the methods of `Tolerance`.
    pub(super) tolerance: TokenStream,
    pub(super) compare: Option<TokenStream>,
    /// Variants of `Weakness`.
    pub(super) exempt: Vec<Ident>,
    pub(super) references: Vec<TokenStream>,
    pub(super) forward: Option<TokenStream>,
    pub(super) names: Names,
}

pub(super) fn has_configs(attribute: &TokenStream) -> bool {
    let tokens = Vec::from_iter(attribute.clone());
    tokens.windows(2).any(|pair| {
        matches!(pair, [TokenTree::Ident(key), TokenTree::Punct(sign)] if key == "configs" && sign.as_char() == '=')
    })
}

impl Options {
    /// A later attribute's keys replace an earlier one's.
    pub(super) fn new<'a>(
        attributes: impl Iterator<Item = &'a TokenStream>,
        signature: &Signature,
    ) -> Result<Self> {
        let name = signature.name.unraw().to_string();
        let mut options = Self { op: name.clone(), name, configs: List::unit(), ..Self::default() };
        options.names.inputs.extend(
            signature.args.iter().filter(|arg| arg.is_tensor()).map(|arg| arg.name.clone()),
        );
        for tokens in attributes {
            (|input: ParseStream<'_>| options.set_all(input, signature)).parse2(tokens.clone())?;
        }
        if let Some(element) = signature.element.as_ref().filter(|_| options.types.is_empty()) {
            bail!(element, "say what `{element}` stands for, as in `types = [f32, f64]`");
        }
        options.tuning.check_complete(signature)?;
        options.check_nothing_shared_is_tuned(signature)?;
        if options.forward.is_some() && !options.tags.iter().any(|tag| tag == "backward") {
            options.tags.push("backward".into());
        } else if options.tags.is_empty() {
            options.tags.push("short".into());
        }
        Ok(options)
    }

    /// The parameters that its keys mention.
    pub(super) fn uses(&self) -> impl Iterator<Item = &Use> {
        self.names.uses.iter().chain(&self.tuning.uses)
    }

    fn check_nothing_shared_is_tuned(&self, signature: &Signature) -> Result<()> {
        let axes = || self.tuning.terms.iter().flat_map(|term| &term.names);
        let mut uses = signature.uses.iter().chain(&self.names.uses);
        let Some(used) = uses.find(|used| axes().any(|axis| axis.unraw() == used.name)) else {
            return Ok(());
        };
        let message = format!("`{}` is tuned, so what the variants share cannot use it", used.name);
        Err(syn::Error::new(used.span, message))
    }

    fn set_all(&mut self, input: ParseStream<'_>, signature: &Signature) -> Result<()> {
        let mut keys = Keys::new(KEYS);
        while !input.is_empty() {
            let key = input.call(Ident::parse_any)?;
            keys.add(&key)?;
            self.set(&key, input, signature)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }

    fn set(&mut self, key: &Ident, input: ParseStream<'_>, signature: &Signature) -> Result<()> {
        if key == "baseline" && !input.peek(Token![=]) {
            self.baseline = true;
            return Ok(());
        }
        input.parse::<Token![=]>()?;
        let mut amount =
            |accepts| self.names.lower_as(&input.parse()?, accepts, &format!("`{key}`")).map(Some);
        match &key.to_string()[..] {
            "flops" => self.flops = amount(kind::NATURAL | kind::FLOAT)?,
            "bytes" => self.bytes = amount(kind::NATURAL | kind::FLOAT)?,
            "rotate" => self.rotate = amount(kind::NATURAL)?,
            "baseline" => self.baseline = input.parse::<LitBool>()?.value,
            "op" => self.op = label(&input.parse()?)?,
            "name" => self.name = label(&input.parse()?)?,
            "configs" => self.configs = input.parse()?,
            "tune" => self.tuning = Tuning::parse(input, signature)?,
            "samples" => {
                self.samples =
                    Some(number(input, |count| count >= 1.0, "there must be at least one sample")?)
            }
            "rtol" | "atol" | "norm_rtol" => {
                let value =
                    number(input, |tolerance| tolerance >= 0.0, "a tolerance cannot be negative")?;
                let value = as_number(&value)
                    .map_or_else(|| value.to_token_stream(), ToTokens::into_token_stream);
                self.tolerance.extend(quote!(.#key(#value)));
            }
            "tags" => {
                self.tags = list(input, "[\"short\"]")?.iter().map(tag).collect::<Result<_>>()?
            }
            "types" if signature.element.is_none() => bail!(
                key,
                "`types` needs a generic function, as in `fn {}<T: Element>`",
                signature.name
            ),
            "types" => self.types = types(input)?,
            "compare" => {
                let function: Expr = input.parse()?;
                self.compare =
                    Some(quote_spanned!(function.span()=> || __opbench::comparer(#function)));
            }
            "exempt" => {
                self.exempt =
                    list(input, "[ties, alignment]")?.iter().map(weakness).collect::<Result<_>>()?
            }
            "backward_of" => self.forward = Some(self.reference(&input.parse()?)?),
            _ => {
                let expr: Expr = input.parse()?;
                let all = if let Expr::Array(array) = peeled(&expr) {
                    array.elems.iter().collect()
                } else {
                    vec![&expr]
                };
                self.references =
                    all.into_iter().map(|one| self.reference(one)).collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// `f`, or `f(x, n)` with the inputs and parameters that it takes.
    fn reference(&mut self, expr: &Expr) -> Result<TokenStream> {
        let (function, args) = match peeled(expr) {
            Expr::Call(call) => {
                let mut args = Vec::new();
                for arg in &call.args {
                    let Some(name) = as_ident(arg) else {
                        bail!(arg, "expected the name of an input or a parameter")
                    };
                    self.names.lower(arg)?;
                    args.push(name.unraw().to_string());
                }
                (&*call.func, quote!(Some(&[#(#args),*])))
            }
            other @ (Expr::Path(_) | Expr::Closure(_)) => (other, quote!(None)),
            other => bail!(other, "expected a function"),
        };
        let name = match function {
            Expr::Path(path) => path
                .path
                .segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect::<Vec<_>>()
                .join("::"),
            _ => "closure".to_owned(),
        };
        let make = quote_spanned!(function.span()=> || __opbench::reference(#function));
        Ok(
            quote!(__opbench::NamedReference { name: #name, args: ::core::option::Option::#args, make: #make }),
        )
    }
}

fn list<T: Parse>(input: ParseStream<'_>, example: &str) -> Result<Vec<T>> {
    if !input.peek(token::Bracket) {
        return Err(input.error(format!("expected a list, such as `{example}`")));
    }
    let inner;
    bracketed!(inner in input);
    Ok(inner.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

fn types(input: ParseStream<'_>) -> Result<Vec<Type>> {
    let span = input.span();
    let types = list(input, "[f32, f64]")?;
    if types.is_empty() {
        return Err(syn::Error::new(span, "this axis has no types, so there would be no cases"));
    }
    Ok(types)
}

/// A constant expression, which must be valid if it is made of literals.
fn number(input: ParseStream<'_>, is_valid: fn(f64) -> bool, otherwise: &str) -> Result<Expr> {
    let expr = input.parse()?;
    if as_number(&expr).is_some_and(|value| !is_valid(value)) {
        bail!(expr, "{otherwise}");
    }
    Ok(expr)
}

/// A name that survives in ids and in the lists of the command line.
fn label(text: &LitStr) -> Result<String> {
    let value = text.value();
    if value.is_empty()
        || value.contains(['/', ','])
        || value.contains(char::is_control)
        || value.trim() != value
    {
        bail!(text, "a name cannot be empty, hold `/` or `,`, or start or end with a space");
    }
    Ok(value)
}

fn tag(text: &LitStr) -> Result<String> {
    if text.value() == "all" {
        bail!(text, "`all` already means every tag");
    }
    label(text)
}

fn weakness(name: &Ident) -> Result<Ident> {
    if !WEAKNESSES.iter().any(|known| name == known) {
        bail!(name, "unknown kind of data `{name}`; the kinds are: {}", WEAKNESSES.join(", "));
    }
    Ok(variant_for(&name.to_string()))
}
