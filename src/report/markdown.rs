//! summary.md: the findings, ready to paste into a pull request.

use itertools::Itertools;

use super::{Report, executed, failures, overview};
use crate::compare::figures::{count, list, number, shortened};
use crate::compare::{PolicyFinding, Verdict};

/// GitHub allows 65,536 characters in a comment. The rest is for the author's own words.
const MOST_BYTES: usize = 60_000;
const MOST_ROWS: usize = 48;
const MOST_ROWS_PER_POLICY: usize = 12;
const MOST_ITEMS: usize = 5;
const LONGEST_NAME: usize = 120;

/// Parts come in order of importance, and those that do not fit are dropped whole.
pub(super) fn render(report: Report) -> String {
    let setup = &report.results.setup;
    let mut parts = vec![format!("## {}", prose(&setup.name))];
    parts.extend(
        (!setup.description.is_empty()).then(|| prose(&shortened(&setup.description, 2000))),
    );
    let baseline = code(&report.baseline().name);
    parts.push(format!("Against {baseline}: {}.", prose(&overview::facts(report))));
    let objections = report.comparison.objections();
    parts.extend(bullets(
        objections.iter().map(|objection| format!("**Failed:** {}.", prose(objection))),
    ));
    parts.extend(report.policies().iter().map(verdict));
    parts.extend(totals(report));
    parts.extend(executed_counts(report));
    parts.extend(compile_time(report));
    parts.extend(bullets(overview::caveats(report).iter().map(|caveat| prose(caveat))));
    for (kind, groups) in failures::grouped(report) {
        let lines = groups.iter().map(|group| {
            let (units, policies) = (count(group.units(), "unit"), prose(&group.policies()));
            format!(
                "{} ({units} under {policies}, such as {})",
                code(&group.cause()),
                code(&group.rows[0].unit)
            )
        });
        parts.extend(
            bullets(lines)
                .map(|lines| folded(kind.title(), &format!("{}\n\n{lines}", kind.meaning()))),
        );
    }
    parts.extend(report.policies().iter().filter_map(|policy| details(report, policy)));

    let mut size = 0;
    let fitting = parts.iter().take_while(|part| {
        size += part.len() + 2;
        size <= MOST_BYTES
    });
    let text = fitting.collect_vec().iter().join("\n\n");
    let cut = if size > MOST_BYTES { "The rest is in index.html. " } else { "" };
    format!("{text}\n\n<sub>{cut}Made by spillbench {}.</sub>\n", prose(&setup.spillbench_version))
}

fn verdict(policy: &PolicyFinding) -> String {
    let notes = policy.notes.iter().map(|note| format!("\n- {}", prose(note))).join("");
    format!("{}: **{}**. {}{notes}", code(&policy.name), policy.verdict, prose(&policy.sentence))
}

fn totals(report: Report) -> Option<String> {
    let rows = overview::rows(report, MOST_ROWS, MOST_ROWS_PER_POLICY);
    let measures = overview::measures(rows.iter().map(|&(_, row)| row));
    let names = ["policy", "target", "verdict", "functions changed"].map(String::from);
    let headings = names.into_iter().chain(measures.iter().map(|&m| overview::heading(m)));
    let rows = rows.iter().map(|&(policy, row)| {
        let target = prose(overview::target_name(row));
        let names = [code(&policy.name), target, row.verdict.to_string(), overview::changed(row)];
        let figures = measures.iter().map(|&measure| prose(&overview::headline(row, measure)));
        names.into_iter().chain(figures).collect()
    });
    let legend = "Weighted instructions are a geomean over functions; the rest are totals.";
    Some(format!("{}\n\n{legend}", table(headings.collect(), 3, rows)?))
}

fn executed_counts(report: Report) -> Option<String> {
    let rows = executed::rows(report).into_iter().take(MOST_ROWS).map(|[policy, rest @ ..]| {
        [code(&policy)].into_iter().chain(rest.map(|cell| prose(&cell))).collect()
    });
    let table = table(executed::HEADINGS.map(String::from).into(), 2, rows)?;
    Some(format!("{table}\n\n{}", executed::LEGEND))
}

fn compile_time(report: Report) -> Option<String> {
    let rows = report.policies().iter().flat_map(|policy| {
        policy.compile_time.iter().map(|found| {
            let cells = overview::cost_cells(found).map(|cell| prose(&cell));
            [code(&policy.name)].into_iter().chain(cells).collect()
        })
    });
    let headings = ["policy"].into_iter().chain(overview::COST_HEADINGS).map(String::from);
    table(headings.collect(), 2, rows)
}

fn details(report: Report, policy: &PolicyFinding) -> Option<String> {
    let mut parts = Vec::new();
    for (title, pairs) in
        ["worst", "best"].into_iter().zip(overview::extremes(report, policy, MOST_ITEMS))
    {
        let rows = pairs.into_iter().map(|pair| {
            let row = &report.results.functions[pair.row];
            let change = prose(&overview::differences(report, pair));
            vec![
                code(&overview::readable(&row.function)),
                code(&row.origin.unit),
                prose(&row.origin.target),
                change,
            ]
        });
        parts.extend(table([title, "unit", "target", "change"].map(String::from).into(), 4, rows));
    }
    let spilling =
        ["Started", "Stopped"].into_iter().zip(overview::started_and_stopped(report, policy));
    for (verb, rows) in spilling.filter(|(_, rows)| !rows.is_empty()) {
        let names = rows
            .iter()
            .map(|row| format!("{} on {}", code(&row.function), code(&row.origin.target)));
        parts.push(format!("{verb} spilling: {}.", list(names, MOST_ITEMS)));
    }
    let setup = report.setup_of(policy);
    let counters =
        setup.counters.iter().map(|(name, &n)| format!("{} {}", code(name), number(n as f64)));
    let patches =
        setup.patches.iter().map(|patch| format!("{} ({})", code(&patch.name), code(&patch.hash)));
    let flags = setup.flags.iter().map(|flag| code(flag));
    let lists = [
        ("Counters", list(counters, 20)),
        ("Flags", list(flags, 20)),
        ("Patches", list(patches, 20)),
    ];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    parts.extend(lists.map(|(title, items)| format!("{title}: {items}.")));
    // Markdown is not read inside <summary>, so the name is escaped as HTML.
    let name = shortened(&policy.name, LONGEST_NAME).replace(char::is_control, " ");
    let name = askama::filters::escape(name, askama::filters::Html).ok()?;
    let worth_it = policy.verdict != Verdict::NoEffect || !setup.counters.is_empty();
    (worth_it && !parts.is_empty())
        .then(|| folded(&format!("<code>{name}</code>"), &parts.join("\n\n")))
}

fn folded(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>")
}

fn bullets(items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let rest = items.len().checked_sub(MOST_ITEMS).filter(|&rest| rest > 0);
    let items = items.take(MOST_ITEMS).chain(rest.map(|rest| format!("and {rest} more")));
    Some(items.map(|item| format!("- {item}")).join("\n")).filter(|text| !text.is_empty())
}

/// The columns after the first `left` hold figures. A table with no rows is not worth showing.
fn table(
    headings: Vec<String>,
    left: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> Option<String> {
    let line = |cells: Vec<String>| {
        format!("| {} |", cells.iter().map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let rule = (0..headings.len()).map(|column| if column < left { "---" } else { "--:" }.into());
    let (rule, rows) = (line(rule.collect()), rows.map(line).join("\n"));
    (!rows.is_empty()).then(|| format!("{}\n{rule}\n{rows}", line(headings)))
}

/// A code span, which is the one place where GitHub makes no link, mention or emoji.
fn code(text: &str) -> String {
    let text = shortened(text, LONGEST_NAME).replace(char::is_control, " ");
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Text that may hold users' words. Those that could be read as Markdown become code.
fn prose(text: &str) -> String {
    let words = text.split_whitespace().enumerate().map(|(index, word)| {
        // First in a line, a word such as `-`, `---` or `1.` starts a list or draws a rule.
        let is_marker = index == 0
            && word.ends_with(['-', '+', '=', '.', ')'])
            && !word.contains(char::is_alphabetic);
        if is_marker || !is_plain(word) { code(word) } else { word.into() }
    });
    words.collect_vec().join(" ")
}

fn is_plain(word: &str) -> bool {
    let is_safe = |letter: char| letter.is_alphanumeric() || "_.,;%()+-=/'\"?…→∞".contains(letter);
    // An underscore between letters is no emphasis.
    let is_joined = |(left, right): (&str, &str)| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    word.trim_end_matches(':').chars().all(is_safe)
        && word.split('_').tuple_windows().all(is_joined)
        && !word.contains("www.")
}
