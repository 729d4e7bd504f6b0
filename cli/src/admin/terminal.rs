//! Output. What a server sent is shown as text, and never steers the terminal.

use std::io::{self, ErrorKind, Write};

pub fn say(lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
    let text: String = lines.into_iter().map(|line| printable(line.as_ref()) + "\n").collect();
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// The escapes are JSON's, so that a line of JSON keeps its meaning.
pub fn printable(line: &str) -> String {
    let sets_direction = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let show = |c: char| match c.is_control() || sets_direction(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.into(),
    };
    line.chars().map(show).collect()
}

pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let line = |row: &[String; COLUMNS]| {
        let pad = |(column, cell): (usize, &String)| {
            cell.clone() + &" ".repeat(width(column).unwrap_or(0) - cell.chars().count() + 2)
        };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn list(ids: impl IntoIterator<Item = u64>, separator: &str) -> String {
    ids.into_iter().map(|id| id.to_string()).collect::<Vec<_>>().join(separator)
}
