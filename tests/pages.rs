//! What can be checked of the manual without running its examples.

use std::fs;
use std::path::{Path, PathBuf};

const MOST_WORDS: usize = 35_000;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    inside(root().join("docs")).filter(|it| it.is_dir()).flat_map(inside).collect()
}

/// As GitHub makes one of a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&it| it.is_alphanumeric() || it == '-').collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["README.md", "CHANGELOG.md"].map(|it| root().join(it))) {
        let text = read(&page);
        let prose = String::from_iter(text.split("```").step_by(2));
        for link in prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_place =
                || read(&target).lines().any(|it| it.starts_with('#') && anchor(it) == place);
            if !(target.exists() && (place.is_empty() || has_place())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page_and_they_stay_short() {
    let readme = read("README.md");
    for page in pages() {
        let path = page.strip_prefix(root()).unwrap().display();
        assert!(readme.contains(&format!("({path})")), "{path}");
    }
    let words: usize = pages().iter().map(|page| read(page).split_whitespace().count()).sum();
    assert!(words <= MOST_WORDS, "{words}");
}

#[test]
fn the_protocol_s_page_names_every_request() {
    let page = read("docs/reference/protocol.md").replace('_', "");
    let source = syn::parse_file(&read("bench-runtime/src/protocol/messages.rs")).unwrap();
    let requests = source.items.iter().find_map(|item| match item {
        syn::Item::Enum(it) if it.ident == "Request" => Some(&it.variants),
        _ => None,
    });
    for request in requests.unwrap() {
        let name = request.ident.to_string().to_lowercase();
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}
