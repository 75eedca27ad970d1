//! Choosing a file's format by its name.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use opbench_kernels::DType;

use super::containers::{Container, MemberPath};
use super::contents::{Contents, MAX_DEFLATE_RATIO, Wanted, io_error, open};
use super::{matrix_market, npy, npz, smtx};
use crate::base::{Context, Result, bail};
use crate::tensor::data::Part;

/// Reads a tensor in the format that the extension names. `dtype` is the wanted element type, or
/// `None` for the file's own, and `index` is `U32` or `U64`.
pub(crate) fn read_tensor(path: &Path, dtype: Option<DType>, index: DType) -> Result<Part> {
    read_with_notes(path, dtype, index, &mut Vec::new())
}

/// As [`read_tensor`], and adds what the user should know of the file to `notes`.
pub(crate) fn read_with_notes(
    path: &Path,
    dtype: Option<DType>,
    index: DType,
    notes: &mut Vec<String>,
) -> Result<Part> {
    read_by_extension(path, Wanted { dtype, index }, notes).context(path.display())
}

fn read_by_extension(path: &Path, wanted: Wanted, notes: &mut Vec<String>) -> Result<Part> {
    if let Some(MemberPath { file, name, container }) = path.to_str().and_then(MemberPath::parse) {
        return container?.read(Path::new(file), Some(name), wanted, notes);
    }
    if let Some(container) = Container::of(path) {
        return container.read(path, None, wanted, notes);
    }
    let file = open(path)?;
    let metadata = file.metadata().map_err(io_error)?;

    let name = path.to_string_lossy().to_lowercase();
    let gzipped = name.strip_suffix(".gz");
    let read = match gzipped.unwrap_or(&name).rsplit('.').next() {
        Some("mtx") => matrix_market::entries::read,
        Some("smtx") => smtx::read,
        Some("npy") => npy::read_part,
        _ => bail!(
            "unknown format: the name must end in .mtx, .mtx.gz, .smtx, .npy, .npz, .tar.gz, .gguf, .safetensors or .json"
        ),
    };
    if gzipped.is_some() {
        let reader = &mut BufReader::new(MultiGzDecoder::new(file));
        let max_bytes = metadata.len().saturating_mul(MAX_DEFLATE_RATIO);
        read(Contents { reader, max_bytes, notes }, wanted)
    } else {
        read(
            Contents { reader: &mut BufReader::new(file), max_bytes: metadata.len(), notes },
            wanted,
        )
    }
}

/// Writes `<stem>.npy` for a dense tensor or `<stem>.npz` for a sparse one, and returns its path.
pub(crate) fn write_tensor(stem: &Path, part: &Part) -> Result<PathBuf> {
    let mut path = stem.as_os_str().to_owned();
    path.push(if matches!(part, Part::Dense(_)) { ".npy" } else { ".npz" });
    let path = PathBuf::from(path);
    write_to(&path, part).context(format_args!("cannot write {}", path.display()))?;
    Ok(path)
}

fn write_to(path: &Path, part: &Part) -> Result<()> {
    let mut file = BufWriter::new(File::create(path).map_err(io_error)?);
    match part {
        Part::Dense(array) => npy::write_array(&mut file, array).map_err(io_error)?,
        Part::Sparse(sparse) => npz::write(&mut file, sparse)?,
    }
    file.flush().map_err(io_error)
}
