//! The JSON files of a run. One that cannot be written ends nothing, and loses nothing.

use std::path::{Path, PathBuf};

use crate::base::disk::is_stream;
use crate::base::{Result, warn};
use crate::results::{Journal, Results};

enum State {
    Unopened,
    Open(Journal),
    /// It is tried once more at the end.
    Failed,
}

struct JsonFile {
    path: PathBuf,
    /// Whether `--json` names it.
    is_asked_for: bool,
    state: State,
}

#[derive(Default)]
pub(super) struct JsonFiles {
    files: Vec<JsonFile>,
    /// How many cases the open files hold.
    written: usize,
    has_failed: bool,
}

impl JsonFiles {
    pub(super) fn add_file(&mut self, path: PathBuf, is_asked_for: bool) {
        self.files.push(JsonFile { path, is_asked_for, state: State::Unopened });
    }

    pub(super) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(super) fn go_on_after(&mut self, error: impl std::fmt::Display) {
        warn(error);
        self.has_failed = true;
    }

    /// Adds the cases that are new. Earlier files stay whole until this is first called.
    pub(super) fn append(&mut self, results: &Results) {
        let records = &results.cases[std::mem::replace(&mut self.written, results.cases.len())..];
        let mut errors = vec![];
        for file in &mut self.files {
            let written = match &mut file.state {
                State::Unopened => Journal::create(&file.path, results)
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
            let spare = spare_file(|path| Journal::create(path, results));
            self.files.extend(spare.map(|(path, journal)| JsonFile {
                path,
                is_asked_for: false,
                state: State::Open(journal),
            }));
        }
    }

    /// As [`Self::append`], where the header or earlier cases have changed.
    pub(super) fn rewrite(&mut self, results: &Results) {
        for file in self.files.iter_mut().filter(|file| matches!(file.state, State::Open(_))) {
            file.state = State::Unopened;
        }
        self.written = 0;
        self.append(results);
    }

    /// Fails if `others` or a file that was asked for did. The results are kept all the same.
    pub(super) fn finish(self, results: &Results, others: Result<()>) -> Result<()> {
        let mut has_failed = self.has_failed || others.is_err();
        let (mut outcome, mut kept) = (others, None);
        for JsonFile { path, is_asked_for, state } in self.files {
            let is_known = matches!(state, State::Failed);
            let written = match state {
                State::Open(journal) => journal.finish(),
                State::Unopened | State::Failed => results.write(&path),
            };
            has_failed |= written.is_err();
            match written {
                Ok(()) if is_stream(&path) => {}
                Ok(()) => kept = kept.or(Some(path)),
                Err(error) if is_asked_for => outcome = outcome.and(Err(error)),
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
