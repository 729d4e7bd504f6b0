//! Just enough of DER to walk a structure that OpenSSL's bindings do not open.

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub tag: u8,
    pub content: &'a [u8],
    /// With its tag and length.
    pub whole: &'a [u8],
}

impl<'a> Value<'a> {
    /// The value at the start of `bytes`.
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let (&[tag, size], rest) = bytes.split_first_chunk()?;
        let (size, rest) = match size {
            0..=0x7f => (size.into(), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked((size & 0x7f).into())?;
                (big_endian(digits), rest)
            }
            _ => return None,
        };
        let content = rest.get(..size)?;
        Some(Self { tag, content, whole: &bytes[..bytes.len() - rest.len() + size] })
    }

    /// Of a sequence or a set.
    pub fn parts(self) -> Option<Vec<Self>> {
        let (mut parts, mut rest) = (Vec::new(), self.content);
        while !rest.is_empty() {
            let part = Self::first(rest)?;
            rest = &rest[part.whole.len()..];
            parts.push(part);
        }
        Some(parts)
    }

    /// An object identifier, as in `2.5.4.3`.
    pub fn dotted(self) -> Option<String> {
        let mut arcs = self.content.split_inclusive(|byte| byte & 0x80 == 0).map(|digits| {
            let push = |arc: u128, digit| Some(arc.checked_mul(128)? | u128::from(digit & 0x7f_u8));
            digits.iter().copied().try_fold(0, push)
        });
        // The first two share a number.
        let both = arcs.next()??;
        let first = (both / 40).min(2);
        let start = format!("{first}.{}", both - 40 * first);
        arcs.try_fold(start, |text, arc| Some(format!("{text}.{}", arc?)))
    }
}

pub fn big_endian(digits: &[u8]) -> usize {
    digits.iter().fold(0, |number, &digit| number << 8 | usize::from(digit))
}
