//! Programs written against release `f450f6d`, and what they gave there.
//!
//! Never edit this folder: every later release must pass it as it stands. It shares no code with the
//! other tests, so that they can change.

mod flags;
mod library;
mod programs;
mod run;
mod stored;
