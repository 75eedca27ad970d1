//! Finding the processes that one has started, directly or not.

use std::fs;

use rustix::process::Pid;

pub(super) struct Process {
    pub(super) id: Pid,
    pub(super) group: Pid,
    parent: Pid,
}

impl Process {
    fn read(id: &str) -> Option<Self> {
        let pid = |text: &str| Pid::from_raw(text.parse().ok().filter(|&it| it > 0)?);
        let own = pid(id)?;
        let status = fs::read(format!("/proc/{id}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The fields follow the program's name, which may hold anything.
        let mut fields = status.rsplit_once(") ")?.1.split(' ').skip(1);
        Some(Self { id: own, parent: pid(fields.next()?)?, group: pid(fields.next()?)? })
    }
}

/// Parents come before their children. A system without `/proc` shows none.
pub(super) fn descendants(ancestor: Pid) -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others =
        Vec::from_iter(entries.filter_map(|entry| Process::read(entry.file_name().to_str()?)));
    let mut found = Vec::from_iter(others.extract_if(.., |it| it.parent == ancestor));
    let mut searched = 0;
    while let Some(parent) = found.get(searched).map(|it| it.id) {
        found.extend(others.extract_if(.., |it| it.parent == parent));
        searched += 1;
    }
    found
}
