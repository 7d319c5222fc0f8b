//! Unified diffs as git, GitHub and `diff -u` write them: reading one, and applying its hunks.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// What a diff does to one file. Paths are as written, and `None` for `/dev/null`.
#[derive(Debug, Default, PartialEq)]
pub struct FileDiff {
    /// Of the diff, from 1.
    pub line: usize,
    pub old_path: Option<String>,
    pub new_path: Option<String>,
    /// Whether git says that the file at `old_path` is moved or copied to `new_path`.
    pub origin: Option<Origin>,
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Renamed,
    Copied,
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// Of its header in the diff, from 1.
    line: usize,
    /// How many lines of the old file came before it.
    start: usize,
    old: Vec<String>,
    new: Vec<String>,
}

/// What is wrong, and at which line of the diff.
#[derive(Debug, PartialEq)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

/// Text between the files, such as the messages of a series of commits, is passed over.
pub fn parse(text: &str) -> Result<Vec<FileDiff>, Fault> {
    let lines = text.lines().collect_vec();
    let mut files: Vec<FileDiff> = Vec::new();
    // Whether the last file came from git's header, which `---` and `+++` then repeat.
    let mut is_announced = false;
    let mut at = 0;
    while let Some(&line) = lines.get(at) {
        at += 1;
        if let Some(paths) = line.strip_prefix("diff --git ") {
            let (old, new) = split_git_paths(paths);
            let (old_path, new_path) = (path_in(old), path_in(new));
            files.push(FileDiff { line: at, old_path, new_path, ..FileDiff::default() });
            is_announced = true;
        } else if let Some((old_path, new_path)) = file_header(&lines[at - 1..]) {
            let origin = files.pop_if(|_| is_announced).and_then(|file| file.origin);
            let mut file = FileDiff { line: at, old_path, new_path, origin, hunks: Vec::new() };
            at += 1;
            while lines.get(at).is_some_and(|line| line.starts_with("@@")) {
                file.hunks.push(parse_hunk(&lines, &mut at)?);
            }
            files.push(file);
            is_announced = false;
        } else if HUNK_HEADER.is_match(line) {
            let message = "this hunk follows neither a file's header nor a whole hunk".into();
            return Err(Fault { line: at, message });
        } else if let Some(file) = files.last_mut().filter(|_| is_announced) {
            match line.split(' ').next_tuple() {
                Some(("rename", "from")) => file.origin = Some(Origin::Renamed),
                Some(("copy", "from")) => file.origin = Some(Origin::Copied),
                Some(("new", "file")) => file.old_path = None,
                Some(("deleted", "file")) => file.new_path = None,
                Some(("From", _)) | None => is_announced = false,
                _ => {}
            }
        }
    }
    Ok(files)
}

static HUNK_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^@@ -([0-9]{1,9})(?:,([0-9]{1,9}))? \+[0-9]+(?:,([0-9]{1,9}))? @@")
        .expect("the pattern is valid")
});

fn split_git_paths(paths: &str) -> (&str, &str) {
    let second = paths.find(" b/").or_else(|| paths.find(" \"")).or_else(|| paths.find(' '));
    second.map_or((paths, paths), |space| (&paths[..space], &paths[space + 1..]))
}

fn file_header(lines: &[&str]) -> Option<(Option<String>, Option<String>)> {
    let [old, new, ..] = lines else { return None };
    Some((path_in(old.strip_prefix("--- ")?), path_in(new.strip_prefix("+++ ")?)))
}

fn path_in(header: &str) -> Option<String> {
    let (path, time) = header.split_once('\t').unwrap_or((header, ""));
    let path = path.trim().trim_matches('"');
    // `diff -N` dates an absent file at the epoch, in local time.
    let is_absent = ["1970-01-01", "1969-12-31"].iter().any(|day| time.starts_with(day));
    (path != "/dev/null" && !is_absent).then(|| path.to_owned())
}

fn parse_hunk(lines: &[&str], at: &mut usize) -> Result<Hunk, Fault> {
    let line = *at + 1;
    let fault = |message: &str| Fault { line, message: message.to_owned() };
    let header = HUNK_HEADER.captures(lines[*at]).ok_or_else(|| fault("malformed hunk header"))?;
    let [first, old_count, new_count] =
        [1, 2, 3].map(|group| header.get(group).and_then(|n| n.as_str().parse().ok()).unwrap_or(1));
    let start = if old_count == 0 { first } else { usize::saturating_sub(first, 1) };
    let mut hunk = Hunk { line, start, ..Hunk::default() };
    let miscounted = || fault("this hunk does not have as many lines as its header says");
    *at += 1;
    while hunk.old.len() < old_count || hunk.new.len() < new_count {
        let left = (old_count - hunk.old.len(), new_count - hunk.new.len());
        // Editors strip the space from a blank line of context, and such lines from the end.
        let was_stripped = left.0 == left.1 && left.0 < 3 && !hunk.old.is_empty();
        let text = lines.get(*at).or(was_stripped.then_some(&"")).ok_or_else(miscounted)?;
        let (mark, rest) = text.split_at_checked(1).unwrap_or((text, ""));
        match (mark, left) {
            (" " | "", (1.., 1..)) => {
                hunk.old.push(rest.to_owned());
                hunk.new.push(rest.to_owned());
            }
            ("-", (1.., _)) => hunk.old.push(rest.to_owned()),
            ("+", (_, 1..)) => hunk.new.push(rest.to_owned()),
            ("\\", _) => {}
            _ => return Err(miscounted()),
        }
        *at += 1;
    }
    let mut rest = lines.get(*at..).unwrap_or_default();
    if rest.first().is_some_and(|line| line.starts_with('\\')) {
        (*at, rest) = (*at + 1, &rest[1..]);
    }
    // Lines added by hand past the count would otherwise be lost in silence.
    let is_signature = |line: &str| line.trim_end() == "--";
    let mut body = rest.iter().take_while(|line| line.is_empty() || line.starts_with(' ')).count();
    if file_header(&rest[body..]).is_some() {
        body = rest.len();
    }
    match rest.get(body) {
        Some(next) if next.starts_with(['+', '-']) && !is_signature(next) => Err(miscounted()),
        _ => Ok(hunk),
    }
}

/// Applies each hunk where its lines are, however far they have shifted. All its context must match.
pub fn apply(text: &str, hunks: &[Hunk]) -> Result<String, Fault> {
    let lines = text.lines().collect_vec();
    let mut patched: Vec<&str> = Vec::new();
    let (mut done, mut shift) = (0, 0);
    for hunk in hunks {
        let expected = hunk.start.saturating_add_signed(shift);
        let (start, matched) = best_place(&lines, &hunk.old, done, expected);
        if matched < hunk.old.len() {
            return Err(hunk.misfit(&lines, start + matched, matched));
        }
        patched.extend(&lines[done..start]);
        patched.extend(hunk.new.iter().map(String::as_str));
        (done, shift) = (start + matched, start as isize - hunk.start as isize);
    }
    patched.extend(&lines[done..]);
    Ok(patched.iter().flat_map(|line| [line, "\n"]).collect())
}

/// Where most of `wanted` matches, and how much. Of equal places, the nearest to `expected`.
fn best_place(lines: &[&str], wanted: &[String], from: usize, expected: usize) -> (usize, usize) {
    let matched = |start: usize| {
        lines[start..].iter().zip(wanted).take_while(|(a, b)| a.trim_end() == b.trim_end()).count()
    };
    (from..=lines.len())
        .map(|start| (start, matched(start)))
        .min_by_key(|&(start, matched)| (usize::MAX - matched, start.abs_diff(expected)))
        .unwrap_or((from, 0))
}

impl Hunk {
    fn misfit(&self, lines: &[&str], differing: usize, matched: usize) -> Fault {
        let is_applied = best_place(lines, &self.new, 0, self.start).1 == self.new.len();
        let message = if is_applied && !self.new.is_empty() {
            "this hunk is already applied".to_owned()
        } else {
            let found = lines.get(differing).map_or("the end of the file", |line| line.trim());
            let (line, wanted) = (differing + 1, self.old[matched].trim());
            format!(
                "this hunk does not apply at line {line}\n  expected: {wanted}\n     found: {found}"
            )
        };
        Fault { line: self.line, message }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HEADER: &str = "--- a/f\n+++ b/f\n";

    fn patched(text: &str, hunks: &str) -> Result<String, Fault> {
        apply(text, &parse(&format!("{HEADER}{hunks}"))?[0].hunks)
    }

    #[test]
    fn a_shifted_hunk_lands_on_the_nearest_match() {
        let result = patched("a\nb\nx\nx\nx\na\nb\n", "@@ -5,2 +5,2 @@\n a\n-b\n+c\n");
        assert_eq!(result.unwrap(), "a\nb\nx\nx\nx\na\nc\n");
    }

    #[test]
    fn blank_context_may_be_stripped() {
        let result = patched("a\n\nb\n\n", "@@ -1,4 +1,4 @@\n a\n\n-b\n+c\n");
        assert_eq!(result.unwrap(), "a\n\nc\n\n");
    }

    #[test]
    fn a_faulty_hunk_is_refused_at_its_line() {
        for (hunks, message) in [
            ("@@ -1,2 +1,2 @@\n a\n-z\n+c\n", "at line 2\n  expected: z\n     found: b"),
            ("@@ -1,2 +1,2 @@\n a\n-z\n+b\n", "already applied"),
            ("@@ -1,2 +1,2 @@\n a\n-b\n+c\n+d\n", "as many lines"),
            ("@@ -1 +1 @@\n-a\n+c\n b\n+d\n", "as many lines"),
            ("@@ -1,2 +1,3 @@\n a\n-b\n+c\n", "as many lines"),
            ("@@ -x @@\n", "malformed"),
        ] {
            let fault = patched("a\nb\n", hunks).unwrap_err();
            assert!(fault.line == 3 && fault.message.contains(message), "{hunks}: {fault:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_diff_of_two_texts_turns_one_into_the_other(
            old in "((a|b|c|-- d|\\+\\+ e|@@|é|)\n){0,25}",
            new in "((a|b|c|-- d|\\+\\+ e|@@|é|)\n){0,25}",
            context in 0..4usize,
        ) {
            let options = diffy::DiffOptions::new().set_context_len(context).create_patch(&old, &new);
            prop_assert_eq!(apply(&old, &parse(&options.to_string()).unwrap()[0].hunks).unwrap(), new);
        }

        #[test]
        fn no_text_makes_the_reader_panic(
            text in "((--- a|\\+\\+\\+ b|@@ -[0-3],[0-3] \\+1,[0-3] @@|diff --git a|[-+ é\\\\]x|)\n){0,12}",
        ) {
            for file in parse(&text).unwrap_or_default() {
                let _ = apply("x\nx\n", &file.hunks);
            }
        }
    }
}
