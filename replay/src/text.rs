//! Text files as editors save them.

/// The text in UTF-8, if it starts with a byte order mark. Without one, the bytes stay as they are.
pub fn without_byte_order_mark(text: Vec<u8>) -> Vec<u8> {
    match encoding_rs::Encoding::for_bom(&text) {
        Some((encoding, _)) => encoding.decode(&text).0.as_bytes().to_vec(),
        None => text,
    }
}
