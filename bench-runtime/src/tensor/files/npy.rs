//! NumPy's `.npy`. The crates for it parse the one-line header with a whole Python grammar, which
//! is too slow to build.

use std::io::{self, Read, Write};

use opbench_kernels::DType;

use super::contents::{Contents, Wanted, io_error};
use super::convert;
use super::text::quote;
use crate::base::{Context, Result, bail, ensure, invalid};
use crate::tensor::array::Array;
use crate::tensor::data::Part;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's marks for the byte order of this machine, and for the other.
const ORDERS: [char; 2] = if cfg!(target_endian = "little") { ['<', '>'] } else { ['>', '<'] };

pub(super) fn read_part(contents: Contents, wanted: Wanted) -> Result<Part> {
    read_values(contents, wanted.dtype).map(Part::Dense)
}

pub(super) fn read_values(contents: Contents, wanted: Option<DType>) -> Result<Array> {
    convert::values(read(contents, wanted)?, wanted)
}

/// ml_dtypes saves most of its types as plain bytes, so only the argument can say which they are.
fn element_type(descr: &str, wanted: Option<DType>) -> Result<DType> {
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    match (code, wanted) {
        ("f1", _) => Ok(DType::F8E5M2),
        ("V2", Some(dtype @ DType::Bf16))
        | ("V1", Some(dtype @ (DType::F8E4M3 | DType::F8E5M2))) => Ok(dtype),
        ("V2", _) => bail!(
            "its type `{descr}` is just 2 bytes, as ml_dtypes saves bf16; if it is that, take it as bf16"
        ),
        ("V1", _) => bail!(
            "its type `{descr}` is just a byte, as ml_dtypes saves 8-bit floats; if it is one, take it as that"
        ),
        _ => DType::ALL
            .iter()
            .copied()
            .find(|&it| is_in_numpy(it) && type_code(it) == code)
            .ok_or_else(|| invalid!("NumPy's type `{descr}` is not supported")),
    }
}

fn is_in_numpy(dtype: DType) -> bool {
    !matches!(dtype, DType::Bf16 | DType::F8E4M3 | DType::F8E5M2)
}

/// In the file's own type.
pub(super) fn read(contents: Contents, wanted: Option<DType>) -> Result<Array> {
    let NpyHeader { descr, fortran_order, shape } = NpyHeader::read(contents.reader)?;
    let dtype = element_type(&descr, wanted)?;
    let too_short = || invalid!("the file is too short for the {dtype} {shape:?} that it claims");
    if Array::size_of(dtype, &shape)? as u64 > contents.max_bytes {
        return Err(too_short());
    }
    let mut array = convert::zeros(dtype, &shape)?;
    contents.reader.read_exact(&mut array.bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => too_short(),
        _ => io_error(error),
    })?;
    convert::make_native(&mut array, descr.starts_with(ORDERS[1]));
    if fortran_order { from_column_major(&array) } else { Ok(array) }
}

/// Reads one ASCII word, stored as bytes or as UTF-32.
pub(super) fn read_word(contents: Contents) -> Result<String> {
    let NpyHeader { descr, .. } = NpyHeader::read(contents.reader)?;
    ensure!(descr.contains(['S', 'U']), "expected a string, found NumPy's type `{descr}`");
    let mut bytes = Vec::new();
    contents.reader.take(256).read_to_end(&mut bytes).map_err(io_error)?;
    Ok(bytes.into_iter().filter(|&byte| byte != 0).map(char::from).collect())
}

fn from_column_major(stored: &Array) -> Result<Array> {
    let mut array = convert::zeros(stored.dtype, &stored.shape)?;
    for to in 0..array.len() {
        let sizes = stored.shape.iter().rev();
        let (_, from) =
            sizes.fold((to, 0), |(at, from), size| (at / size, from * size + at % size));
        array.copy_block(to, stored, from, 1);
    }
    Ok(array)
}

struct NpyHeader {
    descr: String,
    fortran_order: bool,
    shape: Vec<usize>,
}

impl NpyHeader {
    fn read(reader: &mut dyn Read) -> Result<Self> {
        let (mut start, mut len, mut text) = ([0; 8], [0; 4], Vec::new());
        reader.read_exact(&mut start).context("not a .npy file")?;
        ensure!(start.starts_with(MAGIC), "not a .npy file: it starts with {}", quote(&start));
        let version = start[MAGIC.len()];
        ensure!((1..=3).contains(&version), "version {version} of .npy is not supported");
        reader
            .read_exact(&mut len[..if version == 1 { 2 } else { 4 }])
            .and_then(|()| reader.take(u32::from_le_bytes(len).into()).read_to_end(&mut text))
            .context("cannot read the header")?;
        Self::parse(&String::from_utf8_lossy(&text)).ok_or_else(|| {
            invalid!("the header does not describe a plain array: {}", quote(text.trim_ascii()))
        })
    }

    /// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
    fn parse(text: &str) -> Option<Self> {
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let between =
            |start: &str, end: &[char]| Some(text.split_once(start)?.1.split_once(end)?.0);
        let sizes = between("'shape':(", &[')'])?.split_terminator(',');
        Some(Self {
            descr: between("'descr':'", &['\''])?.to_owned(),
            fortran_order: between("'fortran_order':", &[',', '}'])?.to_lowercase().parse().ok()?,
            // Python 2 wrote `3L`.
            shape: sizes.map(|it| it.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?,
        })
    }
}

/// A type that NumPy lacks is written as `f32`, which holds it exactly.
pub(super) fn write_array(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    match array.dtype {
        dtype if is_in_numpy(dtype) => write(out, dtype, &array.shape, &array.bytes),
        _ => write_array(out, &array.converted(DType::F32)),
    }
}

pub(super) fn write(
    out: &mut dyn Write,
    dtype: DType,
    shape: &[usize],
    data: &[u8],
) -> io::Result<()> {
    write_header(out, &format!("{}{}", ORDERS[0], type_code(dtype)), shape)?;
    out.write_all(data)
}

pub(super) fn write_word(out: &mut dyn Write, word: &str) -> io::Result<()> {
    write_header(out, &format!("|S{}", word.len()), &[])?;
    out.write_all(word.as_bytes())
}

fn write_header(out: &mut dyn Write, descr: &str, shape: &[usize]) -> io::Result<()> {
    let shape = String::from_iter(shape.iter().map(|size| format!("{size},")));
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    // After the magic, the version and the length, padding brings the data to a 64-byte boundary.
    let before = MAGIC.len() + 4;
    let len = (before + text.len() + 1).next_multiple_of(64) - before;
    let len_bytes = u16::try_from(len).map_err(io::Error::other)?.to_le_bytes();
    out.write_all(&[MAGIC, &[1, 0], &len_bytes].concat())?;
    writeln!(out, "{text:width$}", width = len - 1)
}

/// NumPy's letter for the kind of a type, and its size in bytes.
fn type_code(dtype: DType) -> String {
    let kind = match dtype {
        DType::Bool => 'b',
        _ if dtype.is_complex() => 'c',
        _ if dtype.epsilon().is_some() => 'f',
        _ if dtype.is_signed() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", dtype.size())
}
