//! Kubernetes' sizes, which the API server respells: `1.5Gi` comes back as `1536Mi`.

/// `None` for what is not a size.
pub fn bytes(quantity: &str) -> Option<u64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = match &quantity.as_bytes()[number.len()..] {
        [] => 1.0,
        [b'm'] => 0.001,
        [prefix] => 1000f64.powi(rank(b"kMGTPE", prefix)?),
        [prefix, b'i'] => 1024f64.powi(rank(b"KMGTPE", prefix)?),
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * unit).round() as u64)
}

fn rank(prefixes: &[u8], prefix: &u8) -> Option<i32> {
    (1..).zip(prefixes).find_map(|(rank, it)| (it == prefix).then_some(rank))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_size_are_equal() {
        let cases = [
            (["1.5Gi", "1536Mi"], Some(1536 << 20)),
            (["1.1Gi", "1181116006400m"], Some(1_181_116_006)),
            (["2G", "2e9"], Some(2_000_000_000)),
            (["Gi", "1GB"], None),
        ];
        for (spellings, expected) in cases {
            assert_eq!(spellings.map(bytes), [expected; 2], "{spellings:?}");
        }
    }
}
