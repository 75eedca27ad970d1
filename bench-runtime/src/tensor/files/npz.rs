//! `.npz`: dense arrays, or one sparse tensor. That has SciPy's arrays for a matrix, and our own for what those cannot express.

use std::fs::File;
use std::io::Write;

use opbench_kernels::DType;
use opbench_kernels::sparse::Layout;

use super::archive::{Archive, ArchiveWriter};
use super::contents::Wanted;
use super::scipy;
use super::validation::validate;
use crate::base::{Result, bail};
use crate::tensor::data::Part;
use crate::tensor::sparse::{Format, SparseArray};

pub(super) fn read(file: File, asked: Option<&str>, wanted: Wanted) -> Result<Part> {
    let archive = Archive::open(file)?;
    let is_sparse = archive.has("format") && archive.names().len() > 1;
    if asked.is_some() || !is_sparse {
        return archive.values(archive.members().choose(asked)?, wanted.dtype).map(Part::Dense);
    }
    let read = if archive.has("layout") { read_buffers } else { scipy::read };
    let sparse = read(&archive, wanted)?;
    validate(&sparse)?;
    Ok(Part::Sparse(sparse))
}

fn read_buffers(archive: &Archive, wanted: Wanted) -> Result<SparseArray> {
    let key = if archive.has("stored_format") { "stored_format" } else { "format" };
    let name = archive.word(key)?;
    let formats = [Format::Coo, Format::Csr, Format::Bcoo, Format::Bcsr];
    let Some(format) = formats.into_iter().find(|format| format.to_string() == name) else {
        bail!("the format `{name}` is not coo, csr, bcoo or bcsr");
    };
    let [n_batch, n_sparse, n_dense] = archive.sizes("layout")?[..] else {
        bail!("`layout` must count the batch, sparse and dense dimensions");
    };
    Ok(SparseArray {
        format,
        shape: archive.sizes("shape")?,
        layout: Layout::new(n_batch, n_sparse, n_dense),
        values: archive.values("values", wanted.dtype)?,
        indices: archive.indices("indices", wanted.index)?,
        indptr: format
            .is_compressed()
            .then(|| archive.indices("indptr", wanted.index))
            .transpose()?,
    })
}

pub(super) fn write(out: &mut dyn Write, sparse: &SparseArray) -> Result<()> {
    let mut archive = ArchiveWriter::new(out);
    let signed = signed_index(sparse);
    archive.sizes("shape", &sparse.shape)?;
    let is_matrix = sparse.shape.len() == 2;
    if is_matrix {
        scipy::write(&mut archive, sparse, signed)?;
    }
    if !scipy::holds_as_stored(sparse) {
        let key = if is_matrix { "stored_format" } else { "format" };
        archive.word(key, &sparse.format.to_string())?;
        let Layout { n_batch, n_sparse, n_dense } = sparse.layout;
        archive.sizes("layout", &[n_batch, n_sparse, n_dense])?;
        archive.values("values", &sparse.values)?;
        archive.indices("indices", &sparse.indices, signed)?;
        if let Some(indptr) = &sparse.indptr {
            archive.indices("indptr", indptr, signed)?;
        }
    }
    archive.finish()
}

/// Python's libraries want signed indices, and are fastest with 32 bits.
fn signed_index(sparse: &SparseArray) -> DType {
    let indices = (0..sparse.indices.len()).map(|at| sparse.indices.index(at));
    let largest = indices.chain(sparse.shape.iter().copied()).fold(sparse.nse(), usize::max);
    if i32::try_from(largest).is_ok() { DType::I32 } else { DType::I64 }
}
