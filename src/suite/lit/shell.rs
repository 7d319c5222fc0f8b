//! The part of the shell's grammar that lit implements itself.

use std::iter::Peekable;
use std::str::Chars;

/// One program of a pipeline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    pub words: Vec<String>,
    pub stdin: Option<String>,
    pub stdout: Option<String>,
    pub appends: bool,
    pub stderr: Option<String>,
    /// `2>&1`, and whether it came before the redirection of standard output.
    pub merges_stderr: bool,
    pub merges_first: bool,
}

pub type Pipeline = Vec<Command>;

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Operator(&'static str),
}

/// The pipelines of a line, which `&&` or `;` join.
pub fn parse(line: &str) -> Result<Vec<Pipeline>, String> {
    let mut tokens = tokens(line)?.into_iter();
    let (mut pipelines, mut pipeline, mut command) = (Vec::new(), Vec::new(), Command::default());
    loop {
        let token = tokens.next();
        let mut file = || match tokens.next() {
            Some(Token::Word(file)) => Ok(Some(file)),
            _ => Err("a redirection names no file".to_owned()),
        };
        match token {
            Some(Token::Word(word)) => command.words.push(word),
            Some(Token::Operator("<")) => command.stdin = file()?,
            Some(Token::Operator(">" | "1>")) => command.stdout = file()?,
            Some(Token::Operator(">>")) => (command.stdout, command.appends) = (file()?, true),
            Some(Token::Operator("&>" | ">&")) => {
                (command.stdout, command.merges_stderr) = (file()?, true)
            }
            Some(Token::Operator("2>")) => command.stderr = file()?,
            Some(Token::Operator("2>&1")) => {
                (command.merges_stderr, command.merges_first) = (true, command.stdout.is_none())
            }
            Some(Token::Operator("|" | "&&" | ";")) | None => {
                if !command.words.is_empty() {
                    pipeline.push(std::mem::take(&mut command));
                } else if token.is_some() || !pipeline.is_empty() {
                    return Err("a command is missing".into());
                }
                if token != Some(Token::Operator("|")) && !pipeline.is_empty() {
                    pipelines.push(std::mem::take(&mut pipeline));
                }
                if token.is_none() {
                    return Ok(pipelines);
                }
            }
            Some(Token::Operator(other)) => return Err(format!("it uses `{other}`")),
        }
    }
}

fn tokens(line: &str) -> Result<Vec<Token>, String> {
    const OPERATORS: [&str; 14] =
        ["2>&1", "2>>", "2>", "1>", "&&", "||", "&>", ">&", ">>", "<", ">", "|", ";", "&"];
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        if let Some(operator) = OPERATORS.into_iter().find(|operator| rest.starts_with(operator)) {
            tokens.push(Token::Operator(operator));
            rest = &rest[operator.len()..];
        } else {
            let mut characters = rest.chars().peekable();
            tokens.push(Token::Word(word(&mut characters)?));
            rest = &rest[rest.len() - characters.map(char::len_utf8).sum::<usize>()..];
        }
        rest = rest.trim_start();
    }
    Ok(tokens)
}

fn word(characters: &mut Peekable<Chars>) -> Result<String, String> {
    let mut word = String::new();
    while let Some(character) =
        characters.next_if(|next| !next.is_whitespace() && !"<>|;&".contains(*next))
    {
        match character {
            '\\' => word.extend(characters.next()),
            quote @ ('"' | '\'') => loop {
                match characters.next().ok_or("a quote is not closed")? {
                    closing if closing == quote => break,
                    '\\' if quote == '"' => word.push(
                        characters.next_if(|next| matches!(next, '"' | '\\')).unwrap_or('\\'),
                    ),
                    other => word.push(other),
                }
            },
            other => word.push(other),
        }
    }
    Ok(word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn operators_need_no_spaces_and_quotes_hide_them() {
        let pipelines = parse(r#"sed 's/a|b/c/' <%s|llc 2>&1 >"a b" && true"#).unwrap();
        assert_eq!(pipelines[0][0].words, ["sed", "s/a|b/c/"]);
        assert_eq!(pipelines[0][0].stdin.as_deref(), Some("%s"));
        assert_eq!(pipelines[0][1].stdout.as_deref(), Some("a b"));
        assert!(pipelines[0][1].merges_first);
        assert_eq!(pipelines[1][0].words, ["true"]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn quoted_words_come_back_as_they_were(words in prop::collection::vec("[ -~é]{0,12}", 1..6)) {
            let line = words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect::<Vec<_>>().join(" ");
            prop_assert_eq!(&parse(&line).unwrap()[0][0].words, &words);
        }

        #[test]
        fn any_line_gives_commands_or_a_reason(line in r#"[a2 é<>|&;'"\\]{0,24}"#) {
            if let Ok(pipelines) = parse(&line) {
                prop_assert!(pipelines.iter().flatten().all(|command| !command.words.is_empty()));
            }
        }
    }
}
