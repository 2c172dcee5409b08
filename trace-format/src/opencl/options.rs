//! Compiler option strings.

/// Added to each build, since some drivers give no argument info unless asked.
pub const ARGUMENT_INFO: &str = "-cl-kernel-arg-info";

/// Splits at white space outside double quotes. The words keep their quotes, so joining them with spaces
/// gives the same options. This is not a shell's splitting: drivers leave backslashes and `'` alone.
pub fn words(options: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut quoted = false;
    let separates = move |&byte: &u8| {
        quoted ^= byte == b'"';
        !quoted && byte.is_ascii_whitespace()
    };
    options.split(separates).filter(|word| !word.is_empty())
}

/// The values of an option such as `-I` or `-D`, joined to it or in the next word, quotes and all.
pub fn values<'a>(options: &'a [u8], flag: &str) -> Vec<&'a [u8]> {
    let mut words = words(options);
    let mut values = Vec::new();
    while let Some(word) = words.next() {
        match word.strip_prefix(flag.as_bytes()) {
            Some([]) => values.extend(words.next()),
            value => values.extend(value),
        }
    }
    values
}

pub fn unquoted(word: &[u8]) -> Vec<u8> {
    word.iter().copied().filter(|&byte| byte != b'"').collect()
}

/// Whether the options choose a language newer than OpenCL C 1.2, which is every driver's default.
pub fn chooses_newer_language(options: &[u8]) -> bool {
    values(options, "-cl-std=").last().is_some_and(|version| !version.to_ascii_uppercase().starts_with(b"CL1."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_joined_apart_or_quoted() {
        let found = values(b" -Ia  -I b -DX=1 -I \"c d\"\t-I\"e f\" -I", "-I");
        assert_eq!(found.into_iter().map(unquoted).collect::<Vec<_>>(), [&b"a"[..], b"b", b"c d", b"e f"]);
    }

    #[test]
    fn the_last_language_option_counts() {
        assert!(chooses_newer_language(b"-cl-std=CL1.2 -cl-std=CL3.0"));
        assert!(!chooses_newer_language(b"-cl-std=CL2.0 -cl-std=cl1.1"));
        assert!(!chooses_newer_language(b"-w"));
    }
}
