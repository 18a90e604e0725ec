//! Whether two tasks touch the same files.

use std::collections::BTreeMap;

use super::task::TaskId;

/// A path's parts. A pattern stands for the folder that holds its first wildcard.
fn parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.trim().split(['/', '\\']).take_while(|part| !part.contains(['*', '?', '{'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts
}

/// The paths of live claims.
#[derive(Default)]
pub struct HeldPaths<'a>(BTreeMap<Vec<&'a str>, TaskId>);

impl<'a> HeldPaths<'a> {
    pub fn add(&mut self, task: TaskId, paths: &'a [String]) {
        self.0.extend(paths.iter().map(|path| (parts(path), task)));
    }

    /// The first of `paths` that is, holds or lies in a held path, and the task that holds that.
    pub fn overlap<'p>(&self, paths: &'p [String]) -> Option<(&'p str, TaskId)> {
        paths.iter().find_map(|path| {
            let wanted = parts(path);
            let held: &BTreeMap<Vec<&str>, TaskId> = &self.0;
            let above = (0..wanted.len()).find_map(|length| held.get(&wanted[..length]));
            let below = held.range(wanted.clone()..).next().filter(|(held, _)| held.starts_with(&wanted));
            above.or(below.map(|(_, task)| task)).map(|task| (path.as_str(), *task))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_overlap_by_whole_parts_in_any_spelling() {
        for (a, b, expected) in [
            ("src/a.rs", "./src//a.rs", true),
            ("src", "src\\deep\\a.rs", true),
            ("src/**/*.rs", "src/a.rs", true),
            ("docs/../src/", "src/a.rs", true),
            (".", "anything", true),
            ("src/a", "src/ab", false),
            ("app/[id]/page.tsx", "app/about/page.tsx", false),
        ] {
            for (held_path, wanted) in [(a, b), (b, a)] {
                let held_paths = [held_path.to_owned()];
                let mut held = HeldPaths::default();
                held.add(1, &held_paths);
                assert_eq!(held.overlap(&[wanted.to_owned()]).is_some(), expected, "{held_path} and {wanted}");
            }
        }
    }
}
