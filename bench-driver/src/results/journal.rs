//! A results file that grows as cases finish, so that they survive a kill.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::json::{Results, closing, lines, opening};
use super::record::Record;
use crate::base::{Context, Result, disk};

/// Valid JSON after every append, and marked `interrupted` until it is finished.
///
/// Each journal makes a new file and moves it into place. Of two runs on one path the later one
/// therefore wins, and the earlier goes on writing to a file that has no name.
pub(crate) struct Journal {
    path: PathBuf,
    sink: Sink,
    is_empty: bool,
}

enum Sink {
    /// `end` is where the closing brackets start.
    File { file: File, end: u64 },
    /// A stream cannot be rewritten, so it gets all the text at the end.
    Stream(String),
}

impl Journal {
    pub(crate) fn create(path: &Path, header: &Results) -> Result<Self> {
        let text = opening(header) + &lines(&header.cases, true);
        let sink = if disk::is_stream(path) {
            Sink::Stream(text)
        } else {
            let end = text.len() as u64;
            let file = disk::replace(path, (text + closing(true)).as_bytes());
            Sink::File { file: file.context(disk::cannot_write(path))?, end }
        };
        Ok(Self { path: path.to_owned(), sink, is_empty: header.cases.is_empty() })
    }

    pub(crate) fn append(&mut self, records: &[Record]) -> Result<()> {
        let text = lines(records, self.is_empty);
        match &mut self.sink {
            Sink::Stream(held) => *held += &text,
            Sink::File { file, end } => {
                let added = text.len() as u64;
                if let Err(error) = file.write_all_at((text + closing(true)).as_bytes(), *end) {
                    // A full disk may take part of the text. The old ending fits where it was.
                    let _ = close_at(file, *end, true);
                    return Err(error).context(disk::cannot_write(&self.path));
                }
                *end += added;
            }
        }
        self.is_empty &= records.is_empty();
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        match self.sink {
            Sink::Stream(held) => disk::write_atomic(&self.path, held + closing(false)),
            Sink::File { file, end } => {
                close_at(&file, end, false).context(disk::cannot_write(&self.path))
            }
        }
    }
}

fn close_at(file: &File, end: u64, interrupted: bool) -> io::Result<()> {
    let ending = closing(interrupted);
    // Spaces overwrite the rest of the longer ending, so the file is valid until it is cut.
    file.write_all_at(format!("{ending:width$}", width = closing(true).len()).as_bytes(), end)?;
    file.set_len(end + ending.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::super::examples::{fixture, run};
    use super::*;

    #[test]
    fn the_file_is_valid_after_every_step() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("new/out.json");
        let mut expected = Results { cases: vec![], interrupted: true, ..fixture() };
        let mut journal = Journal::create(&path, &expected).unwrap();
        let cases = fixture().cases;
        for records in [&[], &cases[..2], &[], &cases[2..]] {
            journal.append(records).unwrap();
            expected.cases.extend_from_slice(records);
            assert_eq!(Results::read(&path).unwrap(), expected);
        }
        journal.finish().unwrap();
        assert_eq!(Results::read(&path).unwrap(), Results { interrupted: false, ..expected });
        assert_eq!(std::fs::read_to_string(&path).unwrap().lines().count(), cases.len() + 2);
    }

    #[test]
    fn of_two_runs_on_one_path_the_later_wins() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("out.json");
        let later = run(&["op/a/n=1"]);
        let mut first = Journal::create(&path, &run(&[])).unwrap();
        let mut second = Journal::create(&path, &run(&[])).unwrap();
        second.append(&later.cases).unwrap();
        first.append(&fixture().cases).unwrap();
        second.finish().unwrap();
        first.finish().unwrap();
        assert_eq!(Results::read(&path).unwrap(), later);
    }
}
