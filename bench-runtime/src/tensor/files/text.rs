//! Lines and numbers of the text formats.

use std::io::{BufRead, Read};

use opbench_kernels::Scalar;

use crate::base::{Context, Error, Result, ensure, invalid};

/// Small enough that a block and what is parsed from it stay in a core's cache.
const BLOCK_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 256 << 10 };

/// A text that is read line by line, or in blocks of whole lines.
pub(super) struct Lines<'a> {
    reader: &'a mut dyn BufRead,
    line: Vec<u8>,
    /// How many lines have been read.
    pub(super) count: usize,
}

impl<'a> Lines<'a> {
    pub(super) fn new(reader: &'a mut dyn BufRead) -> Self {
        Self { reader, line: Vec::new(), count: 0 }
    }

    /// The next line that is not blank.
    pub(super) fn next(&mut self) -> Result<Option<&[u8]>> {
        loop {
            self.line.clear();
            let read = self.reader.read_until(b'\n', &mut self.line);
            if read.context("cannot read the file")? == 0 {
                return Ok(None);
            }
            self.count += 1;
            if self.line.starts_with("\u{feff}".as_bytes()) {
                self.line.drain(..3);
            }
            let has_return = self.line.trim_ascii().contains(&b'\r');
            ensure!(!has_return, "a line ends in a lone carriage return; use LF or CRLF");
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(self.line.trim_ascii()));
            }
        }
    }

    /// Replaces `block` with further lines, which are the caller's to count, or at the end with none.
    pub(super) fn read_block(&mut self, block: &mut Vec<u8>) -> Result<()> {
        block.clear();
        self.reader.take(BLOCK_BYTES).read_to_end(block).context("cannot read the file")?;
        self.reader.read_until(b'\n', block).map(drop).context("cannot read the file")
    }

    /// Puts the number of the last line read in front of an error.
    pub(super) fn locate<T>(&self, result: Result<T>) -> Result<T> {
        result.context(format_args!("line {}", self.count.max(1)))
    }
}

/// The unread part of a text, whose fields are separated by white space. `%` starts a comment.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    /// Skips spaces, and tells whether the line has another field.
    #[inline(always)]
    pub(super) fn has_more(&mut self) -> bool {
        while let [b' ' | b'\t' | b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
        !matches!(self.0, [] | [b'\n' | b'%', ..])
    }

    /// Moves to the next line, which must come before any other field.
    #[inline(always)]
    pub(super) fn end_line(&mut self) -> Result<()> {
        if self.has_more() {
            return Err(self.unexpected("the end of the line"));
        }
        let newline = self.0.iter().position(|&byte| byte == b'\n');
        self.0 = newline.map_or(&[], |at| &self.0[at + 1..]);
        Ok(())
    }

    /// An index or a size, which `what` names.
    #[inline(always)]
    pub(super) fn count(&mut self, what: &str) -> Result<usize> {
        self.has_more();
        let (mut value, mut len) = self.0.first_chunk().map_or((0, 0), leading_digits);
        while let Some(digit @ b'0'..=b'9') = self.0.get(len) {
            value = value.wrapping_mul(10).wrapping_add(usize::from(digit - b'0'));
            len += 1;
        }
        // Up to this many digits cannot overflow.
        if len <= usize::MAX.ilog10() as usize && self.take_field(len) {
            return Ok(value);
        }
        self.parse_field(what, |field| field.parse().ok())
    }

    #[inline(always)]
    pub(super) fn real(&mut self) -> Result<f64> {
        self.has_more();
        match fast_float2::parse_partial(self.0) {
            Ok((value, len)) if self.take_field(len) => Ok(value),
            _ => self.parse_field("a number", parse_fortran),
        }
    }

    /// A number that keeps all its digits if it is written as an integer.
    #[inline(always)]
    pub(super) fn exact(&mut self) -> Result<Scalar> {
        self.has_more();
        let field = self.field();
        match str::from_utf8(field).map(str::parse) {
            Ok(Ok(value)) if self.take_field(field.len()) => Ok(Scalar::Int(value)),
            _ => self.real().map(Scalar::Real),
        }
    }

    /// Skips `len` bytes if they are a whole field.
    #[inline(always)]
    fn take_field(&mut self, len: usize) -> bool {
        let whole = len > 0 && self.0.get(len).is_none_or(u8::is_ascii_whitespace);
        if whole {
            self.0 = &self.0[len..];
        }
        whole
    }

    fn field(&self) -> &'a [u8] {
        self.0.split(u8::is_ascii_whitespace).next().unwrap_or_default()
    }

    #[cold]
    fn parse_field<T>(&mut self, what: &str, parse: fn(&str) -> Option<T>) -> Result<T> {
        let field = self.field();
        let value = str::from_utf8(field).ok().and_then(parse);
        let value = value.ok_or_else(|| self.unexpected(what))?;
        self.take_field(field.len());
        Ok(value)
    }

    #[cold]
    fn unexpected(&self, what: &str) -> Error {
        match self.field() {
            [] => invalid!("expected {what}, but the line ends"),
            field => invalid!("expected {what}, found {}", quote(field)),
        }
    }
}

/// The value and the number of the digits at the start, without a branch for each.
#[inline(always)]
fn leading_digits(bytes: &[u8; 8]) -> (usize, usize) {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let digits = u64::from_le_bytes(*bytes) ^ (EACH * u64::from(b'0'));
    // Adding 118 sets the top bit of the first byte that is over 9.
    let others = (digits | digits.wrapping_add(EACH * 118)) & (EACH * 0x80);
    let len = others.trailing_zeros() / 8;
    let digits = digits.unbounded_shl(64 - 8 * len);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (((fours * 10_000 + (fours >> 32)) & 0xffff_ffff) as usize, len as usize)
}

/// Fortran writes `1.5D+03`, and leaves the letter out of `1.5-103`.
fn parse_fortran(field: &str) -> Option<f64> {
    if field.contains(['d', 'D', 'q', 'Q']) {
        return fast_float2::parse(field.replace(['d', 'D', 'q', 'Q'], "e")).ok();
    }
    let (mantissa, exponent) = field.split_at(field.rfind(['+', '-'])?);
    let is_fortran = mantissa.contains('.') && exponent.len() == 4;
    fast_float2::parse(format!("{mantissa}e{exponent}")).ok().filter(|_| is_fortran)
}

/// The start of some text, for a message.
pub(super) fn quote(text: &[u8]) -> String {
    const MOST: usize = 60;
    let more = if text.len() > MOST { "..." } else { "" };
    format!("`{}{more}`", text[..text.len().min(MOST)].escape_ascii())
}
