//! What a bench target keeps between runs: its last results and builds, and which outputs it wrote.

use std::fs;
use std::path::{Path, PathBuf};

use super::baselines::Baselines;
use super::history::History;
use super::json::Results;
use crate::base::{Context, Lock, Result, bail, disk};
use crate::program::Target;

pub(crate) struct Store {
    root: PathBuf,
    target: String,
}

impl Store {
    pub(crate) fn of(target: &Target) -> Self {
        Self::new(&target.folder(), &target.label())
    }

    /// `root` is `opbench` in cargo's target folder, and `target` is `package/bench`.
    fn new(root: &Path, target: &str) -> Self {
        Self { root: root.to_owned(), target: target.to_owned() }
    }

    pub(crate) fn last_run_path(&self) -> PathBuf {
        self.root.join(&self.target).join("last.json")
    }

    pub(crate) fn baselines(&self) -> Baselines {
        Baselines::new(self.root.join(&self.target).join("baselines"), &self.target)
    }

    pub(crate) fn history(&self) -> History {
        History::new(self.root.join(&self.target).join("builds"))
    }

    /// Where this target may write the output that the user called `path`: there, unless another
    /// target's file is in the way.
    pub(crate) fn claim_output(&self, path: &Path, has_cases: bool) -> Result<PathBuf> {
        if disk::is_stream(path) {
            return Ok(path.to_owned());
        }
        // A target folder that is read-only or full must not stop outputs that go elsewhere.
        let _lock = Lock::take(&self.root).ok();
        let ledger = self.root.join("outputs.json");
        // If the ledger is missing or unreadable, no file has an owner.
        let mut owners: serde_json::Map<_, _> =
            serde_json::from_slice(&fs::read(&ledger).unwrap_or_default()).unwrap_or_default();

        let bench = self.target.rsplit('/').next().unwrap_or_default();
        let in_full = self.target.replace('/', ".");
        for choice in [path.to_owned(), with_infix(path, bench), with_infix(path, &in_full)] {
            let key = disk::resolve(&choice).context(disk::cannot_write(&choice))?;
            let key = key.to_string_lossy().into_owned();
            if choice.exists() && owners.get(&key).is_some_and(|owner| *owner != self.target) {
                continue;
            }
            let is_known_as_ours = owners.remove(&key).is_some();
            if has_cases {
                owners.insert(key, self.target.clone().into());
            }
            let text = format!("{:#}", serde_json::Value::Object(owners.clone()));
            let Err(error) = disk::write_atomic(&ledger, text) else { return Ok(choice) };
            if is_known_as_ours || !choice.exists() {
                return Ok(choice);
            }
            // Without the ledger, only a results file tells whose it is.
            let Ok(results) = Results::read(&choice) else {
                let name = choice.display();
                bail!(
                    "{name} may be another bench target's, so remove it first or choose another name: {error}"
                )
            };
            if results.target == self.target || results.cases.is_empty() {
                return Ok(choice);
            }
        }
        bail!("{} and its other names belong to other bench targets", path.display())
    }
}

/// `name.ext` as `name.infix.ext`.
fn with_infix(path: &Path, infix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    for part in [Some(infix.as_ref()), path.extension()].into_iter().flatten() {
        name.push(".");
        name.push(part);
    }
    path.with_file_name(name)
}

#[cfg(test)]
#[test]
fn targets_do_not_overwrite_each_other() {
    let dir = tempfile::tempdir().unwrap();
    let write = |target, has_cases| {
        let store = Store::new(&dir.path().join("opbench"), target);
        let path = store.claim_output(&dir.path().join("out.json"), has_cases).unwrap();
        fs::write(&path, target).unwrap();
        path.file_name().unwrap().to_owned()
    };
    assert_eq!(write("p/empty", false), "out.json");
    for _ in 0..2 {
        assert_eq!(write("p/a", true), "out.json");
        assert_eq!(write("p/b", true), "out.b.json");
        assert_eq!(write("q/b", true), "out.q.b.json");
        assert_eq!(write("p/empty", false), "out.empty.json");
    }
    fs::remove_file(dir.path().join("out.json")).unwrap();
    assert_eq!(write("p/empty", false), "out.json");
    assert_eq!(write("p/b", true), "out.json");
}

#[cfg(test)]
#[test]
fn a_report_of_unknown_origin_is_kept_if_the_ledger_cannot_be_written() {
    let dir = tempfile::tempdir().unwrap();
    let [root, report] = ["opbench", "out.html"].map(|name| dir.path().join(name));
    fs::write(&root, "no folder").unwrap();
    assert_eq!(Store::new(&root, "p/a").claim_output(&report, true).unwrap(), report);
    fs::write(&report, "from a").unwrap();
    let error = Store::new(&root, "p/b").claim_output(&report, true).unwrap_err();
    assert!(error.to_string().contains("may be another bench target's"), "{error}");
}
