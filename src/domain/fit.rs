//! Making a reply fit its ceiling, whatever the data.

use serde::Serialize;

struct Counter(usize);

impl std::io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The bytes of `value` as JSON.
pub fn size(value: &impl Serialize) -> usize {
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).expect("replies are plain data");
    counter.0
}

/// Keeps the first items that take at most `bytes` together, and says whether any were dropped.
pub fn cut_list<T: Serialize>(items: &mut Vec<T>, bytes: usize) -> bool {
    let (before, mut used) = (items.len(), 0);
    let kept = items.iter().take_while(|item| {
        used += size(item) + 1;
        used <= bytes
    });
    items.truncate(kept.count());
    items.len() < before
}

/// Returns `whole` if it fits in `limit` bytes of JSON, and otherwise the mildest `cut` of it that does.
///
/// `cut` limits each text to the bytes that it is given, so long texts lose most and short ones nothing.
pub fn fit<T: Serialize + Clone>(mut whole: T, limit: usize, cut: impl Fn(&mut T, usize)) -> T {
    if size(&whole) <= limit {
        return whole;
    }
    let (mut fitting, mut too_mild) = (0, limit);
    while too_mild - fitting > 1 + fitting / 64 {
        let (bytes, mut trial) = (fitting.midpoint(too_mild), whole.clone());
        cut(&mut trial, bytes);
        if size(&trial) <= limit {
            fitting = bytes;
        } else {
            (too_mild, whole) = (bytes, trial);
        }
    }
    cut(&mut whole, fitting);
    whole
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::text::shorten;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_texts_fit_and_keep_their_starts(texts in prop::collection::vec("[a\"\u{1}é😀]{0,200}", 0..10), limit in 80..2000usize) {
            let cut = |texts: &mut Vec<String>, bytes| texts.iter_mut().for_each(|text| _ = shorten(text, bytes));
            let fitted = fit(texts.clone(), limit, cut);
            prop_assert!(size(&fitted) <= limit);
            prop_assert!(size(&texts) > limit || fitted == texts);
            for (text, fitted) in texts.iter().zip(&fitted) {
                prop_assert!(text.starts_with(fitted.trim_end_matches('…')));
            }
        }
    }
}
