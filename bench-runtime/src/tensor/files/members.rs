//! Choosing among the tensors of a file that holds several.

use glob::Pattern;

use crate::base::{Context, Result, bail, ensure, join, sort_by_key};

/// A checkpoint has hundreds of names, which would bury the message.
const MOST_LISTED: usize = 12;
const MOST_SUGGESTED: usize = 3;

/// The names of a file's tensors, with `h.2` before `h.10`.
pub(super) struct Members(Vec<String>);

impl Members {
    pub(super) fn new(mut names: Vec<String>) -> Self {
        names.sort_unstable();
        names.dedup();
        sort_by_key(&mut names, |name| {
            Vec::from_iter(name.split('.').map(|it| it.parse::<u64>().map_err(|_| it.to_owned())))
        });
        Self(names)
    }

    /// The name that equals `asked`, or else all that it matches as a glob.
    pub(super) fn matching(&self, asked: &str) -> Result<Vec<&str>> {
        if let Some(name) = self.0.iter().find(|name| *name == asked) {
            return Ok(vec![name]);
        }
        let pattern = Pattern::new(asked).context(format_args!("`{asked}` is not a valid glob"))?;
        Ok(self.names().filter(|name| pattern.matches(name)).collect())
    }

    /// The one tensor that `asked` names. A file with a single tensor needs no name.
    pub(super) fn choose(&self, asked: Option<&str>) -> Result<&str> {
        ensure!(!self.0.is_empty(), "the file holds no tensor");
        let found = self.matching(asked.unwrap_or("*"))?;
        match (&found[..], asked) {
            ([only], _) => Ok(only),
            ([], Some(asked)) => bail!("{}", self.no_match(asked)),
            (_, Some(asked)) => {
                bail!("`{asked}` must match one tensor, but matches {}", listed(&found))
            }
            (_, None) => bail!("add `:NAME` to the path to choose among {}", listed(&found)),
        }
    }

    /// Says that nothing matches `asked`, and what comes nearest.
    pub(super) fn no_match(&self, asked: &str) -> String {
        if self.0.is_empty() {
            return "the file holds no tensor".to_owned();
        }
        let mut names = Vec::from_iter(self.names());
        // A forgotten prefix such as `transformer.` is the usual mistake, and takes many edits.
        sort_by_key(&mut names, |name| (!name.contains(asked), strsim::osa_distance(name, asked)));
        let nearest = join(names.iter().take(MOST_SUGGESTED), ", ");
        format!("no tensor matches `{asked}`; the nearest names are: {nearest}")
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

fn listed(names: &[&str]) -> String {
    let more = if names.len() > MOST_LISTED { ", ..." } else { "" };
    format!("{}: {}{more}", names.len(), join(names.iter().take(MOST_LISTED), ", "))
}
