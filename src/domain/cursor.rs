//! Cursors: a place in a listing, as short text that callers pass back unread.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_actors::ToolError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::text::quoted;

/// A model that miscopies a cursor gets an error, and not a wrong page.
fn checksum(bytes: &[u8]) -> [u8; 3] {
    let [a, b, c, ..] = xxh3_64(bytes).to_le_bytes();
    [a, b, c]
}

pub fn encode(place: &impl Serialize) -> String {
    let bytes = postcard::to_stdvec(place).expect("a place is plain data");
    // The letter keeps clients from taking it for a number, and shells for a flag.
    format!("c{}", URL_SAFE_NO_PAD.encode([&bytes[..], &checksum(&bytes)].concat()))
}

pub fn decode<T: DeserializeOwned>(cursor: Option<&str>) -> Result<Option<T>, ToolError> {
    let read = |cursor: &str| {
        let bytes = URL_SAFE_NO_PAD.decode(cursor.trim().strip_prefix('c')?).ok()?;
        let (bytes, sum) = bytes.split_last_chunk()?;
        let (place, rest) = postcard::take_from_bytes(bytes).ok()?;
        (*sum == checksum(bytes) && rest.is_empty()).then_some(place)
    };
    cursor.map(|cursor| read(cursor).ok_or_else(|| mismatch(cursor))).transpose()
}

pub fn mismatch(cursor: &str) -> ToolError {
    ToolError::validation(format!(
        "cursor: {} is not a nextCursor of this call. Pass the last one unchanged, with the same arguments, or leave it out.",
        quoted(cursor)
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_cursor_comes_back_whole_or_is_refused(place: (i64, bool), at in 1..5usize, slip in "[a-z]") {
            let mut cursor = encode(&place);
            prop_assert_eq!(decode(Some(&cursor)), Ok(Some(place)));
            prop_assume!(cursor[at..=at] != slip);
            cursor.replace_range(at..=at, &slip);
            prop_assert!(decode::<(i64, bool)>(Some(&cursor)).is_err());
        }
    }
}
