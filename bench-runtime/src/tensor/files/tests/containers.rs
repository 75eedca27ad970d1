use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use opbench_kernels::DType;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::{assert_fails, elements, read_bytes};
use crate::base::Result;
use crate::tensor::data::Part;
use crate::tensor::files::by_extension::read_tensor;
use crate::tensor::files::containers::MemberPath;

fn read(folder: &Path, path: &str) -> Result<Part> {
    read_tensor(&folder.join(path), Some(DType::F64), DType::U32)
}

fn folder_with(name: &str, contents: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), contents).unwrap();
    folder
}

/// Each tensor is one byte: its position in `names`.
fn numbered(names: &[&str]) -> Vec<u8> {
    let bytes = Vec::from_iter(0..names.len() as u8);
    let views = bytes.chunks(1).map(|byte| TensorView::new(Dtype::U8, vec![1], byte).unwrap());
    safetensors::serialize(names.iter().zip(views), None).unwrap()
}

fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn single(dtype: Dtype, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let view = TensorView::new(dtype, shape.to_vec(), data).unwrap();
    safetensors::serialize([("w", view)], None).unwrap()
}

#[test]
fn safetensors_types_keep_their_values() {
    let check = |dtype, own, data: &[u8], expected: [f64; 2]| {
        let file = single(dtype, &[2, 1], data);
        let part = read_bytes("a.safetensors", &file, None).unwrap();
        assert_eq!((part.dtype(), part.shape()), (own, &[2, 1][..]));
        assert_eq!(elements::<f64>(read_bytes("a.safetensors", &file, Some(DType::F64))), expected);
    };
    check(Dtype::BF16, DType::Bf16, &[0xc0, 0x3f, 0, 0xc0], [1.5, -2.0]);
    check(Dtype::F16, DType::F16, &[0, 0x3e, 0, 0xc0], [1.5, -2.0]);
    check(Dtype::F32, DType::F32, &[0, 0, 0xc0, 0x3f, 0, 0, 0, 0xc0], [1.5, -2.0]);
    check(Dtype::I16, DType::I16, &[0, 1, 0xff, 0xff], [256.0, -1.0]);
    check(Dtype::BOOL, DType::Bool, &[0, 7], [0.0, 1.0]);
    let complex = read_bytes("a.safetensors", single(Dtype::C64, &[], &[0; 8]), None);
    assert_eq!(complex.unwrap().dtype(), DType::C64);
    check(Dtype::F8_E4M3, DType::F8E4M3, &[0x3c, 0xfe], [1.5, -448.0]);
    check(Dtype::F8_E5M2, DType::F8E5M2, &[0x3e, 0xc0], [1.5, -2.0]);
    let exponents = read_bytes("a.safetensors", single(Dtype::F8_E8M0, &[1], &[0]), None);
    assert_fails(exponents, "`w` has the type F8_E8M0, which is not supported");
    let large = single(Dtype::I16, &[1], &500_i16.to_le_bytes());
    assert_fails(
        read_bytes("a.safetensors", large, Some(DType::F8E4M3)),
        "500 does not fit in f8e4m3",
    );
}

#[test]
fn a_name_or_a_glob_chooses_one_tensor() {
    let names = ["model.h.10.w", "model.h.2.w", "bias[0]", "bias0", "dense:0"];
    let folder = folder_with("a:b.safetensors", numbered(&names));
    let tensor = |name: &str| read(folder.path(), &format!("a:b.safetensors{name}"));
    for (at, name) in names.iter().enumerate() {
        assert_eq!(elements::<f64>(tensor(&format!(":{name}"))), [at as f64]);
    }
    assert_eq!(elements::<f64>(tensor(":*.2.*")), [1.0]);
    assert_fails(tensor(":*.w"), "must match one tensor, but matches 2: model.h.2.w, model.h.10.w");
    assert_fails(tensor(":h.2.w"), "no tensor matches `h.2.w`; the nearest names are: model.h.2.w");
    assert_fails(tensor(":dnese:0"), "the nearest names are: dense:0");
    assert_fails(tensor(":["), "not a valid glob");
    assert_fails(tensor(""), "add `:NAME` to the path to choose among 5: bias0");
    assert_fails(read(folder.path(), "absent.safetensors:w"), "absent.safetensors:w: No such file");
}

#[test]
fn a_glob_expands_to_each_matching_tensor() {
    let folder = folder_with("a.safetensors", numbered(&["h.10.w", "h.2.w", "bias"]));
    fs::write(folder.path().join("b.safetensors"), numbered(&["h.0.w"])).unwrap();
    let [a, b] = ["a", "b"].map(|it| format!("{}/{it}.safetensors", folder.path().display()));
    let both = [a.clone(), b.clone()];
    let expand = |text, files| MemberPath::parse(text).unwrap().expand(files);
    let expected = [format!("{a}:h.2.w"), format!("{a}:h.10.w"), format!("{b}:h.0.w")];
    assert_eq!(expand("*.safetensors:h.*", &both).unwrap(), expected);
    assert_eq!(expand("*.safetensors:bias", &both).unwrap(), [format!("{a}:bias")]);
    assert_fails(expand("*.safetensors:x*", &both), "no tensor in `*.safetensors` matches `x*`");
    assert_fails(expand("a.safetensors:bais*", &both[..1]), "the nearest names are: bias");
}

#[test]
fn only_the_asked_tensor_is_read() {
    // The file is a hole of 1 TiB, which could be neither held nor read in time.
    let huge = 1_u64 << 40;
    let header = format!(
        r#"{{"huge":{{"dtype":"U8","shape":[{huge}],"data_offsets":[0,{huge}]}},
            "w":{{"dtype":"U8","shape":[1],"data_offsets":[{huge},{}]}}}}"#,
        huge + 1
    );
    let folder = folder_with("a.safetensors", with_header(&header, &[]));
    let mut file =
        fs::File::options().append(true).open(folder.path().join("a.safetensors")).unwrap();
    file.set_len(8 + header.len() as u64 + huge).unwrap();
    file.write_all(&[9]).unwrap();
    assert_eq!(elements::<f64>(read(folder.path(), "a.safetensors:w")), [9.0]);
}

#[test]
fn damaged_safetensors_name_the_cause() {
    let fails = |file: &[u8], cause| assert_fails(read_bytes("a.safetensors", file, None), cause);
    let whole = numbered(&["w"]);
    for len in 0..whole.len() {
        fails(&whole[..len], "the file is truncated");
    }
    fails(&[&whole[..], &[0]].concat(), "the file is too long");
    fails(&[0xff; 20], "its header claims 18446744073709551615 bytes");
    fails(b"version 1\noid sha256:0\nsize 1\n", "Git LFS pointer");
    fails(&with_header("{}", &[]), "holds no tensor");
    fails(&with_header("{", &[]), "invalid header");
    let header = r#"{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}"#;
    fails(&with_header(header, &[0; 4]), "invalid header: invalid shape");
    fails(&with_header(&header.replace("F32", "Q3"), &[0; 4]), "Q3");
}

#[test]
fn shards_are_found_in_a_cache_of_links() {
    let index = r#"{"metadata": {}, "weight_map": {"a": "1.safetensors", "b": "1.safetensors",
        "moved": "1.safetensors", "absent": "2.safetensors", "outside": "../f00d"}}"#;
    let folder = folder_with("f00d", numbered(&["a", "b"]));
    let folder = folder.path();
    fs::write(folder.join("beef"), index).unwrap();
    fs::create_dir(folder.join("main")).unwrap();
    symlink("../f00d", folder.join("main/1.safetensors")).unwrap();
    symlink("../beef", folder.join("main/m.safetensors.index.json")).unwrap();
    for path in ["main/m.safetensors.index.json:b", "main/1.safetensors:b", "f00d:b"] {
        assert_eq!(elements::<f64>(read(folder, path)), [1.0]);
    }
    let tensor = |name| read(folder, &format!("main/m.safetensors.index.json:{name}"));
    assert_fails(tensor("absent"), "the shard `2.safetensors`: No such file");
    assert_fails(tensor("moved"), "the shard `1.safetensors`: it has no tensor `moved`");
    assert_fails(tensor("outside"), "outside the folder");
    assert_fails(tensor("absnet"), "the nearest names are: absent");
    assert_fails(read_bytes("m.safetensors.index.json", "{}", None), "missing field `weight_map`");
}

/// Each member is a 1 x 1 matrix with the given value.
fn tarball(members: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, value) in members {
        let text = format!("%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 {value}\n");
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_suitesparse_archive_gives_its_main_matrix() {
    let members = [("m/m_b.mtx", "1"), ("m/m.txt", "2"), ("m/m.mtx", "3"), ("m/m_x.mtx", "4")];
    let folder = folder_with("renamed.tar.gz", tarball(&members));
    let matrix = |name: &str| read(folder.path(), &format!("renamed.tar.gz{name}"));
    assert_eq!(elements::<f64>(matrix("")), [3.0]);
    assert_eq!(elements::<f64>(matrix(":m_b.mtx")), [1.0]);
    assert_eq!(elements::<f64>(matrix(":*_x.mtx")), [4.0]);
    assert_fails(matrix(":m_*"), "matches 2: m_b.mtx, m_x.mtx");
    assert_fails(matrix(":m_b"), "the nearest names are: m_b.mtx");
}

#[test]
fn other_archives_are_read_or_explained() {
    let matrix = |members| read_bytes("a.tgz", tarball(members), None);
    assert_eq!(elements::<f64>(matrix(&[("only.mtx", "5")])), [5.0]);
    assert_fails(matrix(&[("a.mtx", "1"), ("b.mtx", "2")]), "choose among 2: a.mtx, b.mtx");
    assert_fails(matrix(&[("a/a.mtx", "1"), ("b/b.mtx", "2")]), "both a/a.mtx and b/b.mtx");
    assert_fails(matrix(&[("m/m.rb", "1")]), "download the Matrix Market format");
    assert_fails(matrix(&[("m/m.mtx", "x")]), "a.tgz: m/m.mtx: line 3: expected a number");

    let mut archive = tarball(&[("m/m.mtx", "1")]);
    for len in 0..archive.len() {
        assert_fails(read_bytes("a.tar.gz", &archive[..len], None), "truncated or damaged");
    }
    let checksum = archive.len() - 8;
    archive[checksum] ^= 1;
    assert_fails(read_bytes("a.tar.gz", archive, None), "truncated or damaged");
}

#[test]
fn an_index_may_have_a_variant_in_its_name() {
    let folder = folder_with("a.fp16.safetensors", numbered(&["v", "w"]));
    for name in ["model.safetensors.index.fp16.json", "model.safetensors.fp16.index.json"] {
        fs::write(folder.path().join(name), r#"{"weight_map": {"w": "a.fp16.safetensors"}}"#)
            .unwrap();
        assert_eq!(elements::<f64>(read(folder.path(), &format!("{name}:w"))), [1.0]);
    }
}
