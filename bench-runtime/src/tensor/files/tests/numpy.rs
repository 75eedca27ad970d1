use std::io::Write;

use flate2::write::DeflateEncoder;
use opbench_kernels::sparse::{Bcoo, Coo, Csr, Layout, bcoo_layouts};
use opbench_kernels::{Complex32, DType, Scalar};
use rawzip::{CompressionMethod, ZipArchiveWriter};

use super::{assert_fails, elements, part, read_bytes};
use crate::base::Result;
use crate::tensor::array::Array;
use crate::tensor::data::Part;
use crate::tensor::files::archive::Archive;
use crate::tensor::files::by_extension::{read_tensor, write_tensor};
use crate::tensor::files::contents::Wanted;
use crate::tensor::files::scipy;

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

/// A deflated archive of a format's name and arrays of `i8`, each with its name and shape.
fn npz(format: &str, arrays: &[(&str, &str, &[i8])]) -> Result<Part> {
    let file = |shape, data| npy("|i1", "False", shape, bytemuck::cast_slice(data));
    let arrays = arrays.iter().map(|&(name, shape, data)| (name, file(shape, data)));
    let mut zip = ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in arrays.chain([("format", npy("|S3", "False", "", format.as_bytes()))]) {
        let name = format!("{name}.npy");
        let file = zip.new_file(name.as_str()).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut contents = config.wrap(DeflateEncoder::new(&mut entry, Default::default()));
        contents.write_all(&bytes).unwrap();
        let (encoder, descriptor) = contents.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    read_bytes("a.npz", zip.finish().unwrap(), None)
}

fn round_trip(part: &Part, index: DType) -> Part {
    let folder = tempfile::tempdir().unwrap();
    let path = write_tensor(&folder.path().join("x.0"), part).unwrap();
    assert!(path.ends_with("x.0.npy") || path.ends_with("x.0.npz"));
    read_tensor(&path, Some(part.dtype()), index).unwrap()
}

#[test]
fn dense_arrays_round_trip() {
    for &dtype in DType::ALL {
        for shape in [&[][..], &[0, 3], &[5], &[2, 3, 4]] {
            let mut array = Array::zeros(dtype, shape).unwrap();
            (0..array.len()).for_each(|at| array.set(at, Scalar::Real(1.5 * at as f64)));
            let part = Part::Dense(array);
            assert_eq!(round_trip(&part, DType::U32), part);
        }
    }
}

#[test]
fn npy_has_any_byte_and_memory_order() {
    let read = |bytes: Vec<u8>| read_bytes("a.NPY", bytes, None);
    assert_eq!(elements::<u16>(read(npy(">u2", "False", "2L,", &[1, 2, 0, 3]))), [258, 3]);
    let complex = [1_f32.to_be_bytes(), 2_f32.to_be_bytes()].concat();
    let complex = elements::<Complex32>(read(npy(">c8", "False", "", &complex)));
    assert_eq!(complex, [Complex32::new(1., 2.)]);
    let fortran = npy("|u1", "True", "2, 3, 2", &Vec::from_iter(0..12));
    assert_eq!(elements::<u8>(read(fortran)), [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    assert_eq!(elements::<bool>(read(npy("|b1", "False", "2,", &[0, 7]))), [false, true]);
}

#[test]
fn broken_npy_is_refused() {
    for (bytes, dtype, expected) in [
        (npy("<f4", "False", "1000000000000000,", &[]), None, "too short"),
        (npy("<f4", "False", "2,", &[0; 7]), None, "too short"),
        (npy("<f4", "False", "4294967296, 4294967296", &[]), None, "overflow"),
        (npy("<f4", "False", "-1,", &[]), None, "the header"),
        (npy("|O", "False", "1,", &[0; 8]), None, "`|O` is not supported"),
        (npy("<c8", "False", "", &[0; 8]), Some(DType::F32), "complex values"),
        (npy("|i1", "False", "2,", &[1, 255]), Some(DType::U8), "element 1: the value -1"),
    ] {
        assert_fails(read_bytes("a.npy", bytes, dtype), expected);
    }
}

#[test]
fn scipy_formats_give_the_same_matrix() {
    let (shape, data) = (("shape", "2,", &[2, 4][..]), ("data", "3,", &[1, 2, 3][..]));
    let coords = ("coords", "2, 3", &[0, 0, 1, 0, 3, 1][..]);
    let blocks = ("data", "3, 1, 2", &[1, 0, 0, 2, 0, 3][..]);
    let diagonals = ("data", "2, 4", &[1, 3, 9, 9, 9, 9, 9, 2][..]);
    let by_column = ("data", "3,", &[1, 3, 2][..]);
    let column_starts = ("indptr", "5,", &[0, 1, 2, 2, 3][..]);
    for read in [
        npz("coo", &[shape, data, ("row", "3,", &[0, 0, 1]), ("col", "3,", &[0, 3, 1])]),
        npz("coo", &[shape, data, coords]),
        npz("csr", &[shape, data, ("indptr", "3,", &[0, 2, 3]), ("indices", "3,", &[0, 3, 1])]),
        npz("csc", &[shape, by_column, column_starts, ("indices", "3,", &[0, 1, 0])]),
        npz("bsr", &[shape, blocks, ("indptr", "3,", &[0, 2, 3]), ("indices", "3,", &[0, 1, 0])]),
        npz("dia", &[shape, diagonals, ("offsets", "2,", &[0, 3])]),
    ] {
        assert_eq!(elements::<i8>(read), [1, 0, 0, 2, 0, 3, 0, 0]);
    }
}

#[test]
fn invalid_structure_is_refused() {
    let compressed = |format, indptr: &[i8], indices: &[i8]| {
        let (shape, data) = (("shape", "2,", &[2, 2][..]), ("data", "2,", &[1, 2][..]));
        npz(format, &[shape, data, ("indptr", "3,", indptr), ("indices", "2,", indices)])
    };
    for format in ["csr", "csc"] {
        assert_fails(compressed(format, &[0, 1, 2], &[0, 2]), "entry 1 has index 2");
        assert_fails(compressed(format, &[0, 1, 2], &[0, -1]), "array `indices`: element 1 is -1");
        assert_fails(compressed(format, &[0, 3, 2], &[0, 1]), "indptr falls");
        assert_fails(compressed(format, &[1, 1, 2], &[0, 1]), "indptr starts at 1");
        assert_fails(compressed(format, &[0, 1, 1], &[0, 1]), "indptr ends at 1");
    }
    assert_fails(compressed("coo", &[0, 1, 2], &[0, 1]), "no array is named `row`");
    assert_fails(compressed("lil", &[0, 1, 2], &[0, 1]), "no format `lil`");
}

#[test]
fn damage_to_an_archive_is_an_error_or_harmless() {
    let folder = tempfile::tempdir().unwrap();
    let matrix = part(Csr::<u8>::new([1, 2], [0, 1], [1], [7]).unwrap());
    let bytes = std::fs::read(write_tensor(&folder.path().join("a"), &matrix).unwrap()).unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x55;
        let read = read_bytes("a.npz", damaged, None);
        assert!(read.ok().is_none_or(|read| read == matrix), "byte {at}");
    }
}

#[test]
fn sparse_tensors_round_trip_and_matrices_are_scipys() {
    let folder = tempfile::tempdir().unwrap();
    let indices = [2, 0, 2, 1, 3, 1, 0, 1, 1];
    for (shape, indices) in [(&[3, 4][..], &indices[..6]), (&[3, 4, 2], &indices[..])] {
        let coo = Coo::<f32>::new(shape, shape.len(), indices, [1.0, 2.0, 3.0]).unwrap();
        let mut parts = vec![part(&coo), part(&coo).cast(DType::F16), part(&coo).cast(DType::Bf16)];
        parts.extend(coo.to_csr().map(part));
        for layout in bcoo_layouts(shape.len(), 0) {
            let bcoo = coo.to_bcoo(layout, Some(4)).unwrap();
            parts.extend([part(&bcoo), part(bcoo.to_coo().unwrap())]);
            parts.extend(bcoo.to_bcsr().map(part));
        }
        for part in parts {
            assert_eq!(round_trip(&part, DType::U32), part);
            if shape.len() == 2 {
                let file =
                    std::fs::File::open(write_tensor(&folder.path().join("a"), &part).unwrap());
                let archive = Archive::open(file.unwrap()).unwrap();
                let wanted = Wanted { dtype: Some(part.dtype()), index: DType::U32 };
                assert_eq!(scipy::read(&archive, wanted).unwrap().to_dense(), part.into_dense());
            }
        }
    }
}

#[test]
fn large_indices_survive() {
    let wide = part(Coo::<f32, u64>::new(&[2, 1 << 40], 2, [1, 1 << 39], [1.0]).unwrap());
    assert_eq!(round_trip(&wide, DType::U64), wide);
    let padded = part(Bcoo::<f32>::new(&[2], Layout::new(0, 1, 0), 1, [u32::MAX], [1.0]).unwrap());
    assert_eq!(round_trip(&padded, DType::U32), padded);
}

#[test]
fn a_name_picks_an_array_and_the_argument_says_what_plain_bytes_are() {
    let read = |name: &str, dtype| super::read_saved(&format!("types.npz{name}"), dtype);
    assert_fails(read("", None), "add `:NAME` to the path to choose among");
    assert_fails(read(":bf61", None), "the nearest names are: bf16");
    assert_eq!(
        elements::<f32>(read(":bf16", Some(DType::Bf16)).map(|it| it.cast(DType::F32))),
        [1.5, -2.0]
    );
    assert_fails(read(":bf16", Some(DType::F32)), "take it as bf16");
    for (name, dtype) in [(":e4m3", DType::F8E4M3), (":e5m2", DType::F8E5M2)] {
        let stored = read(name, Some(dtype)).unwrap();
        let expected = read(&format!("{name}_values"), None).unwrap();
        let [ours, theirs] =
            [stored.clone().cast(DType::F32), expected.clone()].map(|it| elements::<f32>(Ok(it)));
        let rounded = expected.cast(dtype);
        for at in 0..256 {
            assert!(
                ours[at] == theirs[at] || (ours[at].is_nan() && theirs[at].is_nan()),
                "{name} {at}"
            );
            assert!(
                !theirs[at].is_finite() || usize::from(rounded.values().bytes[at]) == at,
                "{name} {at}"
            );
        }
    }
}
