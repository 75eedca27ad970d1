use std::io::Write;

use flate2::write::GzEncoder;
use opbench_kernels::sparse::{Coo, Csr};
use opbench_kernels::{Complex64, DType};

use super::{assert_fails, elements, part, read_bytes};
use crate::base::Result;
use crate::tensor::data::Part;
use crate::tensor::files::text::Fields;

fn mtx(rest: &str, dtype: Option<DType>) -> Result<Part> {
    read_bytes("a.mtx", format!("%%MatrixMarket matrix {rest}"), dtype)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn entries_keep_their_order_duplicates_and_zeros() {
    let read = mtx("coordinate real general\n2 3 3\n2 3 1.5\n1 1 0\n2 3 -2\n", Some(DType::F32));
    let expected = Coo::<f32>::new(&[2, 3], 2, [1, 0, 1, 2, 0, 2], [1.5, 0.0, -2.0]);
    assert_eq!(read.unwrap(), part(expected.unwrap()));
    let empty = Coo::<f64>::new(&[0, 0], 2, [], []).unwrap();
    assert_eq!(mtx("coordinate real symmetric\n0 0 0", None).unwrap(), part(empty));
}

#[test]
fn symmetries_are_expanded() {
    let integers = |rest| elements::<i64>(mtx(rest, None));
    assert_eq!(integers("coordinate integer symmetric\n2 2 2\n1 1 5\n2 1 7"), [5, 7, 7, 0]);
    assert_eq!(integers("coordinate integer skew-symmetric\n2 2 1\n2 1 7"), [0, -7, 7, 0]);
    assert_eq!(integers("array integer general\n2 3\n1\n2\n3\n4\n5\n6"), [1, 3, 5, 2, 4, 6]);
    assert_eq!(integers("array integer symmetric\n2 2\n1\n2\n3"), [1, 2, 2, 3]);
    let skew = integers("array integer skew-symmetric\n3 3\n1\n2\n3");
    assert_eq!(skew, [0, -1, -2, 1, 0, -3, 2, 3, 0]);
    let pattern = mtx("coordinate pattern symmetric\n2 2 1\n2 1", None);
    assert_eq!(elements::<f64>(pattern), [0., 1., 1., 0.]);
    let hermitian = [(1., 0.), (2., -3.), (2., 3.), (0., 0.)].map(|it| Complex64::new(it.0, it.1));
    for rest in [
        "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3",
        "array complex hermitian\n2 2\n1 0\n2 3\n0 0",
    ] {
        assert_eq!(elements::<Complex64>(mtx(rest, None)), hermitian);
    }
}

#[test]
fn untidy_files_just_work() {
    let text = "\u{feff}\r\n %%matrixMARKET  Matrix\tCOORDINATE Real general\r\n% caf\u{e9}\r\n\r\n\
        1\t5 5\r\n 1 1 1.5D+02\r\n\r\n1\t+2\t-.5d0 \r\n% aside\r\n1 3 0.25-100 % tiny\r\n1 4 +12.\r\n1 5 -Inf";
    let expected = [150.0, -0.5, 0.25e-100, 12.0, f64::NEG_INFINITY];
    assert_eq!(elements::<f64>(read_bytes("my matrix.v2.MTX", text, None)), expected);
    assert_eq!(elements::<f64>(read_bytes("a.Mtx.GZ", gzip(text), None)), expected);
}

#[test]
fn values_must_fit_the_wanted_type() {
    let one = |field: &str, value: &str, dtype| {
        mtx(&format!("array {field} general\n1 1\n{value}"), Some(dtype))
    };
    assert_eq!(elements::<i64>(one("real", "9007199254740993", DType::I64)), [(1 << 53) + 1]);
    assert_eq!(elements::<u8>(one("real", "2.55e2", DType::U8)), [255]);
    for (value, dtype) in [
        ("256", DType::U8),
        ("-1", DType::U64),
        ("0.5", DType::I32),
        ("nan", DType::I32),
        ("inf", DType::I64),
        ("9.223372036854775808e18", DType::I64),
        ("2", DType::Bool),
        ("1e39", DType::F32),
    ] {
        assert_fails(one("real", value, dtype), "line 3: the value");
    }
    assert_fails(one("integer", "1.5", DType::F64), "line 3: expected an integer");
    assert_fails(one("complex", "1 0", DType::F64), "line 1: complex values cannot be read as f64");
    let skew = "coordinate integer skew-symmetric\n2 2 1\n2 1 7";
    assert_fails(mtx(skew, Some(DType::U8)), "line 3: the value -7 does not fit in u8");
}

#[test]
fn broken_files_give_their_name_line_and_cause() {
    for (body, expected) in [
        ("% only this", "line 2: the file ends before its sizes"),
        ("2 2", "line 2: expected the number of entries, but the line ends"),
        ("2 -2 1", "line 2: expected the number of columns, found `-2`"),
        ("2 2 1000000000000000\n1 1 1", "line 2: the file is too short"),
        ("5000000000 2 0", "line 2: 5000000000 is too large for u32 indices"),
        ("2 2 2\n1 1 1", "line 3: the file ends after 1 of 2 entries"),
        ("2 2 1\n1 1 1\n\n2 2 1", "line 5: more entries than the 1 declared"),
        ("2 2 1\n0 1 1", "line 3: row 0 is not in 1..=2"),
        ("2 2 1\n1 3 1", "line 3: column 3 is not in 1..=2"),
        ("2 2 1\n18446744073709551617 1 1", "line 3: expected a row index"),
        ("2 2 1\n1 1\n1", "line 3: expected a number, but the line ends"),
        ("2 2 1\n1 1.5", "line 3: expected a column index, found `1.5`"),
        ("2 2 1\n1 1 1,5", "line 3: expected a number, found `1,5`"),
        ("2 2 1\n1 1 1-2", "line 3: expected a number, found `1-2`"),
        ("2 2 1\n1 1 1 2", "line 3: expected the end of the line, found `2`"),
    ] {
        let read = mtx(&format!("coordinate real general\n{body}"), None);
        assert_fails(read, &format!("a.mtx: {expected}"));
    }
    for (rest, expected) in [
        ("coordinate real\n1 1 0", "line 1: expected `%%MatrixMarket"),
        ("array real general\r1 1\r1\r", "line 1: a line ends in a lone carriage"),
        ("array pattern general\n1 1", "line 1: an array cannot"),
        ("array real symmetric\n1 2", "line 2: a matrix with a symmetry"),
        ("array real general\n40000000 40000000", "line 2: the file is too short"),
        ("coordinate real skew-symmetric\n1 1 1\n1 1 4", "on its diagonal"),
    ] {
        assert_fails(mtx(rest, None), expected);
    }
    let huge = gzip("%%MatrixMarket matrix coordinate real general\n1 1 1000000000000000");
    assert_fails(read_bytes("a.mtx.gz", &huge, None), "too short");
    assert_fails(read_bytes("a.mtx.gz", &huge[..30], None), "cannot read the file");
}

#[test]
fn a_pattern_may_have_values() {
    let pattern = |body: &str| mtx(&format!("coordinate pattern general\n2 2 3\n{body}"), None);
    let valued = pattern("1 1 7\n1 2 0.5 -2 % complex\n2 2");
    assert_eq!(elements::<f64>(valued), [1.0, 1.0, 0.0, 1.0]);
    assert_fails(pattern("1 1 x"), "line 3: expected the end of the line, found `x`");
    assert_fails(pattern("1 1 1 2 3"), "line 3: expected the end of the line, found `3`");
}

#[test]
fn several_entries_on_a_line_are_ambiguous_except_in_a_vector() {
    let array = |body: &str| mtx(&format!("array real general\n{body}"), None);
    for words in ["line 3: this array", "may be rows or columns", "one entry a line"] {
        assert_fails(array("2 2\n1 2\n3 4"), words);
    }
    assert_fails(array("2 2\n1 x"), "expected the end of the line, found `x`");
    assert_eq!(elements::<f64>(array("1 3\n1 2 3")), [1.0, 2.0, 3.0]);
    assert_fails(array("2 1\n1 2 3"), "line 3: more entries than the 2 declared");
}

#[test]
fn many_blocks_keep_the_order_and_count_lines() {
    let n = 20_000;
    let body = String::from_iter((1..=n).map(|at| format!("{at} {} {at}\n", n + 1 - at)));
    let file = |declared: u32, tail: &str| {
        let text = format!("coordinate integer general\n{n} {n} {declared}\n{body}{tail}");
        mtx(&text, Some(DType::U32))
    };
    let indices = Vec::from_iter((0..n).chain((0..n).rev()));
    let expected = Coo::<u32>::new(&[n as usize; 2], 2, indices, Vec::from_iter(1..=n));
    assert_eq!(file(n, "").unwrap(), part(expected.unwrap()));
    assert_fails(file(n + 1, "1 1 x"), "line 20003: expected a number");
    assert_fails(file(12_345, "1 1 x"), "line 12348: more entries");
}

#[test]
fn smtx_is_a_pattern_in_csr() {
    let smtx = |text: &str| read_bytes("a.smtx", text, Some(DType::F32));
    let expected = part(Csr::<f32>::new([2, 3], [0, 2, 3], [0, 2, 1], [1.0; 3]).unwrap());
    assert_eq!(smtx("2, 3, 3\n0 2 3 \n0 2 1 \n").unwrap(), expected);
    assert_eq!(smtx("\u{feff}2,3,3\r\n\r\n0\t2\t3\r\n0 2 1").unwrap(), expected);
    assert_eq!(elements::<f32>(smtx("1, 2, 0\n0 0\n")), [0.0, 0.0]);
    for (text, expected) in [
        ("2, 3", "line 1: expected the number of entries"),
        ("2, 3, 1000000000000000\n0 2 3\n0 2 1", "line 1: the file is too short"),
        ("2, 3, 3\n0 3\n0 2 1", "line 2: expected 3 row offsets, found 2"),
        ("2, 3, 3\n1 2 3\n0 2 1", "line 2: the row offsets start at 1"),
        ("2, 3, 3\n0 4 3\n0 2 1", "line 2: the row offsets fall"),
        ("2, 3, 3\n0 1 2\n0 2 1", "line 2: the row offsets end at 2"),
        ("2, 3, 3\n0 2 3\n", "line 2: the file ends before the column indices"),
        ("2, 3, 3\n0 2 3\n0 3 1", "line 3: column 3 is not in 0..3"),
        ("2, 3, 3\n0 2 3\n0 2 1 1", "line 3: expected 3 column indices, found more"),
        ("2, 3, 3\n0 2 3\n0 2 1\n5 6 7", "line 4: expected the end of the file"),
    ] {
        assert_fails(smtx(text), expected);
    }
}

#[test]
fn counts_of_every_length_stop_at_the_first_other_byte() {
    for digits in
        (1..=19).flat_map(|len| [&"9876543210123456789"[..len], &"9999999999999999999"[..len]])
    {
        for next in 0..=u8::MAX {
            let text = [digits.as_bytes(), &[next], b"        "].concat();
            let expected =
                str::from_utf8(text.trim_ascii_end()).ok().and_then(|text| text.parse().ok());
            assert_eq!(Fields(&text).count("a count").ok(), expected, "{digits} then {next}");
        }
    }
}
