//! Reading the value of a flag.

use std::ffi::OsStr;
use std::path::PathBuf;

use opbench_runtime::measure::Tier;
use opbench_runtime::plan::{Cache, DeviceChoice};

use crate::base::{Result, bail, ensure, invalid, sorted, warn};

/// `None` for a switch, and for an optional value that is left out.
#[derive(Clone, Copy)]
pub(super) struct FlagValue<'a>(pub(super) Option<&'a OsStr>);

impl FlagValue<'_> {
    pub(super) fn if_given<T>(self, read: fn(Self) -> Result<T>) -> Result<Option<T>> {
        self.0.map(|_| read(self)).transpose()
    }

    pub(super) fn text(self) -> Result<String> {
        self.0.and_then(OsStr::to_str).map(str::to_owned).ok_or_else(|| invalid!("expected UTF-8"))
    }

    pub(super) fn list(self) -> Result<Vec<String>> {
        Ok(self.text()?.split(',').map(str::to_owned).collect())
    }

    pub(super) fn path(self) -> Result<PathBuf> {
        self.0
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
            .ok_or_else(|| invalid!("expected a path"))
    }

    pub(super) fn number(self, least: u64, most: u64) -> Result<u64> {
        let number = self.text()?.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| invalid!("expected a whole number from {least} to {most}"))
    }

    /// Each once, in rising order.
    pub(super) fn counts(self, most: u64) -> Result<Vec<usize>> {
        let count = |it: &String| Ok(FlagValue(Some(it.trim().as_ref())).number(1, most)? as usize);
        Ok(sorted(self.list()?.iter().map(count).collect::<Result<Vec<_>>>()?.into_iter()))
    }

    /// Each once, in falling order.
    pub(super) fn tiers(self) -> Result<Vec<Tier>> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "a processor's features can be masked only on x86-64 Linux"
        );
        let (least, mut tiers) = (Tier::of_this_build(), Vec::new());
        for name in self.list()?.iter().map(|it| it.trim()) {
            if name == "all" {
                tiers.extend(
                    Tier::ALL
                        .map(|it| it.0)
                        .into_iter()
                        .filter(|it| it.is_on_this_machine() && *it >= least),
                );
                if least > Tier::Sse2 {
                    warn(format_args!(
                        "this program is compiled for `{least}`, so no lower tier can be run; build it without `target-cpu` and `target-feature`"
                    ));
                }
                continue;
            }
            let tier = Tier::named(name.as_bytes());
            let tier = tier.ok_or_else(|| {
                invalid!("expected all, or some of {}", Tier::ALL.map(|it| it.1).join(", "))
            })?;
            ensure!(tier.is_on_this_machine(), "this machine lacks {tier}");
            ensure!(
                tier >= least,
                "this program is compiled for `{least}`, and what was chosen at compile time cannot be masked"
            );
            tiers.push(tier);
        }
        Ok(sorted(tiers.into_iter()).into_iter().rev().collect())
    }

    pub(super) fn count_or_all(self) -> Result<usize> {
        const ALL: usize = u32::MAX as usize;
        let count = if self.text()? == "all" { Some(ALL) } else { self.text()?.parse().ok() };
        count
            .filter(|&it| it > 0)
            .ok_or_else(|| invalid!("expected a whole number above 0, or all"))
    }

    pub(super) fn seconds(self) -> Result<f64> {
        let seconds = self.text()?.parse().unwrap_or(f64::NAN);
        ensure!(seconds > 0.0 && seconds < 1e9, "expected a number of seconds above 0");
        Ok(seconds)
    }

    /// Reads a percentage.
    pub(super) fn fraction(self) -> Result<f64> {
        let percent = self.text()?.trim_end_matches('%').parse().unwrap_or(f64::NAN);
        ensure!((0.0..1e9).contains(&percent), "expected a percentage of 0 or more");
        Ok(percent / 100.0)
    }

    pub(super) fn size(self) -> Result<u64> {
        parse_size::parse_size(self.text()?)
            .map_err(|_| invalid!("expected a size such as 512MB or 4GiB"))
    }

    pub(super) fn cache(self) -> Result<Cache> {
        match &self.text()?[..] {
            "hot" => Ok(Cache::Hot),
            "cold" => Ok(Cache::Cold),
            _ => bail!("expected hot or cold"),
        }
    }

    pub(super) fn device(self) -> Result<DeviceChoice> {
        let text = self.text()?.to_ascii_lowercase();
        match (&text[..], text.strip_prefix("cuda:").map(str::parse)) {
            ("cpu", _) => Ok(DeviceChoice::Cpu),
            ("cuda", _) => Ok(DeviceChoice::Cuda(0)),
            (_, Some(Ok(card))) => Ok(DeviceChoice::Cuda(card)),
            _ => bail!("expected cpu, cuda or cuda:N"),
        }
    }

    pub(super) fn shard(self) -> Result<[u64; 2]> {
        match self.text()?.split_once('/').map(|(part, count)| (part.parse(), count.parse())) {
            Some((Ok(part), Ok(count))) if (1..=count).contains(&part) => Ok([part, count]),
            _ => bail!("expected K/N, with K from 1 to N"),
        }
    }
}
