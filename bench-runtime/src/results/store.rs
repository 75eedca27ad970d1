//! What a bench target keeps between runs: its last results, its baselines, and which outputs it wrote.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::disk;
use super::json::{Results, check_replaceable};
use super::merge::in_groups;
use super::record::Record;
use super::saved::Saved;
use crate::base::{Context, Result, bail, ensure, sorted};

pub(crate) struct Store {
    root: PathBuf,
    target: String,
}

impl Store {
    /// `root` is `opbench` in cargo's target folder, and `target` is `package/bench`.
    pub(crate) fn new(root: &Path, target: &str) -> Self {
        Self { root: root.to_owned(), target: target.to_owned() }
    }

    pub(crate) fn last_run_path(&self) -> PathBuf {
        self.root.join(&self.target).join("last.json")
    }

    pub(crate) fn load_baseline(&self, name: &str) -> Result<Results> {
        let path = self.baseline_path(name)?;
        if !path.exists() {
            let others = match self.baseline_names().as_slice() {
                [] => format!("save one with `--save-baseline {name}`"),
                names => format!("it has {}", names.join(", ")),
            };
            bail!("{} has no baseline `{name}`; {others}", self.target);
        }
        Results::read(&path).map(as_saved)
    }

    /// Fails if [`Self::save_baseline`] would.
    pub(crate) fn check_baseline_name_and_file(&self, name: &str) -> Result<()> {
        let path = self.baseline_path(name)?;
        stored(&path)?;
        check_replaceable(&path)
    }

    /// Adds the run to the baseline. Returns a message for the user if it did something else.
    pub(crate) fn save_baseline(&self, name: &str, results: &Results) -> Result<Option<String>> {
        let path = self.baseline_path(name)?;
        let _lock = disk::lock(&self.baselines())?;
        let mut new =
            Results { shard: None, incomplete: vec![], compared_with: None, ..results.clone() };
        new.cases.iter_mut().for_each(|case| (case.change, case.output_change) = (None, None));
        (new.workload, new.totals) = Default::default();
        if new.cases.iter().all(|case| case.time_ns.is_none()) && path.exists() {
            return Ok(Some(format!("nothing was timed, so baseline `{name}` is unchanged")));
        }
        let old = stored(&path)?.map(as_saved).unwrap_or_default();
        new.cases = updated(old.cases, as_saved(new.clone()).cases);
        new.write(&path).map(|()| None)
    }

    /// Where this target may write the output that the user called `path`: there, unless another
    /// target's file is in the way.
    pub(crate) fn claim_output(&self, path: &Path, has_cases: bool) -> Result<PathBuf> {
        if disk::is_stream(path) {
            return Ok(path.to_owned());
        }
        // A target folder that is read-only or full must not stop outputs that go elsewhere.
        let _lock = disk::lock(&self.root).ok();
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
            owners.remove(&key);
            if has_cases {
                owners.insert(key, self.target.clone().into());
            }
            let text = format!("{:#}", serde_json::Value::Object(owners.clone()));
            let is_another_targets = || {
                Results::read(&choice)
                    .is_ok_and(|it| it.target != self.target && !it.cases.is_empty())
            };
            // Without the ledger, only a results file tells whose it is.
            if disk::write_atomic(&ledger, text).is_ok() || !is_another_targets() {
                return Ok(choice);
            }
        }
        bail!("{} and its other names belong to other bench targets", path.display())
    }

    fn baselines(&self) -> PathBuf {
        self.root.join(&self.target).join("baselines")
    }

    pub(crate) fn baseline_path(&self, name: &str) -> Result<PathBuf> {
        ensure!(
            (1..=200).contains(&name.len())
                && !name.starts_with('.')
                && name.chars().all(|c| c.is_alphanumeric() || "-_.+@".contains(c)),
            "{name:?} cannot name a baseline: use up to 200 letters, digits and `-_.+@`, with no dot first"
        );
        Ok(self.baselines().join(format!("{name}.json")))
    }

    fn baseline_names(&self) -> Vec<String> {
        let files = fs::read_dir(self.baselines()).into_iter().flatten().flatten();
        let names = files.filter_map(|file| file.file_name().into_string().ok());
        sorted(names.filter_map(|name| Some(name.strip_suffix(".json")?.to_owned())))
    }
}

fn stored(path: &Path) -> Result<Option<Results>> {
    let read = || Results::read(path).context("the baseline will not be overwritten");
    path.exists().then(read).transpose()
}

/// Gives each case what its run's header says.
fn as_saved(mut results: Results) -> Results {
    for case in &mut results.cases {
        case.saved
            .get_or_insert_with(|| Saved { seed: results.seed, machine: results.machine.clone() });
    }
    results
}

/// Adds the new cases to the old. A new one replaces an old one that was run alike, unless only that has a time.
fn updated(mut cases: Vec<Record>, new: Vec<Record>) -> Vec<Record> {
    let slot = |case: &Record| {
        format!("{} {} {:?}", case.id, case.cache, case.saved.as_ref().map(Saved::choices))
    };
    let places: HashMap<_, _> = cases.iter().map(slot).zip(0..).collect();
    for case in new {
        match places.get(&slot(&case)) {
            Some(&i) if case.time_ns.is_some() || cases[i].time_ns.is_none() => cases[i] = case,
            Some(_) => {}
            None => cases.push(case),
        }
    }
    in_groups(cases)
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
mod tests {
    use super::super::examples::{ids, run, time};
    use super::*;

    fn store() -> (tempfile::TempDir, Store) {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path(), "pkg/ops");
        (dir, store)
    }

    #[test]
    fn a_baseline_keeps_what_a_later_run_did_not_time() {
        let (_dir, store) = store();
        store.save_baseline("main", &run(&["c/a/n=1", "c/a/n=2", "c/a/n=3"])).unwrap();
        let mut later = run(&["c/a/n=2", "c/a/n=3", "c/b/n=1"]);
        (later.cases[0].time_ns, later.cases[1].time_ns) = (None, time(5.0));
        assert_eq!(store.save_baseline("main", &later).unwrap(), None);
        let saved = store.load_baseline("main").unwrap();
        assert_eq!(ids(&saved), ["c/a/n=1", "c/b/n=1", "c/a/n=2", "c/a/n=3"]);
        assert_eq!([saved.cases[2].time_ns, saved.cases[3].time_ns], [time(100.0), time(5.0)]);

        let message = store.save_baseline("main", &Results { seed: 1, ..run(&[]) }).unwrap();
        assert!(message.unwrap().contains("unchanged"));
        store.save_baseline("main", &Results { seed: 1, ..run(&["c/a/n=1"]) }).unwrap();
        assert_eq!(store.load_baseline("main").unwrap().cases.len(), 5);
        assert!(store.load_baseline("mian").unwrap_err().to_string().ends_with("it has main"));
    }

    #[test]
    fn runs_at_once_lose_no_case() {
        let (_dir, store) = store();
        let save = |n| store.save_baseline("b", &run(&[&format!("c/a/n={n}")])).unwrap();
        std::thread::scope(|scope| (0..8).for_each(|n| drop(scope.spawn(move || save(n)))));
        assert_eq!(store.load_baseline("b").unwrap().cases.len(), 8);
    }

    #[test]
    fn bad_names_and_damaged_baselines_are_refused() {
        let (_dir, store) = store();
        for name in ["", "..", "../up", "a/b", "a\\b", "C:x", "a\0"] {
            assert!(store.check_baseline_name_and_file(name).is_err(), "{name}");
            assert!(store.save_baseline(name, &run(&[])).is_err(), "{name}");
        }
        store.check_baseline_name_and_file("v1.2").unwrap();
        let path = store.baseline_path("v1.2").unwrap();
        for text in ["junk", r#"{"format":1,"seed"#, r#"{"format":9}"#] {
            disk::write_atomic(&path, text).unwrap();
            assert!(store.check_baseline_name_and_file("v1.2").is_err());
            assert!(store.save_baseline("v1.2", &run(&["c/a/"])).is_err());
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }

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
}
