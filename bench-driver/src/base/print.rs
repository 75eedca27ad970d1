use std::fmt::Display;
use std::io::{Write, stderr, stdout};

/// Prints to standard output. A reader that has gone, as `head` does, is no reason to stop.
pub(crate) fn say(text: impl AsRef<str>) {
    let _ = stdout().write_all(text.as_ref().as_bytes());
}

/// As [`say`], for a line on standard error. `eprintln!` would panic.
pub(crate) fn tell(line: impl Display) {
    let _ = writeln!(stderr(), "{line}");
}

pub(crate) fn warn(text: impl Display) {
    tell(format_args!("warning: {text}"));
}
