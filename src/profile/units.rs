//! Amounts in three digits, for people.

pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB", "PB"])
}

pub fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, &["ns", "us", "ms", "s"])
}

pub fn count(count: u64, noun: &str) -> String {
    let plural = match (count, noun.ends_with(['h', 's'])) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{plural}")
}

fn scaled(mut amount: f64, units: &[&str]) -> String {
    let mut step = 0;
    while amount >= 999.5 && step + 1 < units.len() {
        (amount, step) = (amount / 1000.0, step + 1);
    }
    let decimals = match step {
        0 => 0,
        _ => usize::from(amount < 99.95) + usize::from(amount < 9.995),
    };
    format!("{amount:.decimals$} {}", units[step])
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounds_before_it_chooses_the_unit() {
        let sizes = [0, 999, 1000, 9996, 999_499, 999_500].map(super::bytes);
        assert_eq!(
            sizes,
            ["0 B", "999 B", "1.00 kB", "10.0 kB", "999 kB", "1.00 MB"]
        );
        assert_eq!(super::time(7_200_000_000_000), "7200 s");
    }
}
