//! How numbers and lists read in sentences and tables.

use indicatif::HumanCount;
use itertools::Itertools;

/// "12,345", "3.25" or "1.2e15": weighted counts span many orders of magnitude.
pub fn number(value: f64) -> String {
    let size = value.abs();
    let digits = if size >= 1e12 {
        format!("{size:.1e}")
    } else if size >= 100.0 || size.fract() == 0.0 {
        HumanCount(size.round() as u64).to_string()
    } else {
        format!("{size:.2}")
    };
    format!("{}{digits}", if value < 0.0 { "-" } else { "" })
}

pub fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(value))
}

/// The size of a percentage, which is never rounded to nothing.
pub fn magnitude(percent: f64) -> String {
    match percent.abs() {
        0.0 => "0%".into(),
        size @ 99.95.. => format!("{}%", number(size.round())),
        size @ 0.995.. => format!("{size:.1}%"),
        size @ 0.005.. => format!("{size:.2}%"),
        size => format!("{size:.*}%", (-size.log10()).ceil().min(9.0) as usize),
    }
}

/// "+2.4%", "-13.0%", or "from 0" for growth that has no percentage.
pub fn percent(percent: f64) -> String {
    match percent {
        f64::INFINITY => "from 0".into(),
        0.0 => magnitude(percent),
        _ => format!("{}{}", if percent > 0.0 { '+' } else { '-' }, magnitude(percent)),
    }
}

/// "1 unit", "12,000 units".
pub fn count(amount: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(amount as f64), if amount == 1 { "" } else { "s" })
}

/// "a, b and c", or "a, b and 5 more" past `most` items.
pub fn list(items: impl IntoIterator<Item: ToString>, most: usize) -> String {
    let mut items = items.into_iter().map(|item| item.to_string()).collect_vec();
    if items.len() > most {
        let rest = items.split_off(most - 1);
        items.push(format!("{} more", number(rest.len() as f64)));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// The start of a text that may be of any length.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
