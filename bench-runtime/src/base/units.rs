//! Numbers as people read them.

/// A time with two decimals, in the unit that fits it.
pub fn duration(ns: f64) -> String {
    let (value, unit) = scaled(ns, 1000.0, &["ns", "µs", "ms", "s"]);
    format!("{value:.2} {unit}")
}

/// A size in the binary unit that fits it.
pub fn readable_size(bytes: u128) -> String {
    match scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]) {
        (_, "B") => format!("{bytes} B"),
        (value, unit) if value >= 1e4 => format!("{value:.2e} {unit}"),
        (value, unit) => format!("{value:.2} {unit}"),
    }
}

fn scaled(mut value: f64, step: f64, units: &[&'static str]) -> (f64, &'static str) {
    let mut unit = 0;
    // What would round up to a whole step takes the next unit too.
    while value >= step - 0.005 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    (value, units[unit])
}

/// The decimals that show `digits` significant digits of `value`.
pub fn decimals(value: f64, digits: i32) -> usize {
    let whole_digits = if value.is_normal() { value.abs().log10().floor() as i32 + 1 } else { 1 };
    (digits - whole_digits).clamp(0, 9) as usize
}

#[cfg(test)]
#[test]
fn units_fit_their_values() {
    let times = [0.31, 999.99, 999.999, 2.5e6, 7.2e12].map(duration);
    assert_eq!(times, ["0.31 ns", "999.99 ns", "1.00 µs", "2.50 ms", "7200.00 s"]);
    let sizes = [0, 1023, 1536, 24 << 30, u128::MAX].map(readable_size);
    assert_eq!(sizes, ["0 B", "1023 B", "1.50 KiB", "24.00 GiB", "2.95e20 EiB"]);
}
