//! How much memory this process may use.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The machine's memory in bytes, or the limit of this process's cgroup if that is less.
pub(super) fn usable_memory() -> u64 {
    static BYTES: OnceLock<u64> = OnceLock::new();
    *BYTES.get_or_init(|| {
        // SAFETY: `sysconf` has no preconditions.
        let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64;
        let physical = pages.saturating_mul(rustix::param::page_size() as u64);
        physical.min(cgroup_limit(Path::new("/")).unwrap_or(u64::MAX))
    })
}

/// The least limit of this process's cgroup and of those above it. `root` holds `proc` and the mounts.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let memberships = read(&root.join("proc/self/cgroup"));
    let mounts = read(&root.join("proc/self/mountinfo"));
    mounts.lines().filter_map(|line| Mount::parse(line)?.limit(root, &memberships)).min()
}

#[derive(Clone, Copy)]
enum Version {
    One,
    Two,
}

/// A mounted hierarchy of cgroups that can limit memory.
struct Mount {
    version: Version,
    /// The cgroup that the mount's folder shows. In a container it may not be the topmost.
    top: PathBuf,
    folder: PathBuf,
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let (place, system) = line.split_once(" - ")?;
        let version = match Vec::from_iter(system.split(' '))[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _, options] if lists_memory(options) => Version::One,
            _ => return None,
        };
        let unescaped = |path: &str| path.replace(r"\040", " ").replace(r"\134", r"\").into();
        let mut paths = place.split(' ').skip(3).map(unescaped);
        Some(Self { version, top: paths.next()?, folder: paths.next()? })
    }

    fn limit(&self, root: &Path, memberships: &str) -> Option<u64> {
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_this_hierarchy = match self.version {
                Version::One => lists_memory(controllers),
                Version::Two => controllers.is_empty(),
            };
            is_this_hierarchy.then_some(Path::new(path))
        })?;
        // A container may hide the path to its cgroup, and mount that cgroup as the top.
        let below_top = own.strip_prefix(&self.top).unwrap_or(Path::new(""));
        let folder = root.join(self.folder.strip_prefix("/").ok()?);
        below_top.ancestors().filter_map(|cgroup| self.limit_in(&folder.join(cgroup))).min()
    }

    fn limit_in(&self, cgroup: &Path) -> Option<u64> {
        let number = |text: &str| text.trim().parse::<u64>().ok();
        match self.version {
            Version::Two => number(&read(&cgroup.join("memory.max"))),
            Version::One => {
                let own = number(&read(&cgroup.join("memory.limit_in_bytes")));
                // This includes the cgroups above the mount, whose files cannot be seen.
                let inherited = read(&cgroup.join("memory.stat"))
                    .lines()
                    .find_map(|line| number(line.strip_prefix("hierarchical_memory_limit ")?));
                own.into_iter().chain(inherited).min()
            }
        }
    }
}

fn lists_memory(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}

/// A missing file sets no limit, so it reads as empty.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &str = "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    const V1: &str = "31 24 0:27 / /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                      32 24 0:28 / /v1/memory rw - cgroup cgroup rw,memory\n";
    const UNLIMITED_IN_V1: &str = "9223372036854771712\n";

    fn limit(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let own = [("proc/self/cgroup", memberships), ("proc/self/mountinfo", mounts)];
        for (name, text) in own.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cgroup_limit(root.path())
    }

    #[test]
    fn the_least_limit_on_the_way_up_counts() {
        let files = [
            ("cg/slurm/memory.max", "9000\n"),
            ("cg/slurm/job:7/memory.max", "4000\n"),
            ("cg/slurm/job:7/step/memory.max", "max\n"),
            ("cg/slurm/job:8/memory.max", "1000\n"),
            ("cg/user/memory.max", "max\n"),
        ];
        assert_eq!(limit("0::/slurm/job:7/step\n", V2, &files), Some(4000));
        assert_eq!(limit("0::/slurm/job:8\n", V2, &files), Some(1000));
        assert_eq!(limit("0::/user\n", V2, &files), None);
    }

    #[test]
    fn version_1_is_read_through_its_memory_controller() {
        let files = [
            ("v1/memory/memory.limit_in_bytes", UNLIMITED_IN_V1),
            ("v1/memory/job/memory.limit_in_bytes", "4000\n"),
            ("v1/memory/job/step/memory.limit_in_bytes", UNLIMITED_IN_V1),
            ("v1/memory/other/memory.limit_in_bytes", "1000\n"),
        ];
        let memberships = "5:cpu,cpuacct:/other\n4:memory:/job/step\n0::/other\n";
        assert_eq!(limit(memberships, &format!("{V2}{V1}"), &files), Some(4000));
    }

    #[test]
    fn a_container_sees_only_a_part_of_the_hierarchy() {
        assert_eq!(limit("0::/\n", V2, &[("cg/memory.max", "4000\n")]), Some(4000));
        let mount = r"32 24 0:28 /pod/a\134x2db /my\040cg ro - cgroup cgroup rw,memory";
        let files = [
            ("my cg/memory.limit_in_bytes", UNLIMITED_IN_V1),
            ("my cg/memory.stat", "rss 5\nhierarchical_memory_limit 4000\n"),
            ("my cg/inner/memory.limit_in_bytes", "3000\n"),
        ];
        assert_eq!(limit(r"4:memory:/pod/a\x2db/inner", mount, &files), Some(3000));
        assert_eq!(limit(r"4:memory:/pod/a\x2db", mount, &files), Some(4000));
        assert_eq!(limit("4:memory:/", mount, &files), Some(4000));
    }

    #[test]
    fn a_system_without_cgroups_has_no_limit() {
        assert_eq!(limit("", "", &[]), None);
    }
}
