//! Block comments, which may stand anywhere in a directive and span lines.

use bstr::ByteSlice;

/// The text with a space for each block comment. Line comments stay, since `//` may be part of a `<name>`.
pub fn without_block_comments(text: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let len = match rest {
            [] => return kept,
            [b'/', b'*', inside @ ..] => {
                kept.push(b' ');
                rest = inside.split_once_str("*/").map_or(&[], |(_, after)| after);
                continue;
            }
            [b'/', b'/', ..] => rest.find_byteset(b"\r\n").unwrap_or(rest.len()),
            [quote @ (b'"' | b'\''), inside @ ..] => 1 + literal_len(*quote, inside),
            _ => 1,
        };
        kept.extend(&rest[..len]);
        rest = &rest[len..];
    }
}

/// Up to and with the closing quote, or the end of the line for one that has none.
fn literal_len(quote: u8, inside: &[u8]) -> usize {
    let mut escaped = false;
    let ends = |&byte: &u8| {
        let ends = matches!(byte, b'\r' | b'\n') || byte == quote && !escaped;
        escaped = byte == b'\\' && !escaped;
        ends
    };
    inside.iter().position(ends).map_or(inside.len(), |position| position + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_and_line_comments_start_no_comment() {
        let untouched = "\"\\\"/*\" '\"' // /*\n#error don't\n";
        let text = format!("{untouched}#/* a\n# */include/**/<a//b.h>");
        assert_eq!(without_block_comments(text.as_bytes()).to_str_lossy(), format!("{untouched}# include <a//b.h>"));
    }
}
