//! What was mended on the way in.

use super::limits;
use super::text::counted;

/// Spells out the first few and counts the rest, so that a reply stays small.
#[derive(Clone, Debug, Default)]
pub struct Warnings {
    lines: Vec<String>,
    count: usize,
}

impl Warnings {
    pub fn add_with(&mut self, describe: impl FnOnce() -> String) {
        self.count += 1;
        if self.lines.len() < limits::REPORTED {
            self.lines.push(describe());
        }
    }

    /// `noun` is what stands at `index`: a task or an update.
    pub fn dropped_nul(&mut self, noun: &str, index: usize) {
        self.add_with(|| format!("Dropped a NUL character from the {noun} at index {index}"));
    }

    pub fn into_lines(mut self) -> Vec<String> {
        if self.count > self.lines.len() {
            self.lines.push(format!("And {}", counted(self.count - self.lines.len(), "more warning")));
        }
        self.lines
    }
}
