//! From a Kerberos principal to the name in ACLs, by `security.auth_to_local`.

use std::str::FromStr;

use regex_lite::Regex;

use crate::Refusal;

const RULE_SYNTAX: &str =
    r"^(?:DEFAULT|RULE:\[([12]):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Naming {
    pub rules: Rules,
    pub removes_host: bool,
    pub removes_realm: bool,
}

impl Naming {
    /// A principal that no rule shortens keeps its whole name.
    pub(crate) fn name(&self, whole: &str, default_realm: Option<&str>) -> Result<String, Refusal> {
        let Some((local, realm)) = whole.split_once('@') else { return Ok(whole.to_owned()) };
        let parts: Vec<&str> = [realm].into_iter().chain(local.split('/')).collect();
        if parts.len() > 3 || realm.contains(['/', '@']) {
            return Err(Refusal::Name(whole.to_owned()));
        }
        let short = self.rules.list.iter().find_map(|rule| rule.apply(&parts, default_realm));
        let Some(mut name) = short.filter(|name| !name.is_empty() && !name.contains(['/', '@']))
        else {
            return Ok(whole.to_owned());
        };
        if let Some(host) = parts.get(2).filter(|_| !self.removes_host) {
            name.extend(["/", host]);
        }
        if !self.removes_realm {
            name.extend(["@", realm]);
        }
        Ok(name)
    }
}

#[derive(Clone, Debug)]
pub struct Rules {
    text: String,
    list: Vec<Rule>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("rule {number}: {problem}")]
pub struct InvalidRule {
    number: usize,
    problem: String,
}

impl Default for Rules {
    fn default() -> Self {
        Self { text: "DEFAULT".into(), list: vec![Rule::Default] }
    }
}

impl PartialEq for Rules {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl FromStr for Rules {
    type Err = InvalidRule;

    fn from_str(text: &str) -> Result<Self, InvalidRule> {
        let syntax = Regex::new(RULE_SYNTAX).expect("the pattern is valid");
        let (mut rest, mut list) = (text.trim(), Vec::new());
        while !rest.is_empty() {
            let invalid = |problem| InvalidRule { number: list.len() + 1, problem };
            let found = syntax.captures(rest).ok_or_else(|| {
                invalid("expected DEFAULT or RULE:[1 or 2:FORMAT](REGEX)s/REGEX/TEXT/".into())
            })?;
            list.push(Rule::new(&found).map_err(invalid)?);
            rest = rest[found[0].len()..].trim_start();
        }
        Ok(Self { text: text.to_owned(), list })
    }
}

#[derive(Clone, Debug)]
enum Rule {
    Default,
    Custom { components: usize, format: Template, filter: Option<Regex>, edit: Option<Edit> },
}

#[derive(Clone, Debug)]
struct Edit {
    from: Regex,
    to: Template,
    repeats: bool,
}

impl Rule {
    fn new(found: &regex_lite::Captures) -> Result<Self, String> {
        let group = |index| found.get(index).map(|text| text.as_str());
        let regex = |text: &str| Regex::new(text).map_err(|error| error.to_string());
        let components = match group(1) {
            None => return Ok(Self::Default),
            Some("1") => 1,
            Some(_) => 2,
        };
        let edit = group(4).map(regex).transpose()?.map(|from| {
            let to = Template::new(&found[5], from.captures_len())?;
            Ok::<_, String>(Edit { from, to, repeats: group(6).is_some() })
        });
        Ok(Self::Custom {
            components,
            format: Template::new(&found[2], components + 1)?,
            filter: group(3).map(|text| regex(&format!("^(?:{text})$"))).transpose()?,
            edit: edit.transpose()?,
        })
    }

    /// `parts` are the realm and then the components.
    fn apply(&self, parts: &[&str], default_realm: Option<&str>) -> Option<String> {
        let Self::Custom { components, format, filter, edit } = self else {
            return (Some(parts[0]) == default_realm).then(|| parts[1].to_owned());
        };
        let name = (parts.len() == components + 1).then(|| format.fill(|index| parts[index]))?;
        filter.as_ref().is_none_or(|filter| filter.is_match(&name)).then_some(())?;
        let Some(Edit { from, to, repeats }) = edit else { return Some(name) };
        let replace = |found: &regex_lite::Captures| {
            to.fill(|index| found.get(index).map_or("", |text| text.as_str()))
        };
        Some(from.replacen(&name, if *repeats { 0 } else { 1 }, replace).into_owned())
    }
}

/// Text in which `$0` to `$9` stand for values, and a backslash quotes, as in Java.
#[derive(Clone, Debug)]
struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Literal(char),
    Value(usize),
}

impl Template {
    fn new(text: &str, values: usize) -> Result<Self, String> {
        let (mut characters, mut pieces) = (text.chars(), Vec::new());
        while let Some(character) = characters.next() {
            pieces.push(match character {
                '$' => match characters.next().and_then(|digit| digit.to_digit(10)) {
                    Some(index) if (index as usize) < values => Piece::Value(index as usize),
                    _ => return Err(format!("expected $0 to ${} in {text:?}", values - 1)),
                },
                '\\' => Piece::Literal(characters.next().unwrap_or('\\')),
                other => Piece::Literal(other),
            });
        }
        Ok(Self(pieces))
    }

    fn fill<'a>(&self, value: impl Fn(usize) -> &'a str) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            match *piece {
                Piece::Literal(character) => text.push(character),
                Piece::Value(index) => text.push_str(value(index)),
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn principals_get_zookeepers_names() {
        let hadoop = r"RULE:[2:$1@$0](nn@.*B)s/.*/hdfs/ RULE:[1:$1@$0](.*@B)s/@.*//DEFAULT";
        let cases = [
            ("DEFAULT", false, false, "bob/h@A", "bob/h@A"),
            ("DEFAULT", true, false, "bob/h@A", "bob@A"),
            ("DEFAULT", false, true, "bob/h@A", "bob/h"),
            ("DEFAULT", true, true, "bob/h@A", "bob"),
            ("DEFAULT", true, true, "bob/h@B", "bob/h@B"),
            ("DEFAULT", true, true, "bob/h", "bob/h"),
            (hadoop, true, true, "nn/h@B", "hdfs"),
            (hadoop, false, false, "nn/h@B", "hdfs/h@B"),
            (hadoop, true, true, "xnn/h@B", "xnn/h@B"),
            (hadoop, true, true, "bob@B", "bob"),
            (hadoop, true, true, "bob@A", "bob"),
            ("RULE:[1:$1]s/(o)/$1_x/g", true, true, "bobo@B", "bo_xbo_x"),
            ("RULE:[1:$1@$0] DEFAULT", true, true, "bob@A", "bob@A"),
        ];
        for (rules, removes_host, removes_realm, principal, expected) in cases {
            let naming = Naming { rules: rules.parse().unwrap(), removes_host, removes_realm };
            assert_eq!(naming.name(principal, Some("A")).unwrap(), expected, "{rules} {principal}");
        }
        assert!(Naming::default().name("a/b/c@A", Some("A")).is_err());
    }

    #[test]
    fn a_wrong_rule_is_named() {
        let error = |text: &str| text.parse::<Rules>().unwrap_err().to_string();
        assert!(error("DEFAULT RULE:1").starts_with("rule 2: expected DEFAULT or RULE"));
        assert_eq!(error("RULE:[1:$2]"), r#"rule 1: expected $0 to $1 in "$2""#);
        assert!(error("RULE:[1:$1]([)").starts_with("rule 1: "));
    }
}
