//! Lists of configs: `{ n in [1, 2], (a, b) in [(1, 2)] } * OTHER + THIRD`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Path, Result, Token, braced, parenthesized, token};

use crate::error::bail;
use crate::expr::{Lowered, Names, to_value};
use crate::kind::{self, Kinds};
use crate::labels;
use crate::syntax::{as_call, peeled};

mod keyword {
    syn::custom_keyword!(tags);
}

#[derive(Default)]
pub(crate) struct List {
    /// An expression of type `Configs`.
    pub(crate) tokens: TokenStream,
    /// The lists that it names.
    pub(crate) named: Vec<Path>,
    /// For each parameter written out here, its first value of each kind.
    pub(crate) examples: Vec<Example>,
}

pub(crate) struct Example {
    pub(crate) name: String,
    pub(crate) kinds: Kinds,
    pub(crate) span: Span,
}

pub(crate) fn declaration(input: ParseStream<'_>) -> Result<TokenStream> {
    Ok(input.parse::<List>()?.tokens)
}

impl Parse for List {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut list = Self::default();
        list.tokens = list.join(input)?;
        Ok(list)
    }
}

impl List {
    /// The one config that has no parameters.
    pub(crate) fn unit() -> Self {
        Self { tokens: quote!(__opbench::Configs::product(&[])), ..Self::default() }
    }

    fn join(&mut self, input: ParseStream<'_>) -> Result<TokenStream> {
        let mut parts = vec![self.product(input)?];
        while input.parse::<Option<Token![+]>>()?.is_some() {
            parts.push(self.product(input)?);
        }
        Ok(quote!(__opbench::Configs::join(&[#(#parts),*])))
    }

    fn product(&mut self, input: ParseStream<'_>) -> Result<TokenStream> {
        let (mut factors, mut declared) = (Vec::new(), Vec::new());
        loop {
            let inner;
            if input.peek(token::Brace) {
                braced!(inner in input);
                while !inner.is_empty() {
                    factors.push(self.line(&inner, &mut declared)?);
                    if !inner.is_empty() {
                        inner.parse::<Token![,]>()?;
                    }
                }
            } else if input.peek(token::Paren) {
                parenthesized!(inner in input);
                factors.push(self.join(&inner)?);
            } else {
                let expected = "expected `{ n in [...] }`, or the name of a list of configs";
                let path = input
                    .call(Path::parse_mod_style)
                    .map_err(|error| syn::Error::new(error.span(), expected))?;
                factors.push(self.name(path));
            }
            if input.parse::<Option<Token![*]>>()?.is_none() {
                return Ok(quote!(__opbench::Configs::product(&[#(#factors),*])));
            }
        }
    }

    /// An axis, or `tags = [...]`.
    fn line(&mut self, input: ParseStream<'_>, declared: &mut Vec<Ident>) -> Result<TokenStream> {
        if input.peek(keyword::tags) && input.peek2(Token![=]) {
            input.parse::<keyword::tags>()?;
            input.parse::<Token![=]>()?;
            let tags = labels::tags(input)?;
            return Ok(quote!(__opbench::Configs::tags(&[#(#tags),*])));
        }
        let axis: Axis = input.parse()?;
        axis.names.iter().try_for_each(|name| declare(name, declared))?;
        self.table(&axis)
    }

    /// Takes in a list that is declared elsewhere.
    pub(crate) fn name(&mut self, path: Path) -> TokenStream {
        self.named.push(path.clone());
        quote_spanned!(path.span()=> #path.configs())
    }

    pub(crate) fn table(&mut self, axis: &Axis) -> Result<TokenStream> {
        let mut names = Names::default();
        let mut columns: Vec<Vec<Example>> = axis.names.iter().map(|_| Vec::new()).collect();
        let mut note = |at: usize, value: &Lowered, source: &Expr| {
            let name = axis.names[at].unraw().to_string();
            add_example(&mut columns[at], Example { name, kinds: value.kinds, span: source.span() })
        };
        let rows = match peeled(&axis.values) {
            Expr::Array(rows) => {
                if rows.elems.is_empty() {
                    bail!(rows, "this axis has no values, so there would be no configs");
                }
                let mut lowered = Vec::new();
                for row in &rows.elems {
                    let mut values = Vec::new();
                    for (at, cell) in axis.cells(row)?.into_iter().enumerate() {
                        values.push(names.lower(cell)?);
                        note(at, &values[at], cell)?;
                    }
                    lowered.push(quote!(&[#(#values),*]));
                }
                quote!(Rows(&[#(#lowered),*]))
            }
            other if axis.has_rows => {
                bail!(other, "expected a list of rows, such as `[(1, 2), (3, 4)]`")
            }
            other => short_form(other, &mut names, &mut |value| note(0, value, other))?,
        };
        if let Some(used) = names.uses.first() {
            let message = format!("`{}` is not a constant; a string needs quotes", used.name);
            return Err(syn::Error::new(used.span, message));
        }
        let described = axis.names.iter().zip(&columns).map(|(name, examples)| {
            column(
                &name.unraw().to_string(),
                examples.iter().fold(kind::UNKNOWN, |kinds, example| kinds | example.kinds),
            )
        });
        let table = quote!(__opbench::Configs::table(&[#(#described),*], __opbench::Axis::#rows));
        self.examples.extend(columns.into_iter().flatten());
        Ok(table)
    }
}

pub(crate) fn column(name: &str, kinds: Kinds) -> TokenStream {
    quote!(__opbench::Column { name: #name, kinds: #kinds })
}

/// Adds a parameter's name to those of its product.
pub(crate) fn declare(name: &Ident, declared: &mut Vec<Ident>) -> Result<()> {
    if declared.contains(name) {
        bail!(name, "the parameter `{name}` is declared twice");
    } else if !name.unraw().to_string().starts_with(char::is_lowercase) {
        bail!(name, "a parameter's name starts in lower case, which tells it from a constant");
    } else if name == "dtype" {
        bail!(name, "`dtype` comes from `types = [...]` on a generic function");
    }
    declared.push(name.clone());
    Ok(())
}

/// Keeps the example if its kind is new, and refuses one that does not go with the others.
pub(crate) fn add_example(examples: &mut Vec<Example>, new: Example) -> Result<()> {
    let (name, found) = (&new.name, new.kinds.describe());
    let message = match examples.iter().find(|earlier| !earlier.kinds.mixes_with(new.kinds)) {
        _ if name == "device" && !new.kinds.mixes_with(kind::DEVICE) => {
            format!("`device` is `Cpu` or `Cuda`, not {found}")
        }
        Some(earlier) => format!(
            "this is {found}, but an earlier value of `{name}` is {}",
            earlier.kinds.describe()
        ),
        None => {
            let is_new = examples.iter().all(|earlier| earlier.kinds != new.kinds);
            examples.extend(is_new.then_some(new));
            return Ok(());
        }
    };
    Err(syn::Error::new(new.span, message))
}

/// A range with or without a step, `pow2(range)`, or anything that can be iterated over.
fn short_form(
    values: &Expr,
    names: &mut Names,
    note: &mut dyn FnMut(&Lowered) -> Result<()>,
) -> Result<TokenStream> {
    let mut ends = |names: &mut Names, range: &Expr| {
        let [low, high] = names.inclusive_ends(range)?;
        if (low.kinds | high.kinds).meets(kind::FLOAT) {
            bail!(range, "a range of configs counts in whole numbers; list floats one by one");
        }
        note(&low).map(|()| (low, high))
    };
    if let Some(("pow2", [range])) =
        as_call(values).as_ref().map(|(name, args)| (&name[..], &args[..]))
    {
        let (low, high) = ends(names, range)?;
        return Ok(quote!(Pow2(#low, #high)));
    }
    let (range, step) = match values {
        Expr::Range(_) => (values, quote!(__opbench::Expr::Int(1))),
        Expr::MethodCall(call)
            if call.method == "step_by"
                && call.args.len() == 1
                && matches!(peeled(&call.receiver), Expr::Range(_)) =>
        {
            let step = names.lower_as(&call.args[0], kind::NATURAL, "a step")?;
            (&*call.receiver, quote!(#step))
        }
        Expr::Lit(_) | Expr::Tuple(_) => bail!(values, "expected a list of values, in brackets"),
        _ => {
            let item = Ident::new("item", Span::mixed_site());
            let value = to_value(quote!(#item), values.span(), quote!(None));
            return Ok(
                quote_spanned!(values.span()=> Iterator(|| __opbench::values_of(#values, |#item| #value))),
            );
        }
    };
    let (low, high) = ends(names, range)?;
    Ok(quote!(Range { low: #low, high: #high, step: #step }))
}

/// `name in values`, or `(a, b) in rows`.
pub(crate) struct Axis {
    pub(crate) names: Vec<Ident>,
    has_rows: bool,
    pub(crate) values: Expr,
}

impl Parse for Axis {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let has_rows = input.peek(token::Paren);
        let names = if has_rows {
            let inner;
            parenthesized!(inner in input);
            Punctuated::<Ident, Token![,]>::parse_terminated(&inner)?.into_iter().collect()
        } else {
            vec![input.parse()?]
        };
        if names.is_empty() || !input.peek(Token![in]) {
            return Err(input.error("expected `name in [...]`"));
        }
        input.parse::<Token![in]>()?;
        Ok(Self { names, has_rows, values: input.parse()? })
    }
}

impl Axis {
    pub(crate) fn cells<'e>(&self, row: &'e Expr) -> Result<Vec<&'e Expr>> {
        let cells = match peeled(row) {
            Expr::Tuple(tuple) if self.has_rows => tuple.elems.iter().collect(),
            other => vec![other],
        };
        if cells.len() != self.names.len() {
            let names = Vec::from_iter(self.names.iter().map(Ident::to_string)).join(", ");
            bail!(
                row,
                "this row needs {} values, for ({names}), and has {}",
                self.names.len(),
                cells.len()
            );
        }
        Ok(cells)
    }
}
