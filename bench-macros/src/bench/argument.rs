//! One argument of a benchmark function: what it is for, and how it is stored and passed.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Ident, Pat, PatType, Result, Type};

use super::input;
use super::outline::Outline;
use super::packed::{Packing, is_packing};
use crate::error::bail;
use crate::expr::Names;
use crate::syntax::{last_name, mentions, ungrouped};

/// A parameter of any other named type takes one of its listed values.
const PARAMETER_TYPES: &str =
    "bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64 Device Layout Pattern str Path";

pub(super) struct Argument {
    pub(super) ident: Ident,
    pub(super) name: String,
    /// A type that implements `Arg`, in a form that is valid outside the function.
    pub(super) ty: TokenStream,
    /// A constant expression of the runtime's type `Form`.
    pub(super) form: TokenStream,
    pub(super) role: Role,
    pub(super) passing: Passing,
}

pub(super) enum Role {
    Param,
    Context,
    Input(TokenStream),
    Out(TokenStream),
    Scratch(TokenStream),
    /// One of the tensors of the module that the function joins.
    Shared,
}

/// How each call gets the stored argument anew.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passing {
    Clone,
    /// What is stored is a reference to it.
    CloneBehind,
    Reborrow,
    ViewMut,
}

/// What an argument must know of its function.
pub(super) struct Surroundings<'a> {
    pub(super) outline: Option<&'a Outline>,
    pub(super) backend: Option<&'a Ident>,
    /// Makes a type valid outside the function.
    pub(super) outside: &'a dyn Fn(TokenStream) -> TokenStream,
}

impl Passing {
    fn of(ty: &Type) -> Self {
        match ty {
            Type::Reference(reference) if reference.mutability.is_some() => Self::Reborrow,
            _ if last_name(ty).is_some_and(|name| name.to_string().starts_with("ArrayViewMut")) => {
                Self::ViewMut
            }
            _ => Self::Clone,
        }
    }

    pub(super) fn is_mutable(self) -> bool {
        matches!(self, Self::Reborrow | Self::ViewMut)
    }
}

impl Argument {
    pub(super) fn new(
        argument: &PatType,
        around: &Surroundings<'_>,
        names: &mut Names,
    ) -> Result<Self> {
        let ty = ungrouped(&argument.ty);
        if mentions(ty, "impl") {
            bail!(
                ty,
                "an argument needs a concrete type; for several element types, use `types = [...]`"
            );
        }
        if last_name(ty).is_some_and(owns_its_data) {
            bail!(ty, "every call gets the same value, so borrow it: `&[T]`, `&str`, `&Csr<T>`");
        }
        let role = role_of(argument, around, names)?;
        let ident = match (&*argument.pat, &role) {
            (Pat::Ident(pattern), _) => pattern.ident.clone(),
            (Pat::Wild(wild), Role::Context) => wild.underscore_token.into(),
            (other, _) => bail!(other, "an argument needs a name, by which it gets its value"),
        };
        let mut parsed = Self { passing: Passing::of(ty), ..Self::untyped(ident, role) };
        parsed.store_as((around.outside)(ty.to_token_stream()));
        if let Some(attribute) = only(argument, is_packing)? {
            parsed.pack(attribute, argument, around)?;
        } else if let Some(own) = own_type(ty).filter(|_| matches!(parsed.role, Role::Param)) {
            let own = (around.outside)(own.to_token_stream());
            parsed.ty = quote!(__opbench::Chosen<#own>);
            parsed.form =
                quote!({ use __opbench::ChosenForm as _; __opbench::FormOf::<#own>::FORM });
            parsed.passing =
                if last_name(ty).is_some() { Passing::CloneBehind } else { Passing::Clone };
        } else {
            // An unknown type then gives the same error here as in the form, which the compiler prints once.
            let ty = &parsed.ty;
            parsed.ty = quote_spanned!(ty.span()=> <#ty as __opbench::Arg>::At<'static>);
        }
        Ok(parsed)
    }

    /// A tensor of a module. Each rival gives it a type.
    pub(super) fn untyped(ident: Ident, role: Role) -> Self {
        let (ty, form) = Default::default();
        Self { name: argument_name(&ident), ident, ty, form, role, passing: Passing::Clone }
    }

    fn store_as(&mut self, ty: TokenStream) {
        self.form = quote_spanned!(ty.span()=> <#ty as __opbench::Arg>::FORM);
        self.ty = ty;
    }

    fn pack(
        &mut self,
        attribute: &Attribute,
        argument: &PatType,
        around: &Surroundings<'_>,
    ) -> Result<()> {
        let packing = Packing::new(attribute, ungrouped(&argument.ty))?;
        if !matches!(self.role, Role::Input(_) | Role::Out(_) | Role::Shared) {
            bail!(
                attribute,
                "this needs an input or an output; say what `{}` holds, as in #[dense(n, k)] or #[out(n)]",
                self.name
            );
        } else if packing.block.is_none() && self.passing.is_mutable() {
            bail!(
                attribute,
                "#[quantized] is for an input that the function only reads; blocks that it writes are #[packed]"
            );
        } else if let Some(sparse) = argument.attrs.iter().find(|it| it.path().is_ident("sparse")) {
            bail!(sparse, "only a dense tensor can be packed; use #[dense] or #[file]");
        }
        if packing.block.is_some() {
            let ty = &self.ty;
            self.store_as(quote!(__opbench::Packed<#ty>));
        }
        let packing = packing.lower(around.outside);
        self.form.extend(quote!(.with_packing(#packing)));
        Ok(())
    }

    pub(super) fn is_tensor(&self) -> bool {
        !matches!(self.role, Role::Param | Role::Context)
    }
}

fn only(argument: &PatType, is_of_kind: fn(&Attribute) -> bool) -> Result<Option<&Attribute>> {
    let mut attributes = argument.attrs.iter().filter(|it| is_of_kind(it));
    match (attributes.next(), attributes.next()) {
        (_, Some(second)) => bail!(second, "an argument has one such attribute"),
        (first, None) => Ok(first),
    }
}

fn role_of(argument: &PatType, around: &Surroundings<'_>, names: &mut Names) -> Result<Role> {
    let (ty, attribute) = (ungrouped(&argument.ty), only(argument, input::is_input)?);
    let is_among = |names: fn(&Outline) -> &Vec<String>| {
        let name = input::name_in(&argument.pat).map(argument_name);
        around.outline.zip(name).is_some_and(|(outline, name)| names(outline).contains(&name))
    };
    let is_shared = is_among(|it| &it.outs) || is_among(|it| &it.inputs);
    let is_out = attribute.map_or(is_among(|it| &it.outs), |it| it.path().is_ident("out"));
    let is_scratch = attribute.is_some_and(input::is_scratch);
    if !Passing::of(ty).is_mutable() {
        if is_out || is_scratch {
            let which = if is_out { "an #[out]" } else { "a #[scratch]" };
            bail!(
                ty,
                "{which} argument must be mutable: `&mut [T]`, `&mut Tensor<T>` or `ArrayViewMut`"
            );
        } else if let Some(key) = attribute.and_then(input::tolerance_key) {
            bail!(
                &key,
                "`{key}` is for an output, and this input is only read; put it in #[out(..)] or #[op_bench(..)]"
            );
        }
    }
    let is_backend = |name: &Ident| name == "Gpu" || name == "Host" || Some(name) == around.backend;
    Ok(match attribute {
        Some(_) if is_scratch && is_shared => bail!(
            &argument.pat,
            "the op has a tensor of this name, so scratch memory needs another"
        ),
        Some(attribute) if is_scratch => Role::Scratch(input::lower(attribute, names)?),
        Some(attribute) if is_out => Role::Out(input::lower(attribute, names)?),
        Some(attribute) => Role::Input(input::lower(attribute, names)?),
        None if is_shared => Role::Shared,
        None if matches!(ty, Type::Reference(it) if last_name(&it.elem).is_some_and(is_backend)) => {
            Role::Context
        }
        None => Role::Param,
    })
}

/// The type of a parameter, without any `&`, if its name is none of opbench's.
fn own_type(ty: &Type) -> Option<&Type> {
    let named = match ty {
        Type::Reference(reference) if reference.mutability.is_none() => &reference.elem,
        other => other,
    };
    let name = last_name(named)?;
    let is_tensor = owns_its_data(name) || name.to_string().starts_with("Array");
    (!is_tensor && !PARAMETER_TYPES.split(' ').any(|it| name == it)).then_some(named)
}

/// The underscore that marks an unused argument is no part of its name.
pub(super) fn argument_name(ident: &Ident) -> String {
    ident.unraw().to_string().trim_start_matches('_').to_owned()
}

/// The usual types that cannot be passed by value. The compiler refuses the others, less tidily.
pub(super) fn owns_its_data(name: &Ident) -> bool {
    let name = name.to_string();
    let on_host = name.strip_prefix("Cuda").unwrap_or(&name);
    ["Vec", "String", "PathBuf", "Slice", "Tensor", "Coo", "Csr", "Bcoo", "Bcsr"].contains(&on_host)
}
