//! A `.tar.gz` of Matrix Market files, as SuiteSparse serves it. Nothing is unpacked to disk.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::contents::{Contents, MAX_DEFLATE_RATIO, Wanted, io_error, open};
use super::matrix_market;
use super::members::Members;
use crate::base::{Context, Result, bail, ensure, invalid};
use crate::tensor::data::Part;

const DAMAGED: &str = "the archive is truncated or damaged, or is not a .tar.gz";

/// The members are named without their folder.
pub(super) fn members(path: &Path) -> Result<Members> {
    let mut names = Vec::new();
    for_each_matrix(path, &mut |member, _, _| {
        names.push(file_name(member));
        Ok(())
    })?;
    ensure!(
        !names.is_empty(),
        "the archive holds no .mtx file; from SuiteSparse, download the Matrix Market format"
    );
    Ok(Members::new(names))
}

/// Without a name, reads `NAME/NAME.mtx`, whatever the archive itself is called.
pub(super) fn read(
    path: &Path,
    asked: Option<&str>,
    wanted: Wanted,
    notes: &mut Vec<String>,
) -> Result<Part> {
    // Listing the members unpacks the whole archive, so the usual cases are tried first.
    let is_asked = |member: &Path| match asked {
        Some(name) => file_name(member) == name,
        None => member.file_stem() == member.parent().and_then(Path::file_name),
    };
    if let Some(part) = read_where(path, &is_asked, wanted, notes)? {
        return Ok(part);
    }
    let members = members(path)?;
    let name = members.choose(asked)?;
    read_where(path, &|member| file_name(member) == name, wanted, notes)?
        .ok_or_else(|| invalid!("the archive changed while it was read"))
}

fn read_where(
    path: &Path,
    is_asked: &dyn Fn(&Path) -> bool,
    wanted: Wanted,
    notes: &mut Vec<String>,
) -> Result<Option<Part>> {
    let mut found = None;
    for_each_matrix(path, &mut |member, reader, max_bytes| {
        if !is_asked(member) {
            return Ok(());
        }
        if let Some((first, _)) = &found {
            bail!("both {first} and {} could be meant", member.display());
        }
        let part = matrix_market::entries::read(Contents { reader, max_bytes, notes }, wanted);
        found = Some((member.display().to_string(), part));
        Ok(())
    })?;
    // Damage to the archive is reported first, since it would also cause an error in the text.
    found.map(|(member, part)| part.context(member)).transpose()
}

/// Gives `visit` the path, the text and the greatest possible size of each `.mtx` file.
fn for_each_matrix(
    path: &Path,
    visit: &mut dyn FnMut(&Path, &mut dyn BufRead, u64) -> Result<()>,
) -> Result<()> {
    let file = open(path)?;
    let most_unpacked = file.metadata().map_err(io_error)?.len().saturating_mul(MAX_DEFLATE_RATIO);
    let mut archive = tar::Archive::new(MultiGzDecoder::new(file));
    for entry in archive.entries().context(DAMAGED)? {
        let entry = entry.context(DAMAGED)?;
        let member = entry.path().context(DAMAGED)?.into_owned();
        let is_matrix = member.extension().is_some_and(|it| it.eq_ignore_ascii_case("mtx"));
        if is_matrix && entry.header().entry_type().is_file() {
            let max_bytes = entry.size().min(most_unpacked);
            visit(&member, &mut BufReader::new(entry), max_bytes)?;
        }
    }
    // gzip's checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).context(DAMAGED)
}

fn file_name(member: &Path) -> String {
    member.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
