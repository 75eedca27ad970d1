//! Parsing one block of lines, apart from all others.

use opbench_kernels::{Complex64, DType, Scalar};

use super::header::{Field, Header, Symmetry};
use crate::base::{Error, Result, bail, ensure};
use crate::tensor::files::convert;
use crate::tensor::files::text::Fields;

/// Entries as the bytes of the wanted types, each followed by its mirror image if it has one.
#[derive(Default)]
pub(super) struct Block {
    pub(super) text: Vec<u8>,
    pub(super) rows: Vec<u8>,
    pub(super) cols: Vec<u8>,
    pub(super) values: Vec<u8>,
    /// Not counting mirror images.
    pub(super) entries: usize,
    /// Whether an entry of a pattern has a value.
    pub(super) has_unused_values: bool,
    /// The lines parsed, including the one that has the error.
    pub(super) lines: usize,
    pub(super) error: Option<Error>,
}

impl Block {
    /// Parses the text, in which more than `most` entries are an error.
    pub(super) fn parse(&mut self, header: &Header, most: usize) {
        // Working on the stack keeps threads from sharing the cache lines of neighbouring blocks.
        let Self { text, rows, cols, values, .. } = std::mem::take(self);
        let mut block = Self { rows, cols, values, ..Self::default() };
        [&mut block.rows, &mut block.cols, &mut block.values].into_iter().for_each(Vec::clear);
        let error = block.parse_lines(header, Fields(&text), most).err();
        *self = Self { text, error, ..block };
    }

    fn parse_lines(&mut self, header: &Header, mut fields: Fields, most: usize) -> Result<()> {
        while !fields.0.is_empty() {
            self.lines += 1;
            let mut has_entry = fields.has_more();
            while has_entry {
                ensure!(self.entries < most, "more entries than the {} declared", header.entries);
                self.entries += 1;
                self.parse_entry(header, &mut fields)?;
                has_entry = fields.has_more() && self.parse_surplus(header, &mut fields)?;
            }
            fields.end_line()?;
        }
        Ok(())
    }

    /// Deals with what follows an entry on its line. Returns whether that is another entry.
    #[cold]
    fn parse_surplus(&mut self, header: &Header, fields: &mut Fields) -> Result<bool> {
        if header.field == Field::Pattern {
            // A complex value has two numbers.
            self.has_unused_values |= skip_number(fields);
            skip_number(fields);
            return Ok(false);
        }
        if header.sparse || !skip_number(&mut Fields(fields.0)) {
            return Ok(false);
        }
        // A vector's entries have only one order.
        ensure!(
            header.shape.contains(&1),
            "this array has several entries on a line, which is ambiguous: its lines may be rows or columns. Write one entry a line, column by column; if the lines are rows, transpose the matrix first"
        );
        Ok(true)
    }

    #[inline(always)]
    fn parse_entry(&mut self, header: &Header, fields: &mut Fields) -> Result<()> {
        let mut at = None;
        if header.sparse {
            let (row, col) = (fields.count("a row index")?, fields.count("a column index")?);
            let [rows, cols] = header.shape;
            ensure!((1..=rows).contains(&row), "row {row} is not in 1..={rows}");
            ensure!((1..=cols).contains(&col), "column {col} is not in 1..={cols}");
            at = Some([row - 1, col - 1]);
        }
        let value = parse_value(header, fields)?;
        self.push(header, at, value)?;
        match (header.symmetry, at) {
            (Symmetry::General, _) => Ok(()),
            (Symmetry::Skew, Some([row, col]))
                if row == col && value.to_complex() != Complex64::ZERO =>
            {
                bail!("a skew-symmetric matrix cannot have {value} on its diagonal")
            }
            (_, Some([row, col])) if row == col => Ok(()),
            (kind, _) => self.push(header, at.map(|[row, col]| [col, row]), kind.mirror(value)),
        }
    }

    #[inline(always)]
    fn push(&mut self, header: &Header, at: Option<[usize; 2]>, value: Scalar) -> Result<()> {
        if let Some([row, col]) = at {
            push_index(&mut self.rows, header.index, row);
            push_index(&mut self.cols, header.index, col);
        }
        convert::push(&mut self.values, header.dtype, value)
    }
}

/// Skips the next field if it is a number, and tells whether it was.
fn skip_number(fields: &mut Fields) -> bool {
    fields.has_more() && fields.real().is_ok()
}

#[inline(always)]
fn parse_value(header: &Header, fields: &mut Fields) -> Result<Scalar> {
    Ok(match header.field {
        Field::Pattern => Scalar::Real(1.0),
        Field::Complex => Scalar::Complex(Complex64::new(fields.real()?, fields.real()?)),
        Field::Real if header.dtype.epsilon().is_some() => Scalar::Real(fields.real()?),
        Field::Real => fields.exact()?,
        Field::Integer => {
            let value = fields.exact()?;
            if let Scalar::Real(real) = value {
                ensure!(real.fract() == 0.0, "expected an integer, found {value}");
            }
            value
        }
    })
}

#[inline(always)]
fn push_index(bytes: &mut Vec<u8>, index: DType, value: usize) {
    match index {
        DType::U32 => bytes.extend_from_slice(&(value as u32).to_ne_bytes()),
        _ => bytes.extend_from_slice(&(value as u64).to_ne_bytes()),
    }
}
