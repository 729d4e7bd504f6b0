//! A distinguished name as Java's `X500Principal.getName()` writes it, since that is what x509 ACLs
//! hold. OpenSSL's own RFC 2253 form has other keywords and other escapes.

use crate::der::Value;
use crate::hex;

const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

const UTF8_STRING: u8 = 12;
const PRINTABLE_STRING: u8 = 19;
const T61_STRING: u8 = 20;
const IA5_STRING: u8 = 22;
const GENERAL_STRING: u8 = 27;
const BMP_STRING: u8 = 30;

/// `None` if it is malformed.
pub fn rfc_2253(name: &[u8]) -> Option<String> {
    let relative = |set: Value| join(set.parts()?.into_iter().map(attribute), "+");
    join(Value::first(name)?.parts()?.into_iter().rev().map(relative), ",")
}

fn join(parts: impl Iterator<Item = Option<String>>, separator: &str) -> Option<String> {
    Some(parts.collect::<Option<Vec<_>>>()?.join(separator))
}

fn attribute(pair: Value) -> Option<String> {
    let [kind, value] = pair.parts()?[..] else { return None };
    let kind = kind.dotted()?;
    let Some((_, keyword)) = KEYWORDS.iter().find(|(known, _)| *known == kind) else {
        return Some(format!("{kind}=#{}", hex(value.whole)));
    };
    let text = match value.tag {
        UTF8_STRING => String::from_utf8(value.content.into()).ok()?,
        PRINTABLE_STRING | T61_STRING | IA5_STRING | GENERAL_STRING => {
            value.content.iter().copied().map(char::from).collect()
        }
        BMP_STRING => {
            let (units, []) = value.content.as_chunks() else { return None };
            let units = units.iter().copied().map(u16::from_be_bytes);
            char::decode_utf16(units).collect::<Result<_, _>>().ok()?
        }
        _ => return Some(format!("{keyword}=#{}", hex(value.whole))),
    };
    Some(format!("{keyword}={}", escape(&text)))
}

fn escape(text: &str) -> String {
    let blanks = [' ', '\r'];
    let inner =
        text.len() - text.trim_start_matches(blanks).len()..text.trim_end_matches(blanks).len();
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        match character {
            '\0' => escaped.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(character) || !inner.contains(&at) => {
                escaped.extend(['\\', character]);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
