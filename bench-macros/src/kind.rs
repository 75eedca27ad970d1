//! Sets of the kinds of value that an expression may have.

use std::ops::{BitAnd, BitOr};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

/// The bits are the macros' own. In generated code a set becomes the names of the runtime's constants.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

macro_rules! kinds {
    ($($bit:literal $name:ident,)+) => {
        $(pub(crate) const $name: Kinds = Kinds(1 << $bit);)+

        impl ToTokens for Kinds {
            fn to_tokens(&self, tokens: &mut TokenStream) {
                let members = [$(self.meets($name).then(|| quote!(| __opbench::kind::$name))),+];
                tokens.extend(quote!((0 #(#members)*)));
            }
        }
    };
}
kinds!(0 NATURAL, 1 NEGATIVE, 2 FLOAT, 3 BOOL, 4 STR, 5 DEVICE, 6 LAYOUT, 7 LIST,);

/// The kind is not known until the program runs.
pub(crate) const UNKNOWN: Kinds = Kinds(0);
pub(crate) const NUMBER: Kinds = Kinds(NATURAL.0 | NEGATIVE.0 | FLOAT.0);
pub(crate) const SIZES: Kinds = Kinds(NATURAL.0 | LIST.0);
pub(crate) const ANY: Kinds = Kinds(u8::MAX);

impl Kinds {
    pub(crate) fn meets(self, other: Self) -> bool {
        self & other != UNKNOWN
    }

    pub(crate) fn is_within(self, accepted: Self) -> bool {
        self & accepted == self
    }

    /// Whether one parameter can take values of both kinds.
    pub(crate) fn mixes_with(self, other: Self) -> bool {
        self == UNKNOWN || other == UNKNOWN || self == other || (self | other).is_within(NUMBER)
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            NATURAL => "a whole number",
            NEGATIVE => "a negative number",
            FLOAT => "a float",
            BOOL => "a boolean",
            STR => "a string",
            DEVICE => "a device",
            LIST => "a shape",
            _ => "a number",
        }
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
