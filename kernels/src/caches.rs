//! The caches of this machine, from which the kernels take their thresholds.

use std::sync::LazyLock;

/// The bytes of data that each level holds, and how the levels behave.
#[derive(Debug)]
pub struct Caches {
    /// One core's L1.
    pub first: usize,
    /// One core's L2.
    pub second: usize,
    /// The L3 that a core can use, or the L2 if there is none.
    pub last: usize,
    /// Whether reading the last level is far slower than reading the second, as on Xeons.
    pub(crate) is_last_slow: bool,
    /// Whether stores that bypass the caches write memory faster than ordinary ones.
    pub(crate) streaming_pays: bool,
}

impl Caches {
    /// With these, small tests reach the code for large data.
    #[cfg(test)]
    pub(crate) const TINY: Self = Self {
        first: 1 << 10,
        second: 4 << 10,
        last: 32 << 10,
        is_last_slow: false,
        streaming_pays: true,
    };

    #[cfg(test)]
    pub(crate) const TINY_XEON: Self =
        Self { is_last_slow: true, streaming_pays: false, ..Self::TINY };

    /// The sizes that Linux reports. Elsewhere they are 64 KiB, 2 MiB and 64 MiB.
    #[inline]
    pub fn detected() -> &'static Self {
        static CACHES: LazyLock<Caches> = LazyLock::new(|| {
            let [first, second, last] = sizes();
            let core = core();
            Caches {
                first,
                second,
                last,
                is_last_slow: matches!(core, Core::SkylakeXeon | Core::LaterXeon),
                streaming_pays: cfg!(target_arch = "x86_64") && !matches!(core, Core::SkylakeXeon),
            }
        });
        &CACHES
    }

    /// Whether random rows of so many bytes miss the second level often enough to ask for them ahead.
    #[inline]
    pub(crate) fn favours_prefetching(&self, bytes: usize) -> bool {
        bytes > self.second * 3 / 4
    }

    /// Whether a call that touches this many bytes should write its output past the caches.
    ///
    /// Data that nearly fills the last level does not stay there anyway. An ordinary store would then
    /// read each line from memory, only to overwrite it.
    #[inline]
    pub(crate) fn favours_streaming(&self, bytes: usize) -> bool {
        self.streaming_pays && bytes >= self.last / 4 * 3
    }
}

fn sizes() -> [usize; 3] {
    let mut sizes = [None; 3];
    for index in 0..8 {
        let read = |name: &str| {
            let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}");
            std::fs::read_to_string(path).unwrap_or_default().trim().to_owned()
        };
        let level = read("level").parse::<usize>();
        let kibibytes = read("size").replace('K', "").parse::<usize>();
        if let (Ok(level @ 1..=3), Ok(kibibytes @ 1..)) = (level, kibibytes)
            && read("type") != "Instruction"
        {
            sizes[level - 1] = Some(kibibytes << 10);
        }
    }
    let [first, second, third] = sizes;
    [first.unwrap_or(64 << 10), second.unwrap_or(2 << 20), third.or(second).unwrap_or(64 << 20)]
}

#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
enum Core {
    /// Also Cascade Lake.
    SkylakeXeon,
    LaterXeon,
    Other,
}

/// Nearly all of Intel's processors with AVX-512 are Xeons, and only the first ones lack VBMI.
fn core() -> Core {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") && !is_x86_feature_detected!("sse4a") {
        // Only AMD has SSE4a.
        let is_later = is_x86_feature_detected!("avx512vbmi");
        return if is_later { Core::LaterXeon } else { Core::SkylakeXeon };
    }
    Core::Other
}
