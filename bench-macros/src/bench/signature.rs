//! What a benchmark function takes and returns.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{ConstParam, FnArg, GenericParam, Ident, ItemFn, LitStr, Result, WherePredicate};

use super::argument::{Argument, Role, Surroundings, owns_its_data};
use super::outline::{Joined, Outline};
use super::{input, simd};
use crate::error::bail;
use crate::expr::{Names, Use};
use crate::syntax::{has_name, last_name, mentions};

pub(super) struct Signature {
    pub(super) name: Ident,
    /// The type and const parameters, in order.
    pub(super) generics: Vec<Ident>,
    pub(super) constants: Vec<ConstParam>,
    pub(super) element: Option<Ident>,
    pub(super) backend: Option<Ident>,
    /// The type parameter that `formats` is for.
    pub(super) format: Option<Ident>,
    pub(super) args: Vec<Argument>,
    pub(super) joined: Option<Joined>,
    /// Set if this stands for a module, which has no arguments.
    pub(super) module: Option<ModuleScope>,
    /// The parameters that the arguments' attributes mention.
    pub(super) uses: Vec<Use>,
    pub(super) scratch_uses: Vec<Use>,
    pub(super) returns: Returns,
    /// What `#[target_feature]` asks of the CPU.
    pub(super) features: Vec<LitStr>,
}

/// The names that a module's keys can use.
pub(super) struct ModuleScope {
    pub(super) outline: Outline,
    /// Its functions, each with the names of its arguments.
    pub(super) functions: Vec<(Ident, Vec<Ident>)>,
}

pub(super) enum Returns {
    Value,
    /// The closure that is timed.
    Closure,
    /// A type that may be an alias for a closure. Only the compiler can tell.
    Unknown,
}

impl Signature {
    fn empty(name: &Ident) -> Self {
        Self {
            name: name.clone(),
            generics: Vec::new(),
            constants: Vec::new(),
            element: None,
            backend: None,
            format: None,
            args: Vec::new(),
            joined: None,
            module: None,
            uses: Vec::new(),
            scratch_uses: Vec::new(),
            returns: Returns::Value,
            features: Vec::new(),
        }
    }

    pub(super) fn of_module(
        name: &Ident,
        element: Option<Ident>,
        outline: &Outline,
        functions: Vec<(Ident, Vec<Ident>)>,
    ) -> Self {
        let module = Some(ModuleScope { outline: outline.clone(), functions });
        Self { element, module, ..Self::empty(name) }
    }

    /// `formats` is that key, if the function has it.
    pub(super) fn new(
        function: &ItemFn,
        joined: Option<Joined>,
        formats: Option<Ident>,
    ) -> Result<Self> {
        let signature = &function.sig;
        let features = simd::features(&function.attrs)?;
        if let Some(keyword) = signature.asyncness {
            bail!(keyword, "a benchmark cannot be async");
        } else if let syn::Safety::Unsafe(keyword) = signature.safety
            && features.is_empty()
        {
            bail!(keyword, "a benchmark must be safe to call; put an `unsafe` block inside it");
        }
        let mut parsed = Self {
            joined,
            features,
            returns: returns(signature)?,
            ..Self::empty(&signature.ident)
        };
        parsed.add_generics(&signature.generics, formats.is_some())?;
        if let Some(key) = formats.filter(|_| parsed.format.is_none()) {
            bail!(
                key,
                "`formats` needs the function's last type parameter, as in `fn {}<S>(a: &S)`",
                parsed.name
            );
        }
        let mut names = Names::default();
        names.inputs = parsed.tensors();
        let mut own = Names::with_constants(
            parsed.constants.iter().map(|it| it.ident.unraw().to_string()).collect(),
        );
        for argument in &signature.inputs {
            let FnArg::Typed(argument) = argument else {
                bail!(argument, "a benchmark is a free function, not a method")
            };
            let around = Surroundings {
                outline: parsed.joined.as_ref().map(|it| &it.outline),
                backend: parsed.backend.as_ref(),
                outside: &|ty| parsed.outside(ty),
            };
            // Scratch memory is no part of what variants share, so its size may depend on them.
            let is_scratch = argument.attrs.iter().any(input::is_scratch);
            own.inputs.clone_from(&names.inputs);
            let argument =
                Argument::new(argument, &around, if is_scratch { &mut own } else { &mut names })?;
            names.inputs.extend(argument.is_tensor().then(|| argument.name.clone()));
            parsed.args.push(argument);
        }
        parsed.check_takes_the_inputs()?;
        Ok(Self { uses: names.uses, scratch_uses: own.uses, ..parsed })
    }

    /// The tensors that an expression can name.
    pub(super) fn tensors(&self) -> Vec<String> {
        let outline = self
            .joined
            .as_ref()
            .map(|it| &it.outline)
            .or(self.module.as_ref().map(|it| &it.outline));
        let own = self.args.iter().filter(|arg| arg.is_tensor()).map(|arg| &arg.name);
        outline.into_iter().flat_map(Outline::tensors).chain(own).cloned().collect()
    }

    fn check_takes_the_inputs(&self) -> Result<()> {
        let Some(Joined { outline, .. }) = &self.joined else { return Ok(()) };
        let missing =
            outline.required.iter().find(|name| self.args.iter().all(|arg| arg.name != **name));
        // A slice can also be a list from the configs.
        let looks_like_one = |arg: &&Argument| {
            let is_slice = arg.ty.to_string().contains("& [") && !mentions(&arg.ty, "usize");
            arg.passing.is_mutable()
                || has_name(&arg.ty, &|name| {
                    owns_its_data(name) || name.to_string().starts_with("Array")
                })
                || (is_slice && missing.is_some())
        };
        let params = self.args.iter().filter(|arg| matches!(arg.role, Role::Param));
        if let Some(Argument { ident, name, .. }) = params.into_iter().find(looks_like_one) {
            let known = Vec::from_iter(outline.tensors().map(String::as_str)).join(", ");
            bail!(
                ident,
                "the op has no tensor `{name}`; name one of ({known}), or describe this one, as in #[dense(n)] or #[scratch(n)]"
            );
        } else if let Some(name) = missing {
            bail!(
                &self.name,
                "this rival lacks the op's input `{name}`; if it has no use for it, take it as `_{name}`"
            );
        }
        Ok(())
    }

    pub(super) fn is_constant(&self, name: &Ident) -> bool {
        self.constants.iter().any(|constant| constant.ident == *name)
    }

    /// The const parameters, as another function would declare them.
    pub(super) fn declared_constants(&self) -> TokenStream {
        let declared = |ConstParam { ident, ty, .. }: &ConstParam| quote!(const #ident: #ty,);
        self.constants.iter().map(declared).collect()
    }

    fn add_generics(&mut self, generics: &syn::Generics, has_formats: bool) -> Result<()> {
        for param in &generics.params {
            let param = match param {
                GenericParam::Lifetime(_) => continue,
                GenericParam::Type(param) => param,
                GenericParam::Const(param) => {
                    self.generics.push(param.ident.clone());
                    self.constants.push(param.clone());
                    continue;
                }
            };
            let clauses =
                generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(
                    |predicate| match predicate {
                        WherePredicate::Type(bound)
                            if last_name(&bound.bounded_ty) == Some(&param.ident) =>
                        {
                            Some(&bound.bounds)
                        }
                        _ => None,
                    },
                );
            let is_backend =
                clauses.chain([&param.bounds]).any(|bounds| mentions(bounds, "Backend"));
            let is_last =
                generics.type_params().last().is_some_and(|last| last.ident == param.ident);
            let slot = match () {
                _ if is_backend => &mut self.backend,
                _ if is_last && has_formats => &mut self.format,
                _ => &mut self.element,
            };
            if slot.replace(param.ident.clone()).is_some() {
                bail!(
                    &param.ident,
                    "a benchmark is generic over at most one element type, one `Backend`, and last, with `formats`, one format"
                );
            }
            self.generics.push(param.ident.clone());
        }
        Ok(())
    }

    /// A type with its lifetimes elided, and with the traits named that an alias for `T` or `B` lacks.
    pub(super) fn outside(&self, ty: TokenStream) -> TokenStream {
        let (mut tokens, mut output, mut after_tick) =
            (ty.into_iter().peekable(), TokenStream::new(), false);
        while let Some(token) = tokens.next() {
            let starts_path =
                matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
            output.extend(match &token {
                TokenTree::Ident(name) if after_tick => {
                    Ident::new("_", name.span()).into_token_stream()
                }
                TokenTree::Ident(name) if starts_path && Some(name) == self.backend.as_ref() => {
                    quote!(<#name as __opbench::Backend>)
                }
                TokenTree::Ident(name) if starts_path && Some(name) == self.element.as_ref() => {
                    quote!(<#name as __opbench::Element>)
                }
                TokenTree::Group(group) => {
                    let mut changed = Group::new(group.delimiter(), self.outside(group.stream()));
                    changed.set_span(group.span());
                    changed.into_token_stream()
                }
                other => other.to_token_stream(),
            });
            after_tick = matches!(&token, TokenTree::Punct(tick) if tick.as_char() == '\'');
        }
        output
    }
}

fn returns(signature: &syn::Signature) -> Result<Returns> {
    const PLAIN: &str = "bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize F8E4M3 F8E5M2 f16 bf16 f32 f64 Vec Tensor Coo Csr Bcoo Bcsr Result opbench";
    let output = &signature.output;
    if mentions(output, "FnOnce") {
        bail!(output, "the closure is called many times, so return `impl FnMut()`");
    }
    let is_unknown = |name: &Ident| {
        !PLAIN.split(' ').any(|plain| name == plain)
            && !signature.generics.type_params().any(|param| param.ident == *name)
    };
    Ok(match () {
        _ if mentions(output, "Fn") || mentions(output, "FnMut") => Returns::Closure,
        _ if has_name(output, &is_unknown) => Returns::Unknown,
        _ => Returns::Value,
    })
}
