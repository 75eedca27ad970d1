//! Making the paths in cargo's files mean the same for the copy as for the user's tree.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::mirror::{Mirror, normalized};
use crate::base::{Context, Result};

pub(super) struct Package {
    pub(super) name: String,
    /// Its path in the working tree.
    pub(super) build_script: PathBuf,
}

/// A file that cargo cannot read either is left for cargo to complain of.
fn read(path: &Path) -> Option<Table> {
    fs::read_to_string(path).ok()?.parse().ok()
}

/// The package that the copy of this manifest describes.
pub(super) fn package_of(manifest: &Path, mirror: &Mirror) -> Option<Package> {
    let table = read(&mirror.copy_of(manifest))?;
    let field = |name: &str| table.get("package")?.get(name)?.as_str();
    let build_script = manifest.with_file_name(field("build").unwrap_or("build.rs"));
    Some(Package { name: field("name")?.to_owned(), build_script })
}

/// In the copy of a manifest, points each path out of the project at the original, and each into it at the copy.
pub(super) fn repoint(manifest: &Path, mirror: &Mirror) -> Result<()> {
    let copy = mirror.copy_of(manifest);
    let Some(original) = read(&copy) else { return Ok(()) };
    let mut table = original.clone();
    visit_paths(&mut table, &|text| {
        let path = normalized(&manifest.with_file_name(&*text));
        if !path.starts_with(&mirror.project) {
            *text = path.display().to_string();
        } else if Path::new(text).is_absolute() {
            *text = mirror.copy_of(&path).display().to_string();
        }
    });
    if table == original {
        Ok(())
    } else {
        fs::write(&copy, table.to_string()).context(copy.display())
    }
}

fn visit_paths(table: &mut Table, visit: &dyn Fn(&mut String)) {
    for (key, value) in table.iter_mut().filter(|(key, _)| *key != "metadata") {
        match value {
            Value::String(text) if key == "path" => visit(text),
            Value::Table(inner) => visit_paths(inner, visit),
            Value::Array(items) => items
                .iter_mut()
                .filter_map(Value::as_table_mut)
                .for_each(|it| visit_paths(it, visit)),
            _ => {}
        }
    }
}

/// The variables that cargo's configuration points into the project, each with the copy's path. The
/// configuration is found from `folder`, and the nearest file comes last.
pub(super) fn relative_variables(folder: &Path, mirror: &Mirror) -> Vec<(String, PathBuf)> {
    let mut variables = Vec::new();
    for folder in Vec::from_iter(folder.ancestors()).into_iter().rev() {
        let config =
            ["config", "config.toml"].iter().find_map(|it| read(&folder.join(".cargo").join(it)));
        let Some(Value::Table(all)) = config.and_then(|mut it| it.remove("env")) else { continue };
        for (name, entry) in all {
            let is_relative = entry.get("relative").and_then(Value::as_bool) == Some(true);
            let path =
                entry.get("value").and_then(Value::as_str).map(|it| normalized(&folder.join(it)));
            let inside = path.filter(|it| is_relative && it.starts_with(&mirror.project));
            variables.extend(inside.map(|it| (name, mirror.copy_of(&it))));
        }
    }
    variables
}

/// The flag that makes cargo take a variable's new value, even where the configuration forces its own.
pub(super) fn config_flag(name: &str, path: &Path) -> String {
    let [name, path] = [name.to_owned(), path.display().to_string()].map(Value::String);
    format!("--config=env.{name}.value={path}")
}
