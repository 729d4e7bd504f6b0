//! ZooKeeper's rules for paths.

/// Whether a node may have this path.
pub fn is_valid(path: &[u8]) -> bool {
    let Ok(path) = str::from_utf8(path) else { return false };
    let Some(relative) = path.strip_prefix('/') else { return false };
    relative.is_empty()
        || (relative.split('/').all(|name| !matches!(name, "" | "." | ".."))
            && relative.chars().all(is_allowed))
}

/// Java tests UTF-16 units, so its ban on surrogates covers everything above U+FFFF.
fn is_allowed(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..='\u{d7ff}' | '\u{f900}'..='\u{ffef}')
}

/// The parent's path and the node's name. `None` if there is no slash.
pub fn split(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let slash = path.iter().rposition(|&byte| byte == b'/')?;
    Some((&path[..slash.max(1)], &path[slash + 1..]))
}

/// The names from the root down. `None` if the path is relative; the empty path is the root.
pub fn names(path: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let relative = if path.is_empty() { path } else { path.strip_prefix(b"/")? };
    let count = if relative.is_empty() { 0 } else { usize::MAX };
    Some(relative.split(|&byte| byte == b'/').take(count))
}

/// The proper ancestors of a valid path, from the root down.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len().saturating_sub(1)).filter(|&at| path[at] == b'/').map(|at| &path[..at.max(1)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validity_follows_zookeeper() {
        for path in ["/", "/a", "/a/b", "/..c", "/x y", "/é/名前", "/\u{f900}"] {
            assert!(is_valid(path.as_bytes()), "{path:?}");
        }
        let forbidden = ["/\0", "/\x1f", "/\x7f", "/\u{9f}", "/\u{e000}", "/\u{fff0}", "/🐎"];
        for path in ["", "a", "//", "//a", "/a/", "/a//b", "/.", "/a/../b"].iter().chain(&forbidden)
        {
            assert!(!is_valid(path.as_bytes()), "{path:?}");
        }
        assert!(!is_valid(b"/\xff"));
    }

    #[test]
    fn ancestors_start_at_the_root_and_leave_out_the_path() {
        assert_eq!(ancestors(b"/a/b/c").collect::<Vec<_>>(), [&b"/"[..], b"/a", b"/a/b"]);
        assert_eq!(ancestors(b"/").count(), 0);
    }
}
