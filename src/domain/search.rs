//! The words of a text, and which of them a query means. The index and the check of each hit both use this.

use std::borrow::Cow;

use itertools::Itertools;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const WORD_BYTES: usize = 40;
pub const MOST_TERMS: usize = 32;
/// A query that has other words need not match these.
const FILLERS: &[&str] = &["a", "an", "and", "at", "by", "for", "in", "is", "of", "on", "or", "the", "to", "with"];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    /// Of a script that is written without spaces.
    Unspaced,
    Gap,
}

fn class(character: char) -> Class {
    match character {
        'a'..='z' | 'A'..='Z' | 'А'..='я' => Class::Letter,
        '0'..='9' => Class::Digit,
        '\0'..='\u{7f}' | '\u{30fb}' => Class::Gap,
        // Thai and Lao, kana, Han, Hangul.
        '\u{e00}'..='\u{eff}'
        | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}'
        | '\u{20000}'..='\u{323af}' => Class::Unspaced,
        _ if character.is_alphanumeric() || is_combining_mark(character) => Class::Letter,
        _ => Class::Gap,
    }
}

fn normalised(text: &str) -> impl Iterator<Item = char> {
    let is_accent =
        |character: &char| matches!(character, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}');
    text.nfkd().filter(move |character| !is_accent(character)).nfc()
}

/// The commonest characters that normalising leaves as they are: ASCII, Cyrillic, kana, Han and Hangul.
fn is_plain(character: char) -> bool {
    matches!(character,
        '\0'..='\u{7f}' | 'А'..='И' | 'К'..='и' | 'к'..='я' | 'ぁ'..='ゖ' | 'ァ'..='ヺ'
        | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
}

/// Without accents, ligatures or full-width forms. Normalising is slow, so it is left out where it changes nothing.
fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let (mut done, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.find(|character| !is_plain(character)) {
        // A mark may combine with the character before it.
        let start = rest.floor_char_boundary(first.saturating_sub(1));
        let end = rest[first..].find(is_plain).map_or(rest.len(), |length| first + length);
        done.push_str(&rest[..start]);
        done.extend(normalised(&rest[start..end]));
        rest = &rest[end..];
    }
    (done + rest).into()
}

/// Lower case, with the letters that have no accent to drop spelled as people type them.
fn fold(word: &str, folded: &mut String) {
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
    } else {
        for letter in word.chars().flat_map(char::to_lowercase) {
            match letter {
                'ß' => folded.push_str("ss"),
                'æ' => folded.push_str("ae"),
                'œ' => folded.push_str("oe"),
                'ø' => folded.push('o'),
                'ł' => folded.push('l'),
                'đ' => folded.push('d'),
                'ı' => folded.push('i'),
                'ς' => folded.push('σ'),
                _ => folded.push(letter),
            }
        }
    }
    folded.truncate(folded.floor_char_boundary(WORD_BYTES));
}

fn runs(text: &str) -> impl Iterator<Item = (Class, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let kind = class(rest.chars().next()?);
        let run;
        (run, rest) = rest.split_at(rest.find(|character| class(character) != kind).unwrap_or(rest.len()));
        Some((kind, run))
    })
    .filter(|(kind, _)| *kind != Class::Gap)
}

/// Each character with the one after it; the last stands alone.
fn pairs(run: &str) -> impl Iterator<Item = &str> {
    run.char_indices().map(|(at, _)| super::text::head(&run[at..], 2))
}

/// Where the later parts of `parseHTTPHeader` start.
fn humps(word: &str) -> impl Iterator<Item = usize> {
    let bytes = word.as_bytes();
    (1..bytes.len()).filter(move |&at| {
        let starts_after_acronym =
            || bytes[at - 1].is_ascii_uppercase() && bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || starts_after_acronym())
    })
}

/// Visits each word under which `text` can be found.
pub fn each_word(text: &str, mut visit: impl FnMut(&str)) {
    let mut folded = String::new();
    for (kind, run) in runs(&plain(text)) {
        if kind == Class::Unspaced {
            pairs(run).for_each(&mut visit);
        } else {
            let mut emit = |word: &str| {
                fold(word, &mut folded);
                visit(&folded);
            };
            emit(run);
            humps(run).chain([run.len()]).tuple_windows().for_each(|(start, end)| emit(&run[start..end]));
        }
    }
}

/// What the English forms of a word share.
pub fn stem(word: &str) -> Cow<'_, str> {
    if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word.into();
    }
    Stemmer::create(Algorithm::English).stem(word)
}

/// One word of a query.
#[derive(Clone, Debug)]
pub struct Term {
    pub word: String,
    pub stem: String,
    /// Every word that it matches as typed starts with this.
    pub start: String,
    /// A number means itself, and not the numbers that begin with it.
    pub is_number: bool,
    /// How many typos it may be away from a word.
    pub typos: usize,
}

impl Term {
    fn new(typed: &str) -> Self {
        let mut word = String::new();
        fold(typed, &mut word);
        let stem = stem(&word).into_owned();
        // "happy" has the stem "happi", and "hoping" the stem "hope".
        let root = stem.strip_suffix(['i', 'e']).filter(|root| root.len() > 1).unwrap_or(&stem);
        let start = word.chars().zip(root.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        Self { is_number: word.starts_with(|first: char| first.is_ascii_digit()), start, stem, word, typos: 0 }
    }

    pub fn matches(&self, word: &str) -> bool {
        if self.is_number {
            return word == self.word;
        }
        let is_form = || word.starts_with(&self.word) || stem(word) == self.stem;
        (word.starts_with(&self.start) && is_form()) || (self.typos > 0 && self.is_near(word))
    }

    fn is_near(&self, word: &str) -> bool {
        word.chars().next() == self.word.chars().next()
            && (strsim::osa_distance(word, &self.word) <= self.typos
                || strsim::osa_distance(&stem(word), &self.stem) <= 1)
    }
}

/// Words that must all be found, in any order.
#[derive(Clone, Debug)]
pub struct Query {
    pub terms: Vec<Term>,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let text = plain(text);
        let words = runs(&text).flat_map(|(kind, run)| match kind {
            Class::Unspaced => pairs(run).take((run.chars().count() - 1).max(1)).collect(),
            _ => vec![run],
        });
        let mut terms: Vec<Term> = words.map(Term::new).unique_by(|term| term.word.clone()).take(MOST_TERMS).collect();
        let is_filler = |term: &Term| FILLERS.contains(&term.word.as_str());
        if !terms.iter().all(is_filler) {
            terms.retain(|term| !is_filler(term));
        }
        Self { terms }
    }

    /// Also takes near spellings. Says whether any word is long enough to have them.
    pub fn loosen(&mut self) -> bool {
        for term in self.terms.iter_mut().filter(|term| !term.is_number) {
            term.typos = (term.word.chars().count() / 4).min(2);
        }
        self.terms.iter().any(|term| term.typos > 0)
    }

    /// Whether `text` has each word just as it was typed.
    pub fn is_typed_in(&self, text: &str) -> bool {
        let mut missing: Vec<&Term> = self.terms.iter().collect();
        each_word(text, |word| missing.retain(|term| term.word != word));
        missing.is_empty()
    }

    pub fn matches<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        let mut missing: Vec<&Term> = self.terms.iter().collect();
        texts.into_iter().any(|text| {
            each_word(text, |word| missing.retain(|term| !term.matches(word)));
            missing.is_empty()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_query_finds_what_a_person_means() {
        for (query, text, expected) in [
            ("login fix", "Fix the login page", true),
            ("fix the logins", "Fixed login", true),
            ("running", "Run the tests", true),
            ("happiness", "A happy path", true),
            ("auth", "Authentication", true),
            ("cafe strasse", "Café an der Straße", true),
            ("RÉSUMÉ", "resume", true),
            ("header", "parseHTTPHeader", true),
            ("parsehttp", "parseHTTPHeader", true),
            ("sha256", "Use SHA-256", true),
            ("数据库", "修复数据库连接", true),
            ("接", "修复数据库连接", true),
            ("ログイン", "ﾛｸﾞｲﾝ画面を直す", true),
            ("12", "Task 123", false),
            ("库数", "修复数据库连接", false),
            ("login crash", "Fix the login page", false),
        ] {
            assert_eq!(Query::parse(query).matches([text]), expected, "{query} in {text}");
        }
    }

    #[test]
    fn near_spellings_count_only_when_asked_for() {
        let mut query = Query::parse("databse migartion");
        assert!(!query.matches(["Database migrations"]));
        assert!(query.loosen() && query.matches(["Database migrations"]));
        assert!(!query.matches(["Dashboard mirror"]));
    }

    #[test]
    fn the_characters_that_skip_normalising_do_not_need_it() {
        for character in ('\0'..=char::MAX).filter(|character| is_plain(*character)) {
            assert_eq!(normalised(&character.to_string()).collect_vec(), [character]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn normalising_in_pieces_is_the_same_as_at_once(text in "([aeийかカ하数 ﬁｶﾞ\u{301}\u{3099}\u{1100}\u{1161}\u{11a8}]|\\PC){0,20}") {
            prop_assert_eq!(plain(&text), normalised(&text).collect::<String>());
        }

        #[test]
        fn any_text_is_found_by_itself(text in "\\PC{0,40}") {
            prop_assert!(Query::parse(&text).matches([text.as_str()]));
        }
    }
}
