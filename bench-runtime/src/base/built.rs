//! How this crate was compiled. That is recorded with results, and another revision is built in the same way.

pub const COMPILER: &str = env!("BUILT_BY");
/// Such as `release -O3`.
pub const PROFILE: &str = env!("BUILT_AS");
pub const TARGET: &str = env!("BUILT_FOR");
/// As `CARGO_ENCODED_RUSTFLAGS` has them.
pub const FLAGS: &str = env!("BUILT_WITH");
