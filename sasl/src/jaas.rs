//! The syntax of a JAAS file: `Section { module flag key="value" ...; ... };`

use std::collections::BTreeMap;
use std::path::Path;

use crate::FileError;

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

pub struct Module {
    pub class: String,
    pub line: usize,
    pub options: BTreeMap<String, Value>,
}

pub struct Value {
    pub text: String,
    pub line: usize,
}

/// The modules of the section called `wanted`. The syntax of the whole file is checked.
pub fn section(file: &Path, text: &str, wanted: &str) -> Result<Option<Vec<Module>>, FileError> {
    let mut parser = Parser { file, rest: text.trim_start_matches('\u{feff}'), line: 1 };
    let mut found = None;
    while parser.has_more()? {
        let (line, name) = (parser.line, parser.text("the name of a section")?);
        let modules = parser.modules()?;
        if name == wanted && found.replace(modules).is_some() {
            return Err(FileError::at(file, line, format_args!("a second section {wanted}")));
        }
    }
    Ok(found)
}

/// Its errors say what was expected and never what was found, which may be part of a password.
struct Parser<'a> {
    file: &'a Path,
    rest: &'a str,
    line: usize,
}

impl Parser<'_> {
    fn modules(&mut self) -> Result<Vec<Module>, FileError> {
        self.expect('{', "{ after the name of a section")?;
        let mut modules = Vec::new();
        while !self.accept('}')? {
            modules.push(self.module()?);
        }
        self.expect(';', "; after }")?;
        Ok(modules)
    }

    fn module(&mut self) -> Result<Module, FileError> {
        let class = self.text("a login module's class, or }")?;
        let line = self.line;
        let expected = "required, requisite, sufficient or optional after a login module's class";
        if !FLAGS.contains(&self.text(expected)?.to_lowercase().as_str()) {
            return Err(self.expected(expected));
        }
        let mut options = BTreeMap::new();
        while !self.accept(';')? {
            let key = self.text("an option, or ; after the last; put values in double quotes")?;
            self.expect('=', "= after the name of an option")?;
            let text = self.text("a value; put it in double quotes")?;
            options.insert(key, Value { text, line: self.line });
        }
        Ok(Module { class, line, options })
    }

    /// A word or a quoted string.
    fn text(&mut self, expected: &str) -> Result<String, FileError> {
        for quote in ['"', '\''] {
            if self.accept(quote)? {
                return self.quoted(quote);
            }
        }
        let is_in_word = |c: char| c.is_alphanumeric() || "$_-*.@".contains(c);
        let length = self.rest.find(|c| !is_in_word(c)).unwrap_or(self.rest.len());
        if length == 0 {
            return Err(self.expected(expected));
        }
        Ok(self.advance(length).to_owned())
    }

    fn quoted(&mut self, quote: char) -> Result<String, FileError> {
        let mut text = String::new();
        loop {
            match self.next_in_line()? {
                '\\' => text.push(self.escaped()?),
                c if c == quote => return Ok(text),
                c => text.push(c),
            }
        }
    }

    /// The escapes of Java's `StreamTokenizer`.
    fn escaped(&mut self) -> Result<char, FileError> {
        let digits_max = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        let digits = self.rest.bytes().take(digits_max).take_while(|c| matches!(c, b'0'..=b'7'));
        if let Ok(code) = u8::from_str_radix(self.advance(digits.count()), 8) {
            return Ok(code.into());
        }
        Ok(match self.next_in_line()? {
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other => other,
        })
    }

    fn next_in_line(&mut self) -> Result<char, FileError> {
        let next = self.rest.chars().next().filter(|c| !matches!(c, '\r' | '\n'));
        let next = next.ok_or_else(|| self.expected("a closing quote on this line"))?;
        self.advance(next.len_utf8());
        Ok(next)
    }

    fn expect(&mut self, mark: char, expected: &str) -> Result<(), FileError> {
        self.accept(mark)?.then_some(()).ok_or_else(|| self.expected(expected))
    }

    fn accept(&mut self, mark: char) -> Result<bool, FileError> {
        let is_next = self.has_more()? && self.rest.starts_with(mark);
        if is_next {
            self.advance(1);
        }
        Ok(is_next)
    }

    /// Skips blanks and comments.
    fn has_more(&mut self) -> Result<bool, FileError> {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            if self.rest.starts_with("//") {
                self.advance(self.rest.find(['\r', '\n']).unwrap_or(self.rest.len()));
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let length = comment.find("*/").ok_or_else(|| self.expected("*/ after /*"))?;
                self.advance(length + "/**/".len());
            } else if self.rest.starts_with('#') {
                return Err(self.expected("// for a comment, or double quotes around a value"));
            } else {
                return Ok(!self.rest.is_empty());
            }
        }
    }

    fn advance(&mut self, length: usize) -> &str {
        let passed;
        (passed, self.rest) = self.rest.split_at(length);
        self.line += passed.matches('\n').count();
        passed
    }

    fn expected(&self, what: &str) -> FileError {
        FileError::at(self.file, self.line, format_args!("expected {what}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn password(text: &str) -> Result<Option<String>, String> {
        let modules = section(Path::new("jaas"), text, "Server").map_err(|e| e.to_string())?;
        Ok(modules.map(|modules| modules[0].options["user_bob"].text.clone()))
    }

    #[test]
    fn a_file_is_read_as_people_write_it() {
        let cases = [
            (r#"Server{M required user_bob="pw";};"#, Some("pw")),
            ("\u{feff}Server {\r\n a.M REQUIRED\r\n user_bob = pw\r\n;\r\n};\r\n", Some("pw")),
            ("// é\nServer { /* a\n b */ M optional user_bob='p\"w'; // c\n};", Some("p\"w")),
            (r#"Server { M required "user_bob"="a\\\"\t\101\q//#;"; };"#, Some("a\\\"\tAq//#;")),
            ("Client { M required user_bob=no; }; Server { M required user_bob=1; };", Some("1")),
            ("Client { M required user_bob=no; };", None),
            ("", None),
        ];
        for (text, expected) in cases {
            assert_eq!(password(text), Ok(expected.map(str::to_owned)), "{text}");
        }
    }

    #[test]
    fn an_error_names_the_line_and_no_password() {
        let cases = [
            ("Server {\nM required\nuser_bob=\"hunter2;\n};", "jaas:3: expected a closing quote"),
            ("Server {\nM required user_bob=\"hunter2\"\n};", "jaas:3: expected an option, or ;"),
            ("Server {\nM required user_bob=a hunter2;};", "jaas:2: expected = after"),
            ("Server {\nM required user_bob=a#hunter2\n;};", "jaas:2: expected // for a comment"),
            ("Server {\nM user_bob=hunter2;};", "jaas:2: expected required,"),
            ("Server { M required user_bob=hunter2; }", "jaas:1: expected ; after }"),
            ("\n/*/ hunter2", "jaas:2: expected */"),
            ("Server {};\nServer {};", "jaas:2: a second section Server"),
        ];
        for (text, expected) in cases {
            let message = password(text).unwrap_err();
            assert!(message.starts_with(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
