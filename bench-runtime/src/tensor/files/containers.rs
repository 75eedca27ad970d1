//! Files that hold several tensors, and the paths `FILE:NAME` that choose one.

use std::path::Path;

use super::archive::Archive;
use super::checkpoint::{Checkpoint, ShardIndex};
use super::contents::{Wanted, open};
use super::gguf::{Gguf, StoredBlocks};
use super::members::Members;
use super::{convert, npz, tarball};
use crate::base::{Context, Result, bail, ensure, invalid};
use crate::tensor::data::Part;

#[derive(Clone, Copy)]
pub(super) enum Container {
    Safetensors,
    Shards,
    Tarball,
    Gguf,
    Npz,
}

impl Container {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let endings = [
            (".safetensors", Self::Safetensors),
            // An index may have its variant anywhere in its name.
            (".json", Self::Shards),
            (".gguf", Self::Gguf),
            (".npz", Self::Npz),
            (".tar.gz", Self::Tarball),
            (".tgz", Self::Tarball),
        ];
        match endings.into_iter().find(|(ending, _)| name.ends_with(ending)) {
            Some((_, container)) => Some(container),
            // The blobs in Hugging Face's cache are named by their hash alone.
            None if Checkpoint::is_at(path) => Some(Self::Safetensors),
            None if Gguf::is_at(path) => Some(Self::Gguf),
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
            Self::Gguf => Gguf::open(path)?.read(asked)?,
            Self::Npz => return npz::read(open(path)?, asked, wanted),
            Self::Tarball => return tarball::read(path, asked, wanted, notes),
        };
        convert::values(array, wanted.dtype).map(Part::Dense)
    }

    fn members(self, path: &Path) -> Result<Members> {
        match self {
            Self::Safetensors => Ok(Checkpoint::open(path)?.members()),
            Self::Shards => Ok(ShardIndex::open(path)?.members()),
            Self::Gguf => Ok(Gguf::open(path)?.members()),
            Self::Npz => Ok(Archive::open(open(path)?)?.members()),
            Self::Tarball => tarball::members(path),
        }
    }
}

/// `FILE:NAME`. Either part may be a glob.
pub(crate) struct MemberPath<'a> {
    pub(crate) file: &'a str,
    pub(super) name: &'a str,
    /// An error if the file is of another kind.
    pub(super) container: Result<Container>,
}

impl<'a> MemberPath<'a> {
    /// Folders and tensors may have colons in their names, so the one that counts follows a
    /// container's name, or else any file's. A path that exists is never split.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if Path::new(text).exists() {
            return None;
        }
        let split = |(at, _): (usize, &str)| {
            let (file, name) = (&text[..at], &text[at + 1..]);
            let container = Container::of(Path::new(file)).ok_or_else(|| {
                invalid!("{file} is no .safetensors, .json, .gguf, .npz or .tar.gz, so it has no `{name}` to choose")
            });
            Self { file, name, container }
        };
        let all = || text.match_indices(':').map(split);
        all()
            .find(|it| it.container.is_ok())
            .or_else(|| all().find(|it| Path::new(it.file).is_file()))
    }

    /// The path of each matching tensor in `files`, which are those that `self.file` matches.
    pub(crate) fn expand(&self, files: &[String]) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for file in files {
            let members =
                self.container.clone().and_then(|it| it.members(Path::new(file))).context(file)?;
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

/// The blocks of the tensor at this path, if it is a quantized one of a GGUF file.
pub(crate) fn stored_blocks(path: &Path) -> Result<Option<StoredBlocks>> {
    let member = path.to_str().and_then(MemberPath::parse);
    let (file, asked) = member.map_or((path, None), |it| (Path::new(it.file), Some(it.name)));
    let Some(Container::Gguf) = Container::of(file) else { return Ok(None) };
    Gguf::open(file).and_then(|gguf| gguf.blocks(asked)).context(path.display())
}
