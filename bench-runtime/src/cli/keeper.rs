//! The JSON files of a run. One that cannot be written ends nothing, and loses nothing.

use std::path::{Path, PathBuf};

use super::console::warn;
use crate::base::Result;
use crate::results::{Journal, Record, Results, is_stream};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// By `--json`.
    Asked,
    LastRun,
    /// In place of the others.
    Spare,
}

enum State {
    Unopened,
    Open(Journal),
    /// It is tried once more at the end.
    Failed,
}

struct JsonFile {
    path: PathBuf,
    purpose: Purpose,
    state: State,
}

#[derive(Default)]
pub(super) struct Keeper {
    files: Vec<JsonFile>,
    /// All that has been added, for a file that starts late.
    cases: Vec<Record>,
    has_failed: bool,
}

impl Keeper {
    pub(super) fn add_file(&mut self, path: PathBuf, purpose: Purpose) {
        self.files.push(JsonFile { path, purpose, state: State::Unopened });
    }

    pub(super) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(super) fn go_on_after(&mut self, error: impl std::fmt::Display) {
        warn(error);
        self.has_failed = true;
    }

    /// Earlier files stay whole until there is something to replace them with.
    pub(super) fn append(&mut self, header: &Results, records: &[Record]) {
        self.cases.extend_from_slice(records);
        let so_far = |cases: &[Record]| Results { cases: cases.to_vec(), ..header.clone() };
        let mut errors = vec![];
        for file in &mut self.files {
            let written = match &mut file.state {
                State::Unopened => Journal::create(&file.path, &so_far(&self.cases))
                    .map(|journal| file.state = State::Open(journal)),
                State::Open(journal) => journal.append(records),
                State::Failed => Ok(()),
            };
            if let Err(error) = written {
                file.state = State::Failed;
                errors.push(error);
            }
        }
        errors.iter().for_each(|error| self.go_on_after(error));
        let is_safe =
            |file: &JsonFile| matches!(file.state, State::Open(_)) && !is_stream(&file.path);
        if self.has_failed && !self.files.iter().any(is_safe) {
            let spare = spare_file(|path| Journal::create(path, &so_far(&self.cases)));
            self.files.extend(spare.map(|(path, journal)| JsonFile {
                path,
                purpose: Purpose::Spare,
                state: State::Open(journal),
            }));
        }
    }

    /// As [`Self::append`], in place of all cases so far.
    pub(super) fn rewrite(&mut self, header: &Results, records: &[Record]) {
        for file in self.files.iter_mut().filter(|file| matches!(file.state, State::Open(_))) {
            file.state = State::Unopened;
        }
        self.cases.clear();
        self.append(header, records);
    }

    /// Fails if `others` or a file that was asked for did. The results are kept all the same.
    pub(super) fn finish(self, results: &Results, others: Result<()>) -> Result<()> {
        let mut has_failed = self.has_failed || others.is_err();
        let (mut outcome, mut kept) = (others, None);
        for JsonFile { path, purpose, state } in self.files {
            let is_known = matches!(state, State::Failed);
            let written = match state {
                State::Open(journal) => journal.finish(),
                State::Unopened | State::Failed => results.write(&path),
            };
            has_failed |= written.is_err();
            match written {
                Ok(()) if is_stream(&path) => {}
                Ok(()) => kept = kept.or(Some(path)),
                Err(error) if purpose == Purpose::Asked => outcome = outcome.and(Err(error)),
                Err(_) if is_known => {}
                Err(error) => warn(error),
            }
        }
        if has_failed {
            match kept.or_else(|| Some(spare_file(|path| results.write(path))?.0)) {
                Some(path) => warn(format_args!(
                    "the results are kept in {}; `--merge` makes any report from that file",
                    path.display()
                )),
                None => warn("the results could not be kept in any folder"),
            }
        }
        outcome
    }
}

/// Writes a new file in the first folder that takes it.
fn spare_file<T>(write: impl Fn(&Path) -> Result<T>) -> Option<(PathBuf, T)> {
    let in_folder = |folder: PathBuf| {
        let mut builder = tempfile::Builder::new();
        let file = builder.prefix("opbench-results-").suffix(".json").tempfile_in(folder);
        let path = file.ok()?.into_temp_path();
        let written = write(&path).ok()?;
        Some((path.keep().ok()?, written))
    };
    // The last one is memory, which a full disk does not touch.
    [std::env::temp_dir(), ".".into(), "/dev/shm".into()].into_iter().find_map(in_folder)
}
