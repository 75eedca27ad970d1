//! One page that needs no network.

pub(super) mod page;
#[cfg(test)]
mod tests;
