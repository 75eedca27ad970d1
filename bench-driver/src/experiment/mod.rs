//! Measuring, and building records from the evidence.
//!
//! A `study` gathers all that is seen of one group, in a `dossier` for each case. It starts with an
//! `examination` in one worker. Whatever is measured again is an experiment, which the `engine` runs: `claims`,
//! `change`, `best`, `scaling`, `forms`, `waits` and a hunt's cliffs differ only in their arms and their stopping rule.
//! Every process comes from a `launcher`, so all this is tested against a fake one. `replay` times all groups as a
//! model calls them. `explaining` samples what has been timed. `recording` turns a study into records.

mod baseline;
mod best;
mod bounds;
mod change;
mod claims;
mod command_line;
mod design;
mod dossier;
mod engine;
mod estimate;
mod examination;
mod explaining;
#[cfg(test)]
mod fake;
mod finals;
mod forms;
mod launcher;
mod other;
mod processes;
mod recording;
mod replay;
mod rig;
mod scaling;
mod stopping;
mod study;
#[cfg(test)]
mod tests;
mod waits;
mod worker;
mod worker_subject;

pub(crate) use baseline::Baseline;
pub(crate) use best::{BestBuilds, find_best};
pub(crate) use change::{Rigor, compare, compare_stored};
pub(crate) use claims::{compare_across, test_claims};
pub(crate) use design::{Form, OURS};
pub(crate) use examination::examine;
pub(crate) use explaining::{explain, find_causes};
pub(crate) use finals::hold_finals;
pub(crate) use forms::{check_against_plain_form, compare_forms};
pub(crate) use other::Other;
pub(crate) use processes::Processes;
pub(crate) use recording::{Replay, records};
pub(crate) use replay::replay;
pub(crate) use rig::Rig;
pub(crate) use scaling::scale;
pub(crate) use study::Study;
