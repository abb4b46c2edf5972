//! A log's path, which may lead into an archive: `bundle.tar.gz!worker-0/messages`.

/// What stands between the parts.
pub const SEPARATORS: [char; 2] = ['/', '!'];

/// The last part. A zip made on Windows, or a frame of a stack, may have backslashes before it.
#[inline]
pub fn base_name(path: &str) -> &str {
    &path[path.bytes().rposition(|byte| matches!(byte, b'/' | b'\\' | b'!')).map_or(0, |at| at + 1)..]
}

/// The folder or archive that holds it; empty for a bare name.
pub fn parent(path: &str) -> &str {
    path.rsplit_once(SEPARATORS).map_or("", |(folder, _)| folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_is_a_folder() {
        assert_eq!((parent("a/b.tar!c"), base_name("a/b.tar!c")), ("a/b.tar", "c"));
        assert_eq!((parent("c"), base_name("c")), ("", "c"));
    }
}
