//! The arrays of `scipy.sparse.save_npz`. CSR is read as it is, and every other format as COO.

use opbench_kernels::{Complex64, DType};

use super::archive::{Archive, ArchiveWriter};
use super::contents::Wanted;
use super::convert;
use super::validation::{MATRIX, check_indptr, check_shape};
use crate::base::{Result, bail, ensure};
use crate::tensor::array::Array;
use crate::tensor::sparse::{Format, SparseArray};

/// The caller checks the result's shapes and bounds.
pub(super) fn read(archive: &Archive, wanted: Wanted) -> Result<SparseArray> {
    let (format, shape) = (archive.word("format")?, archive.sizes("shape")?);
    convert::check_index_fits(&shape, wanted.index)?;
    let values = archive.values("data", wanted.dtype)?;
    let indices = |name| archive.indices(name, wanted.index);
    let coo = SparseArray::coo;
    match (format.as_str(), &shape[..]) {
        ("coo", _) if archive.has("coords") => Ok(coo(&shape, indices("coords")?, values)),
        ("coo", [_, _]) => Ok(coo(&shape, stack(&indices("row")?, &indices("col")?)?, values)),
        ("csr", [_]) => {
            let mut indices = indices("indices")?;
            indices.shape.insert(0, 1);
            Ok(coo(&shape, indices, values))
        }
        ("csr", [_, _]) => {
            let (indptr, indices) = (Some(indices("indptr")?), indices("indices")?);
            Ok(SparseArray { format: Format::Csr, shape, layout: MATRIX, values, indices, indptr })
        }
        ("csc", &[_, cols]) => {
            let rows = indices("indices")?;
            let cols = expand(&indices("indptr")?, cols, rows.len())?;
            Ok(coo(&shape, stack(&rows, &cols)?, values))
        }
        ("bsr", &[rows, cols]) => {
            from_blocks([rows, cols], &indices("indptr")?, &indices("indices")?, values)
        }
        ("dia", &[rows, cols]) => {
            let offsets = archive.values("offsets", Some(DType::I64))?.into_buffer::<i64>();
            from_diagonals([rows, cols], &offsets, &values, wanted.index)
        }
        _ => bail!("SciPy has no format `{format}` of shape {shape:?}"),
    }
}

fn stack(rows: &Array, cols: &Array) -> Result<Array> {
    check_shape("the column indices", cols, &[rows.len()])?;
    let mut indices = convert::zeros(rows.dtype, &[2, rows.len()])?;
    let (first, second) = indices.bytes.split_at_mut(rows.bytes.len());
    first.copy_from_slice(&rows.bytes);
    second.copy_from_slice(&cols.bytes);
    Ok(indices)
}

/// The row of each entry.
fn expand(indptr: &Array, rows: usize, nnz: usize) -> Result<Array> {
    convert::check_index_fits(&[nnz], indptr.dtype)?;
    check_indptr(indptr, &[], rows, nnz, false)?;
    let mut expanded = convert::zeros(indptr.dtype, &[nnz])?;
    for row in 0..rows {
        for entry in indptr.index(row)..indptr.index(row + 1) {
            convert::set_index(&mut expanded, entry, row);
        }
    }
    Ok(expanded)
}

/// Every value of every block becomes an entry, as in SciPy's `tocoo`.
fn from_blocks(
    shape: [usize; 2],
    indptr: &Array,
    block_cols: &Array,
    mut values: Array,
) -> Result<SparseArray> {
    let [blocks, height @ (1..), width @ (1..)] = values.shape[..] else {
        bail!("`data` must be a list of blocks, not of shape {:?}", values.shape);
    };
    let tile = shape[0].is_multiple_of(height) && shape[1].is_multiple_of(width);
    ensure!(tile, "blocks of {height} x {width} do not tile the shape {shape:?}");
    check_shape("the indices", block_cols, &[blocks])?;
    let block_rows = expand(indptr, shape[0] / height, blocks)?;
    let nnz = values.len();
    let mut indices = convert::zeros(indptr.dtype, &[2, nnz])?;
    for entry in 0..nnz {
        let block = entry / (height * width);
        let (row, col) = (block_rows.index(block), block_cols.index(block));
        ensure!(col < shape[1] / width, "block {block} is in column {col} of {}", shape[1] / width);
        convert::set_index(&mut indices, entry, row * height + entry / width % height);
        convert::set_index(&mut indices, nnz + entry, col * width + entry % width);
    }
    values.shape = vec![nnz];
    Ok(SparseArray::coo(&shape, indices, values))
}

/// Zeros only fill the diagonals, so they are dropped, as in SciPy's `tocoo`.
fn from_diagonals(
    shape: [usize; 2],
    offsets: &[i64],
    diagonals: &Array,
    index: DType,
) -> Result<SparseArray> {
    let width = diagonals.shape.last().copied().unwrap_or(0);
    check_shape("`data`", diagonals, &[offsets.len(), width])?;
    let mut entries = Vec::new();
    for (diagonal, &offset) in offsets.iter().enumerate() {
        for col in 0..width.min(shape[1]) {
            let at = diagonal * width + col;
            if let Ok(row) = usize::try_from(col as i128 - i128::from(offset))
                && row < shape[0]
                && diagonals.get(at).to_complex() != Complex64::ZERO
            {
                entries.push([row, col, at]);
            }
        }
    }
    gather(&shape, &entries, diagonals, index)
}

/// A COO matrix from entries that are a row, a column and a position in `source`.
fn gather(
    shape: &[usize],
    entries: &[[usize; 3]],
    source: &Array,
    index: DType,
) -> Result<SparseArray> {
    let nnz = entries.len();
    let mut indices = convert::zeros(index, &[2, nnz])?;
    let mut values = convert::zeros(source.dtype, &[nnz])?;
    for (entry, &[row, col, at]) in entries.iter().enumerate() {
        convert::set_index(&mut indices, entry, row);
        convert::set_index(&mut indices, nnz + entry, col);
        values.copy_block(entry, source, at, 1);
    }
    Ok(SparseArray::coo(shape, indices, values))
}

/// Whether SciPy has this very format.
pub(super) fn holds_as_stored(sparse: &SparseArray) -> bool {
    sparse.layout == MATRIX && matches!(sparse.format, Format::Coo | Format::Csr)
}

/// Writes all but the shape of a matrix in any format.
pub(super) fn write(out: &mut ArchiveWriter, matrix: &SparseArray, signed: DType) -> Result<()> {
    if !holds_as_stored(matrix) {
        return write(out, &to_plain_coo(matrix)?, signed);
    }
    out.word("format", &matrix.format.to_string())?;
    // Asks for SciPy's array classes in place of its older matrix classes.
    out.values("_is_array", &Array::new(&[], [true]))?;
    match matrix.values.dtype {
        // SciPy's sparse classes refuse `f16`.
        DType::F16 => out.values("data", &matrix.values.converted(DType::F32))?,
        _ => out.values("data", &matrix.values)?,
    }
    if let Some(indptr) = &matrix.indptr {
        out.indices("indptr", indptr, signed)?;
        return out.indices("indices", &matrix.indices, signed);
    }
    let Array { dtype, bytes, .. } = &matrix.indices;
    let (rows, cols) = bytes.split_at(bytes.len() / 2);
    for (name, bytes) in [("row", rows), ("col", cols)] {
        let indices = Array { dtype: *dtype, shape: vec![matrix.nse()], bytes: bytes.into() };
        out.indices(name, &indices, signed)?;
    }
    Ok(())
}

/// An entry for each stored value that is not padding.
fn to_plain_coo(matrix: &SparseArray) -> Result<SparseArray> {
    let (block, cols) = (matrix.block(), matrix.shape[1] as u128);
    let mut entries = Vec::new();
    matrix.for_each_entry(|cell, entry| {
        entries.extend((0..block).map(|at| {
            let flat = cell * block as u128 + at as u128;
            [(flat / cols) as usize, (flat % cols) as usize, entry * block + at]
        }));
    })?;
    gather(&matrix.shape, &entries, &matrix.values, DType::U64)
}
