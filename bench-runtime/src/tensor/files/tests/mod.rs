mod collection;
mod containers;
mod gguf;
mod numpy;
mod text;

use std::fmt::Debug;

use opbench_kernels::{DType, Element};

use super::by_extension::read_tensor;
use crate::base::Result;
use crate::tensor::data::Part;
use crate::tensor::output::Output;

fn read_bytes(name: &str, contents: impl AsRef<[u8]>, dtype: Option<DType>) -> Result<Part> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    read_tensor(&path, dtype, DType::U32)
}

/// From the files that `data/make.py` writes.
fn read_saved(path: &str, dtype: Option<DType>) -> Result<Part> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tensor/files/tests/data");
    read_tensor(&std::path::Path::new(folder).join(path), dtype, DType::U32)
}

fn part(value: impl Output) -> Part {
    value.to_data().unwrap().0.remove(0)
}

/// The row-major elements of the dense form.
fn elements<T: Element>(part: Result<Part>) -> Vec<T> {
    let array = part.unwrap().into_dense().unwrap();
    assert_eq!(array.dtype, T::DTYPE);
    array.into_buffer::<T>().to_vec()
}

#[track_caller]
fn assert_fails(result: Result<impl Debug>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "`{message}` lacks `{expected}`");
}

#[test]
fn unreadable_paths_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let absent = folder.path().join("absent.mtx");
    assert_fails(read_tensor(&absent, None, DType::U32), "absent.mtx: No such");
    assert_fails(read_tensor(folder.path(), None, DType::U32), "not a file");
    std::fs::write(folder.path().join("a.npy"), "").unwrap();
    assert_fails(
        read_tensor(&folder.path().join("a.npy:x"), None, DType::U32),
        "so it has no `x` to choose",
    );
    std::os::unix::fs::symlink("gone", folder.path().join("link.npy")).unwrap();
    assert_fails(
        read_tensor(&folder.path().join("link.npy"), None, DType::U32),
        "it is a link to gone",
    );
    assert_fails(read_tensor("absent.npy".as_ref(), None, DType::U32), "its whole path is /");
    assert_fails(read_bytes("a.csv", "1,2", None), "a.csv: unknown format");
    for name in ["a.mtx", "a.mtx.gz", "a.smtx", "a.npy", "a.npz", "a.gguf"] {
        assert_fails(read_bytes(name, "", None), name);
        assert_fails(read_bytes(name, [0xff; 100], None), name);
    }
}
