//! A tuning in sentences, which the terminal, the page and the commit message share.

use itertools::Itertools;

use super::record::{Evidence, Fate, Recommendation, Record, percent};
use crate::compare::figures::{count, list, number};
use crate::report::terminal::wrapped;

pub fn headline(record: &Record) -> &'static str {
    match record.recommendation {
        Recommendation::Keep => "Keep today's default",
        Recommendation::Change => "Change the default",
        Recommendation::Unconfirmed => "The winner is better, but its patch is not confirmed",
    }
}

pub fn method(record: &Record) -> String {
    let points = record.space_size();
    let how = match record.is_grid {
        true => format!("A grid tried all {} settings", number(points)),
        false => format!(
            "A model-based search (seed {}) tried {} of {} settings",
            record.seed,
            record.candidates.len(),
            number(points),
        ),
    };
    let having =
        |test: fn(&Fate) -> bool| record.candidates.iter().filter(|c| test(&c.fate)).count();
    let dropped = having(|fate| *fate == Fate::Dropped);
    let broken = having(|fate| matches!(fate, Fate::Broken(_)));
    let mut sentences = vec![format!(
        "{how} of {} on {}, in {}.",
        count(record.axes.len(), "option"),
        list(&record.searched_suites, 12),
        count(record.compiles, "compile"),
    )];
    sentences.extend((dropped > 0).then(|| format!("It dropped {dropped} early.")));
    sentences.extend(
        (broken > 0).then(|| format!("It found {} to break code.", count(broken, "setting"))),
    );
    sentences.extend(record.winning().and_then(|winner| winner.whole()).map(|score| {
        format!(
            "On the searched code, the winner has {} {} and {} {}.",
            percent(record.objective, score.overall.objective),
            record.objective.noun(),
            percent(record.against, score.overall.against),
            record.against.noun(),
        )
    }));
    sentences.join(" ")
}

pub fn interval(record: &Record, target: &Evidence) -> Option<String> {
    let ends = target.interval?.into_iter();
    let ends =
        ends.sorted_by(|a, b| record.objective.harm(*a).total_cmp(&record.objective.harm(*b)));
    Some(ends.map(|end| percent(record.objective, Some(end))).join(" to "))
}

pub fn evidence(record: &Record, target: &Evidence) -> String {
    let interval = interval(record, target);
    format!(
        "{}: {} {} ({}), with {} of {} better and {} worse. In all, {}.",
        target.target,
        percent(record.objective, target.figures.objective),
        record.objective.noun(),
        interval.map_or("no interval".into(), |interval| format!("95% interval {interval}")),
        number(target.helped as f64),
        count(target.functions, "function"),
        number(target.hurt as f64),
        target.phrase,
    )
}

pub fn limits(record: &Record) -> Vec<String> {
    let lines = record.limits.iter().map(|limit| {
        let percent = limit.max_percent_worse.map(|most| format!("at most {most}% worse"));
        let functions = (limit.max_functions_worse)
            .map(|most| format!("worse in at most {}", count(most as usize, "function")));
        let targets =
            if limit.targets.is_empty() { "each target".into() } else { list(&limit.targets, 6) };
        format!("{} {} on {targets}", limit.metric, percent.iter().chain(&functions).join(" and "))
    });
    lines.collect()
}

/// The answer and its evidence, as plain text.
pub fn terminal(record: &Record) -> String {
    let section = |title: String, lines: Vec<String>| {
        [wrapped(&title, "")]
            .into_iter()
            .chain(lines.iter().map(|line| wrapped(line, "  ")))
            .join("\n")
    };
    let mut parts = vec![wrapped(&format!("{}: {}", record.name, method(record)), "")];
    if let Some(winner) = record.winning() {
        parts.push(section("Winner".into(), winner.flags.clone()));
        let lines = record.held_out.iter().map(|target| evidence(record, target));
        parts.push(section(
            format!("Held out: {}", list(&record.held_out_suites, 12)),
            lines.collect(),
        ));
    }
    parts.extend(record.notes.iter().map(|note| wrapped(note, "")));
    parts.push(section(headline(record).into(), vec![record.reason.clone()]));
    parts.join("\n\n")
}
