//! The Deep Learning Matrix Collection's patterns: `rows, cols, nnz`, the row offsets and the
//! column indices, on a line each.

use opbench_kernels::sparse::Layout;
use opbench_kernels::{DType, Scalar};

use super::contents::{Contents, Wanted};
use super::convert;
use super::text::{Fields, Lines};
use crate::base::{Result, bail, ensure, invalid};
use crate::tensor::array::Array;
use crate::tensor::data::Part;
use crate::tensor::sparse::{Format, SparseArray};

pub(super) fn read(contents: Contents, wanted: Wanted) -> Result<Part> {
    let mut lines = Lines::new(contents.reader);
    let matrix = read_matrix(&mut lines, wanted, contents.max_bytes);
    lines.locate(matrix).map(Part::Sparse)
}

fn read_matrix(lines: &mut Lines, wanted: Wanted, max_bytes: u64) -> Result<SparseArray> {
    let Some(sizes) = lines.next()? else { bail!("the file is empty") };
    let [rows, cols, nnz] = parse_sizes(sizes)?;
    let fits = rows.saturating_add(nnz) as u64 <= max_bytes / 2;
    ensure!(fits, "the file is too short for the {rows} rows and {nnz} entries that it claims");
    convert::check_index_fits(&[rows, cols, nnz], wanted.index)?;

    let mut end = 0;
    let indptr = read_list(lines, "row offsets", rows + 1, wanted.index, &mut |at, offset| {
        ensure!(at > 0 || offset == 0, "the row offsets start at {offset}, not 0");
        ensure!(end <= offset, "the row offsets fall from {end} to {offset}");
        end = offset;
        Ok(())
    })?;
    ensure!(end == nnz, "the row offsets end at {end}, but the file declares {nnz} entries");
    let indices = read_list(lines, "column indices", nnz, wanted.index, &mut |_, col| {
        ensure!(col < cols, "column {col} is not in 0..{cols}");
        Ok(())
    })?;
    ensure!(lines.next()?.is_none(), "expected the end of the file");

    let mut values = convert::zeros(wanted.dtype.unwrap_or(DType::F64), &[nnz])?;
    (0..nnz).for_each(|at| values.set(at, Scalar::Real(1.0)));
    let (shape, layout) = (vec![rows, cols], Layout::new(0, 2, 0));
    Ok(SparseArray { format: Format::Csr, shape, layout, values, indices, indptr: Some(indptr) })
}

fn parse_sizes(line: &[u8]) -> Result<[usize; 3]> {
    let line = Vec::from_iter(line.iter().map(|&byte| if byte == b',' { b' ' } else { byte }));
    let mut fields = Fields(&line);
    let rows = fields.count("the number of rows")?;
    let cols = fields.count("the number of columns")?;
    let nnz = fields.count("the number of entries")?;
    fields.end_line()?;
    Ok([rows, cols, nnz])
}

/// Reads a line of `len` numbers, each of which `check` sees with its position.
fn read_list(
    lines: &mut Lines,
    what: &str,
    len: usize,
    index: DType,
    check: &mut dyn FnMut(usize, usize) -> Result<()>,
) -> Result<Array> {
    let mut list = convert::zeros(index, &[len])?;
    if len == 0 {
        return Ok(list);
    }
    let mut fields =
        Fields(lines.next()?.ok_or_else(|| invalid!("the file ends before the {what}"))?);
    for at in 0..len {
        ensure!(fields.has_more(), "expected {len} {what}, found {at}");
        let value = fields.count("an integer of at least 0")?;
        check(at, value)?;
        convert::set_index(&mut list, at, value);
    }
    ensure!(!fields.has_more(), "expected {len} {what}, found more");
    Ok(list)
}
