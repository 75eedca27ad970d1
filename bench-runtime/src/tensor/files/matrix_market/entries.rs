//! Blocks of lines are parsed in parallel and copied, in order, into the final buffers.

use super::block::Block;
use super::header::{Header, Symmetry};
use crate::base::{Result, ensure};
use crate::tensor::array::Array;
use crate::tensor::data::Part;
use crate::tensor::files::contents::{Contents, Wanted};
use crate::tensor::files::convert;
use crate::tensor::files::text::Lines;
use crate::tensor::sparse::SparseArray;

/// Enough that the threads rarely wait for each other, and few enough to need little memory.
const BLOCKS_PER_THREAD: usize = 4;
const UNUSED_VALUES: &str = "its values are unused, and each entry is 1, because the banner says `pattern`. To use them, write `real` or `complex` there";

pub(crate) fn read(contents: Contents, wanted: Wanted) -> Result<Part> {
    let mut lines = Lines::new(contents.reader);
    let part = Header::read(&mut lines, wanted, contents.max_bytes).and_then(|header| match header
        .sparse
    {
        true => read_coordinates(&header, &mut lines, contents.notes).map(Part::Sparse),
        false => read_array(&header, &mut lines).map(Part::Dense),
    });
    lines.locate(part)
}

fn read_coordinates(
    header: &Header,
    lines: &mut Lines,
    notes: &mut Vec<String>,
) -> Result<SparseArray> {
    let room = header.entries.saturating_mul(copies(header));
    let mut indices = convert::zeros(header.index, &[2, room])?;
    let mut values = convert::zeros(header.dtype, &[room])?;
    let (index_size, value_size) = (header.index.size(), header.dtype.size());
    let mut nnz = 0;
    let mut has_unused_values = false;
    for_each_block(header, lines, &mut |block| {
        let copy = |from: &[u8], to: &mut [u8]| to[..from.len()].copy_from_slice(from);
        copy(&block.rows, &mut indices.bytes[nnz * index_size..]);
        copy(&block.cols, &mut indices.bytes[(room + nnz) * index_size..]);
        copy(&block.values, &mut values.bytes[nnz * value_size..]);
        nnz += block.values.len() / value_size;
        has_unused_values |= block.has_unused_values;
    })?;
    notes.extend(has_unused_values.then(|| UNUSED_VALUES.to_owned()));
    // The diagonal has no mirror image, and leaves a gap between the rows and the columns.
    if nnz < room {
        indices.bytes.copy_within(room * index_size..(room + nnz) * index_size, nnz * index_size);
        indices.bytes.truncate(2 * nnz * index_size);
        values.bytes.truncate(nnz * value_size);
        (indices.shape, values.shape) = (vec![2, nnz], vec![nnz]);
    }
    Ok(SparseArray::coo(&header.shape, indices, values))
}

/// The file goes column by column, and with a symmetry holds only the lower triangle.
fn read_array(header: &Header, lines: &mut Lines) -> Result<Array> {
    let ([rows, cols], size) = (header.shape, header.dtype.size());
    let mut array = convert::zeros(header.dtype, &header.shape)?;
    let first_row = |col: usize| match header.symmetry {
        Symmetry::General => 0,
        Symmetry::Symmetric | Symmetry::Hermitian => col,
        Symmetry::Skew => col + 1,
    };
    let mut cells = (0..cols).flat_map(|col| (first_row(col)..rows).map(move |row| (row, col)));
    for_each_block(header, lines, &mut |block| {
        for (entry, (row, col)) in block.values.chunks(copies(header) * size).zip(&mut cells) {
            let (value, mirror) = entry.split_at(size);
            if !mirror.is_empty() {
                array.bytes[(col * cols + row) * size..][..size].copy_from_slice(mirror);
            }
            array.bytes[(row * cols + col) * size..][..size].copy_from_slice(value);
        }
    })?;
    Ok(array)
}

/// How many values one entry stands for, at most.
fn copies(header: &Header) -> usize {
    if header.symmetry == Symmetry::General { 1 } else { 2 }
}

/// Visits exactly the declared number of entries, or fails with `lines` at the fault.
fn for_each_block(header: &Header, lines: &mut Lines, visit: &mut dyn FnMut(&Block)) -> Result<()> {
    let round = BLOCKS_PER_THREAD * rayon::current_num_threads();
    let [mut parsed, mut fresh] =
        [(); 2].map(|()| Vec::from_iter((0..round).map(|_| Block::default())));
    let mut left = header.entries;
    loop {
        // While the pool parses one round, this thread hands on the last and reads the next.
        rayon::in_place_scope(|scope| {
            for block in &mut fresh {
                scope.spawn(|_| block.parse(header, usize::MAX));
            }
            parsed.iter_mut().try_for_each(|block| {
                if block.entries > left {
                    // Only now is it known which line is the first too many.
                    block.parse(header, left);
                }
                lines.count += block.lines;
                block.error.take().map_or(Ok(()), Err)?;
                left -= block.entries;
                visit(block);
                lines.read_block(&mut block.text)
            })
        })?;
        std::mem::swap(&mut parsed, &mut fresh);
        if parsed[0].text.is_empty() && fresh[0].text.is_empty() {
            break;
        }
    }
    let declared = header.entries;
    ensure!(left == 0, "the file ends after {} of {declared} entries", declared - left);
    Ok(())
}
