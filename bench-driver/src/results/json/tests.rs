use super::super::examples::{FORMAT_1, fixture};
use super::*;

#[test]
fn format_1_opens_whole() {
    /// Later formats may add fields.
    fn assert_holds(new: &serde_json::Value, old: &serde_json::Value) {
        use serde_json::Value::{Array, Object};
        match old {
            Object(old) => old.iter().for_each(|(key, old)| assert_holds(&new[key], old)),
            Array(old) => (0..old.len()).for_each(|at| assert_holds(&new[at], &old[at])),
            _ => assert_eq!(new, old),
        }
    }
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("out.json");
    fs::write(&path, FORMAT_1).unwrap();
    let read = serde_json::to_value(Results::read(&path).unwrap()).unwrap();
    assert_holds(&read, &serde_json::from_str(FORMAT_1).unwrap());
}

#[test]
fn a_file_cut_anywhere_is_refused_and_kept() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("out.json");
    fixture().write(&path).unwrap();
    assert_eq!(Results::read(&path).unwrap(), fixture());
    check_replaceable(&path).unwrap();
    let whole = fs::read(&path).unwrap();
    for end in (10..whole.len() - 1).step_by(23) {
        fs::write(&path, &whole[..end]).unwrap();
        for error in [Results::read(&path).err(), check_replaceable(&path).err()] {
            assert!(error.unwrap().to_string().contains("out.json is truncated"), "{end}");
        }
    }
}

#[test]
fn only_unrelated_files_may_be_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("out.json");
    for (text, cause, replaceable) in [
        ("", "it is empty", true),
        ("[1, []]", "no JSON object", true),
        (r#"{"format": "csv"}"#, "not an opbench results file", true),
        (r#"{"format": 1}"#, "no `cases`", true),
        (r#"{"format": 2, "runs": []}"#, "newer format 2", false),
        (r#"{"format": 1, "cases": [7]}"#, "is damaged", false),
    ] {
        fs::write(&path, text).unwrap();
        let error = Results::read(&path).unwrap_err().to_string();
        assert!(error.contains("out.json") && error.contains(cause), "{error}");
        assert_eq!(check_replaceable(&path).is_ok(), replaceable, "{text}");
    }
}

#[test]
fn checking_a_path_leaves_nothing_behind() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    check_replaceable(&dir.path().join("new/folder/out.json")).unwrap();
    for bad in [".", "new/", "file/out.json"] {
        let error = check_replaceable(&dir.path().join(bad)).unwrap_err();
        assert!(error.to_string().starts_with("cannot write"), "{error}");
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}
