//! Showing users' text so that it cannot move a cursor, reorder a line or forge one.

fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, kept: &[char], escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_command(character) && !kept.contains(&character) {
            shown.push_str(&escape(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Text that must stay on one line.
pub fn line(text: &str) -> String {
    escaped(text, &[], |character| character.escape_default().to_string())
}

/// Text that may have line breaks.
pub fn lines(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), &['\n', '\t'], |character| character.escape_default().to_string())
}

/// JSON with the same value.
pub fn json(text: &str) -> String {
    escaped(text, &['\n'], |character| format!("\\u{:04x}", u32::from(character)))
}
