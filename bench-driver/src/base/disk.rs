//! Writing files so that no reader ever sees half of one.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use opbench_runtime::base::{Context, Result};

/// Replaces the file in one step, and creates the folders that it lacks.
pub(crate) fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let bytes = bytes.as_ref();
    let written = if path == Path::new("/dev/stdout") {
        // A second handle on a redirected stdout would have its own position.
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else if is_stream(path) {
        File::options().append(true).open(path).and_then(|mut stream| stream.write_all(bytes))
    } else {
        replace(path, bytes).map(drop)
    };
    written.context(cannot_write(path))
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Whether the path is a device, a pipe or an open descriptor: written to, never replaced or read.
pub(crate) fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    fs::metadata(path).is_ok_and(|found| {
        !found.is_dir() && (!found.is_file() || descriptors.iter().any(|d| path.starts_with(d)))
    })
}

/// Puts a new file with these bytes in the place of `path`, and returns it, still open.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let path = resolve(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mut file = temporary_in(folder)?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    Ok(file.persist(&path)?)
}

/// Fails if [`replace`] would, and changes nothing.
pub(crate) fn probe(path: &Path) -> io::Result<()> {
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(ErrorKind::IsADirectory.into());
    }
    let path = resolve(path)?;
    match File::options().write(true).open(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let folder = path.ancestors().skip(1).find(|folder| folder.exists());
    temporary_in(folder.ok_or(ErrorKind::NotFound)?).map(drop)
}

/// The one absolute spelling of a path that need not exist yet, with its links followed.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(error), Some(folder), Some(name)) if error.kind() == ErrorKind::NotFound => {
            match path.read_link() {
                Ok(destination) => resolve(&folder.join(destination)),
                Err(_) => Ok(resolve(folder)?.join(name)),
            }
        }
        (resolved, ..) => resolved,
    }
}

fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    // `tempfile` alone would make a file that only its owner can read.
    tempfile::Builder::new().prefix(".opbench-").make_in(folder, |path| File::create_new(path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_new_file_gets_its_folders_and_the_usual_permissions() {
        let dir = tempfile::tempdir().unwrap();
        let (ours, plain) = (dir.path().join("a/b/out"), dir.path().join("plain"));
        write_atomic(&ours, "text").unwrap();
        fs::write(&plain, "text").unwrap();
        let mode = |path| fs::metadata(path).unwrap().permissions().mode();
        assert_eq!(mode(&ours), mode(&plain));
        assert_eq!(fs::read_dir(dir.path().join("a/b")).unwrap().count(), 1);
    }

    #[test]
    fn a_link_is_written_through() {
        let dir = tempfile::tempdir().unwrap();
        let link = dir.path().join("link");
        symlink("real", &link).unwrap();
        for text in ["while it dangles", "once it does not"] {
            write_atomic(&link, text).unwrap();
            assert_eq!(fs::read_to_string(dir.path().join("real")).unwrap(), text);
        }
    }

    #[test]
    fn a_pipe_is_written_to() {
        use std::os::fd::AsRawFd;
        let (reader, writer) = io::pipe().unwrap();
        write_atomic(Path::new(&format!("/dev/fd/{}", writer.as_raw_fd())), "text").unwrap();
        drop(writer);
        assert_eq!(io::read_to_string(reader).unwrap(), "text");
    }
}
