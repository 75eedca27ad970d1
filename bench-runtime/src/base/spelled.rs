/// Declares an enum that generated code names. It displays as users spell it, for error messages.
macro_rules! spelled_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $spelling:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub enum $name { $(#[doc = $spelling] $variant,)+ }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str([$($spelling,)+][*self as usize])
            }
        }
    };
}
pub(crate) use spelled_enum;

/// Makes enums display as their JSON spells them.
#[macro_export]
#[doc(hidden)]
macro_rules! __display_as_in_json {
    ($($type:ty),+) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub use __display_as_in_json as display_as_in_json;
