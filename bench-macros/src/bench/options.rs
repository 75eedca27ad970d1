//! The options of one `#[op_bench(...)]`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitBool, Path, Result, Token, Type};

use super::argument::{Role, argument_name};
use super::input::{name_in, tolerance};
use super::keys::Keys;
use super::outline::{Joined, Outline};
use super::signature::{ModuleScope, Signature};
use super::tuning::Tuning;
use crate::configs::List;
use crate::error::bail;
use crate::expr::{Lowered, Names, Use};
use crate::kind;
use crate::labels::{label, tags};
use crate::names::variant_for;
use crate::syntax::{as_ident, as_number, last_name, list, peeled};

const KEYS: &[&str] = &[
    "configs",
    "tags",
    "types",
    "formats",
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

/// Of a reference.
const MOST_ARGUMENTS: usize = 8;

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
    "small",
    "infinity",
    "nan",
    "unread",
    "rows",
    "threads",
    "history",
    "bias",
];

#[derive(Default)]
pub(super) struct Options {
    pub(super) op: String,
    pub(super) name: String,
    pub(super) baseline: bool,
    pub(super) configs: List,
    pub(super) tags: Vec<String>,
    pub(super) types: Vec<Type>,
    pub(super) formats: Vec<Type>,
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
    /// The keys that are given.
    keys: Vec<Ident>,
    /// Each parameter that is used, and the key or the tensor that uses it.
    pub(super) needs: Vec<(String, String)>,
}

impl Options {
    /// A later attribute's keys replace an earlier one's.
    pub(super) fn new<'a>(
        attributes: impl Iterator<Item = &'a TokenStream>,
        signature: &Signature,
    ) -> Result<Self> {
        let name = signature.name.unraw().to_string();
        let mut options = Self { op: name.clone(), name, configs: List::unit(), ..Self::default() };
        options.names.inputs = signature.tensors();
        for tokens in attributes {
            (|input: ParseStream<'_>| options.set_all(input, signature)).parse2(tokens.clone())?;
        }
        if let Some(joined) = &signature.joined {
            options.inherit(joined, signature);
        }
        let lacks_types = options.types.is_empty() && signature.module.is_none();
        if let Some(element) = signature.element.as_ref().filter(|_| lacks_types) {
            bail!(element, "say what `{element}` stands for, as in `types = [f32, f64]`");
        } else if let Some(format) =
            signature.format.as_ref().filter(|_| options.formats.is_empty())
        {
            bail!(format, "say what `{format}` stands for, as in `formats = [Coo<f32>, Csr<f32>]`");
        }
        options.tuning.check_complete(signature)?;
        options.check_nothing_shared_is_tuned(signature)?;
        Ok(options)
    }

    pub(super) fn has_key(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key == name)
    }

    /// Takes from the module what the macro needs. The runtime adds the rest.
    fn inherit(&mut self, joined: &Joined, signature: &Signature) {
        let configs = self.keys.iter().find(|key| *key == "configs").map(Ident::span);
        if signature.element.is_some() && self.types.is_empty() {
            self.types = joined.types(configs.is_some());
        }
        let Some(span) = configs else {
            self.configs = List::default();
            self.configs.tokens = self.configs.name(joined.module());
            return;
        };
        for (name, user) in &joined.outline.needs {
            let mut described =
                signature.args.iter().filter(|arg| !matches!(arg.role, Role::Shared));
            let is_unused = joined.outline.tensors().any(|it| it == user)
                && signature.args.iter().all(|arg| arg.name != *user);
            if !self.has_key(user) && !described.any(|arg| arg.name == *user) && !is_unused {
                self.names.uses.push(Use { name: name.clone(), span, accepts: kind::ANY });
            }
        }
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
            let earlier = self.names.uses.len();
            self.set(&key, input, signature)?;
            let used = self.names.uses[earlier..].iter();
            self.needs.extend(used.map(|used| (used.name.clone(), key.to_string())));
            self.keys.push(key);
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
            "op" if signature.joined.is_some() => {
                input.call(Path::parse_mod_style)?;
                Outline::if_next(input)?;
            }
            "op" => self.op = label(&input.parse()?)?,
            "name" => self.name = label(&input.parse()?)?,
            "configs" => self.configs = input.parse()?,
            "tune" => self.tuning = Tuning::parse(input, signature)?,
            "samples" => {
                self.samples =
                    Some(number(input, |count| count >= 1.0, "there must be at least one sample")?)
            }
            "rtol" | "atol" | "norm_rtol" => {
                self.tolerance.extend(tolerance(key, &input.parse()?)?);
            }
            "tags" => self.tags = tags(input)?,
            "formats" => self.formats = formats(input)?,
            "types" if signature.element.is_none() && signature.joined.is_none() => bail!(
                key,
                "`types` needs a generic function, as in `fn {}<T: Element>`",
                signature.name
            ),
            "types" => self.types = types(input, "[f32, f64]")?,
            "compare" => {
                let function: Expr = input.parse()?;
                self.compare =
                    Some(quote_spanned!(function.span()=> || __opbench::comparer(#function)));
            }
            "exempt" => {
                self.exempt =
                    list(input, "[ties, alignment]")?.iter().map(weakness).collect::<Result<_>>()?
            }
            "backward_of" => self.forward = Some(self.reference(&input.parse()?, None)?),
            _ => {
                let expr: Expr = input.parse()?;
                let all = if let Expr::Array(array) = peeled(&expr) {
                    array.elems.iter().collect()
                } else {
                    vec![&expr]
                };
                let module = signature.module.as_ref();
                self.references = all
                    .into_iter()
                    .map(|one| self.reference(one, module))
                    .collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// `f`, or `f(x, n)` with the inputs and parameters that it takes.
    fn reference(&mut self, expr: &Expr, module: Option<&ModuleScope>) -> Result<TokenStream> {
        let (function, args) = match peeled(expr) {
            Expr::Call(call) => {
                let name = |arg| match as_ident(arg) {
                    Some(name) => Ok(name.clone()),
                    None => bail!(arg, "expected the name of an input or a parameter"),
                };
                (&*call.func, Some(call.args.iter().map(name).collect::<Result<Vec<_>>>()?))
            }
            other @ (Expr::Path(_) | Expr::Closure(_)) => {
                (other, module.and_then(|module| arguments_by_name(other, module)))
            }
            other => bail!(other, "expected a function"),
        };
        let mut names = Vec::new();
        for arg in args.iter().flatten() {
            self.names.lower(&syn::parse_quote!(#arg))?;
            names.push(arg.unraw().to_string());
        }
        let args = if args.is_some() { quote!(Some(&[#(#names),*])) } else { quote!(None) };
        let name = match function {
            Expr::Path(path) => {
                Vec::from_iter(path.path.segments.iter().map(|it| it.ident.to_string())).join("::")
            }
            _ => "closure".to_owned(),
        };
        let [called, types] = ["called", "types"]
            .map(|it| Ident::new(it, Span::mixed_site().located_at(function.span())));
        let each = (0..MOST_ARGUMENTS).map(syn::Index::from);
        let make = quote_spanned!(function.span()=> || {
            use __opbench::{BorrowedArg as _, OwnArg as _, PlainArg as _, TensorArg as _};
            let #called = #function;
            let #types = __opbench::arguments_of(&#called);
            __opbench::reference(#called, (#((&&&&#types.#each).opbench_arg(),)*))
        });
        Ok(
            quote!(__opbench::NamedReference { name: #name, args: ::core::option::Option::#args, make: #make }),
        )
    }
}

/// The arguments of a closure or of one of the module's functions, if they name all of the op's inputs.
fn arguments_by_name(function: &Expr, module: &ModuleScope) -> Option<Vec<Ident>> {
    let args: Vec<&Ident> = match function {
        Expr::Closure(closure) => closure.inputs.iter().map(name_in).collect::<Option<_>>()?,
        Expr::Path(path) if path.path.segments.len() == 1 => {
            let name = &path.path.segments[0].ident;
            module.functions.iter().find(|(it, _)| it == name)?.1.iter().collect()
        }
        _ => return None,
    };
    let is_taken = |name: &String| args.iter().any(|arg| argument_name(arg) == *name);
    // Without its underscore, a name could be empty or a keyword.
    let bare = |arg: &&Ident| {
        let mut name: Ident = syn::parse_str(&format!("r#{}", argument_name(arg))).ok()?;
        name.set_span(arg.span());
        Some(name)
    };
    module.outline.required.iter().all(is_taken).then(|| args.iter().map(bare).collect())?
}

fn types(input: ParseStream<'_>, example: &str) -> Result<Vec<Type>> {
    let span = input.span();
    let types = list(input, example)?;
    if types.is_empty() {
        return Err(syn::Error::new(span, "this axis has no types, so there would be no cases"));
    }
    Ok(types)
}

fn formats(input: ParseStream<'_>) -> Result<Vec<Type>> {
    let formats = types(input, "[Coo<f32>, Csr<f32>]")?;
    for (at, format) in formats.iter().enumerate() {
        let name = format_name(format);
        if name.is_empty() {
            bail!(format, "expected a named type, such as `Csr<f32>`");
        } else if formats[..at].iter().any(|earlier| format_name(earlier) == name) {
            bail!(format, "an earlier format is called `{name}` too; give this one a type alias");
        }
    }
    Ok(formats)
}

/// The value of the parameter `format`: `Csr<f32>` and `CudaCsr<f32>` give `csr`.
pub(super) fn format_name(format: &Type) -> String {
    let name = last_name(format).map(|it| it.unraw().to_string()).unwrap_or_default();
    name.strip_prefix("Cuda").unwrap_or(&name).to_lowercase()
}

/// A constant expression, which must be valid if it is made of literals.
fn number(input: ParseStream<'_>, is_valid: fn(f64) -> bool, otherwise: &str) -> Result<Expr> {
    let expr = input.parse()?;
    if as_number(&expr).is_some_and(|value| !is_valid(value)) {
        bail!(expr, "{otherwise}");
    }
    Ok(expr)
}

fn weakness(name: &Ident) -> Result<Ident> {
    if !WEAKNESSES.iter().any(|known| name == known) {
        bail!(name, "unknown kind of data `{name}`; the kinds are: {}", WEAKNESSES.join(", "));
    }
    Ok(variant_for(&name.to_string()))
}
