//! The banner and the size line.

use opbench_kernels::{DType, Scalar};

use crate::base::{Result, bail, ensure, invalid};
use crate::tensor::files::contents::Wanted;
use crate::tensor::files::convert;
use crate::tensor::files::text::{Fields, Lines, quote};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Real,
    Integer,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Symmetry {
    /// The value on the other side of the diagonal.
    pub(super) fn mirror(self, value: Scalar) -> Scalar {
        match (self, value) {
            (Self::Skew, Scalar::Int(value)) => Scalar::Int(value.saturating_neg()),
            (Self::Skew, Scalar::Real(value)) => Scalar::Real(-value),
            (Self::Skew, Scalar::Complex(value)) => Scalar::Complex(-value),
            (Self::Hermitian, Scalar::Complex(value)) => Scalar::Complex(value.conj()),
            _ => value,
        }
    }
}

pub(super) struct Header {
    /// Whether the format is `coordinate`, not `array`.
    pub(super) sparse: bool,
    pub(super) field: Field,
    pub(super) symmetry: Symmetry,
    pub(super) shape: [usize; 2],
    /// The lines of data that follow.
    pub(super) entries: usize,
    pub(super) dtype: DType,
    pub(super) index: DType,
}

impl Header {
    pub(super) fn read(lines: &mut Lines, wanted: Wanted, max_bytes: u64) -> Result<Self> {
        let banner = lines.next()?.ok_or_else(|| invalid!("the file is empty"))?;
        let mut header = Self::from_banner(banner, wanted)?;
        loop {
            let line = lines.next()?.ok_or_else(|| invalid!("the file ends before its sizes"))?;
            let mut fields = Fields(line);
            if fields.has_more() {
                header.read_sizes(&mut fields)?;
                break;
            }
        }
        // The shortest entry is a digit and a line end.
        let Self { entries, .. } = header;
        ensure!(entries as u64 <= max_bytes / 2, "the file is too short for its {entries} entries");
        Ok(header)
    }

    fn from_banner(banner: &[u8], wanted: Wanted) -> Result<Self> {
        let words = String::from_utf8_lossy(banner).to_lowercase();
        let words = Vec::from_iter(words.trim_start_matches('%').split_whitespace());
        let ["matrixmarket", "matrix", format, field, symmetry] = words[..] else {
            let found = quote(banner);
            bail!("expected `%%MatrixMarket matrix FORMAT FIELD SYMMETRY`, found {found}");
        };
        let sparse = match format {
            "coordinate" => true,
            "array" => false,
            _ => bail!("the format `{format}` is not coordinate or array"),
        };
        let (field, own) = match field {
            "real" | "double" => (Field::Real, DType::F64),
            "integer" => (Field::Integer, DType::I64),
            "unsigned-integer" => (Field::Integer, DType::U64),
            "complex" => (Field::Complex, DType::C128),
            "pattern" if sparse => (Field::Pattern, DType::F64),
            "pattern" => bail!("an array cannot be a pattern"),
            _ => bail!("the field `{field}` is not real, integer, complex or pattern"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            "hermitian" => Symmetry::Hermitian,
            _ => bail!(
                "the symmetry `{symmetry}` is not general, symmetric, skew-symmetric or hermitian"
            ),
        };
        let dtype = convert::element_type(own, wanted.dtype)?;
        Ok(Self { sparse, field, symmetry, shape: [0, 0], entries: 0, dtype, index: wanted.index })
    }

    fn read_sizes(&mut self, fields: &mut Fields) -> Result<()> {
        self.shape = [fields.count("the number of rows")?, fields.count("the number of columns")?];
        let [rows, cols] = self.shape;
        let may_be_oblong = self.symmetry == Symmetry::General;
        ensure!(
            rows == cols || may_be_oblong,
            "a matrix with a symmetry must be square, not {rows} x {cols}"
        );
        self.entries = if self.sparse {
            convert::check_index_fits(&self.shape, self.index)?;
            fields.count("the number of entries")?
        } else {
            let all = opbench_kernels::element_count(&self.shape)?;
            match self.symmetry {
                Symmetry::General => all,
                Symmetry::Skew => (all - rows) / 2,
                Symmetry::Symmetric | Symmetry::Hermitian => (all - rows) / 2 + rows,
            }
        };
        fields.end_line()
    }
}
