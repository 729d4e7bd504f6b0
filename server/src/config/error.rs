use std::fmt;
use std::path::{Path, PathBuf};

/// Why a member cannot start with these files: the place, the fault and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct ConfigError {
    place: Place,
    problem: String,
}

impl ConfigError {
    pub(super) fn new(place: Place, problem: impl fmt::Display) -> Self {
        Self { place, problem: problem.to_string() }
    }
}

/// What is wrong with a value, worded to follow it: "expected true or false".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }
}

/// A file, or one line of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub file: PathBuf,
    pub line: Option<usize>,
}

impl Place {
    pub fn file(file: &Path) -> Self {
        Self { file: file.to_owned(), line: None }
    }

    pub fn line(file: &Path, line: usize) -> Self {
        Self { file: file.to_owned(), line: Some(line) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}
