//! Files that hold several tensors, and the paths `FILE:NAME` that choose one.

use std::path::Path;

use super::checkpoint::{Checkpoint, ShardIndex};
use super::contents::Wanted;
use super::members::Members;
use super::{convert, tarball};
use crate::base::{Context, Result, bail, ensure};
use crate::tensor::data::Part;

#[derive(Clone, Copy)]
pub(super) enum Container {
    Safetensors,
    Shards,
    Tarball,
}

impl Container {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let endings = [
            (".safetensors", Self::Safetensors),
            (".safetensors.index.json", Self::Shards),
            (".tar.gz", Self::Tarball),
            (".tgz", Self::Tarball),
        ];
        match endings.into_iter().find(|(ending, _)| name.ends_with(ending)) {
            Some((_, container)) => Some(container),
            // The blobs in Hugging Face's cache are named by their hash alone.
            None if path.extension().is_none() && Checkpoint::is_at(path) => {
                Some(Self::Safetensors)
            }
            None => None,
        }
    }

    pub(super) fn read(
        self,
        path: &Path,
        asked: Option<&str>,
        wanted: Wanted,
        notes: &mut Vec<String>,
    ) -> Result<Part> {
        let array = match self {
            Self::Safetensors => Checkpoint::open(path)?.read(asked)?,
            Self::Shards => ShardIndex::read(path, asked)?,
            Self::Tarball => return tarball::read(path, asked, wanted, notes),
        };
        convert::values(array, wanted.dtype).map(Part::Dense)
    }

    fn members(self, path: &Path) -> Result<Members> {
        match self {
            Self::Safetensors => Ok(Checkpoint::open(path)?.members()),
            Self::Shards => Ok(ShardIndex::open(path)?.members()),
            Self::Tarball => tarball::members(path),
        }
    }
}

/// `FILE:NAME`. Either part may be a glob.
pub(crate) struct MemberPath<'a> {
    pub(crate) file: &'a str,
    pub(super) name: &'a str,
    pub(super) container: Container,
}

impl<'a> MemberPath<'a> {
    /// Folders and tensors may have colons in their names, so the one that counts follows a
    /// container's name. A path that exists is never split.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if Path::new(text).exists() {
            return None;
        }
        text.match_indices(':').find_map(|(at, _)| {
            let file = &text[..at];
            Some(Self { file, name: &text[at + 1..], container: Container::of(Path::new(file))? })
        })
    }

    /// The path of each matching tensor in `files`, which are those that `self.file` matches.
    pub(crate) fn expand(&self, files: &[String]) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for file in files {
            let members = self.container.members(Path::new(file)).context(file)?;
            let names = members.matching(self.name)?;
            if names.is_empty() && files.len() == 1 {
                bail!("{file}: {}", members.no_match(self.name));
            }
            paths.extend(names.iter().map(|name| format!("{file}:{name}")));
        }
        ensure!(!paths.is_empty(), "no tensor in `{}` matches `{}`", self.file, self.name);
        Ok(paths)
    }
}
