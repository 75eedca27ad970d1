//! Each mistake in the DSL is one compile error, at the token that is wrong.
//!
//! After a change of wording, ours or the compiler's, `TRYBUILD=overwrite` writes the expected messages anew.

#[test]
fn a_mistake_is_one_error_at_its_token() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}

#[test]
fn no_expected_output_has_a_second_message() {
    let files = std::fs::read_dir("ui").unwrap().map(|file| file.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "stderr")) {
        let text = std::fs::read_to_string(&file).unwrap();
        let is_message = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        assert_eq!(text.lines().filter(is_message).count(), 1, "{}", file.display());
    }
}
