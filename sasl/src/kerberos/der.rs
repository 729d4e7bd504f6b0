//! As much of DER as Kerberos uses: one-byte tags, and sequences of numbered fields.

use crate::Refusal::{self, Malformed};

pub const INTEGER: u8 = 0x02;
pub const BITS: u8 = 0x03;
pub const OCTETS: u8 = 0x04;
pub const TIME: u8 = 0x18;
pub const STRING: u8 = 0x1b;
pub const SEQUENCE: u8 = 0x30;
pub const APPLICATION: u8 = 0x60;
const FIELD: u8 = 0xa0;

/// The first element's tag and contents, and what follows it.
pub fn split(bytes: &[u8]) -> Result<(u8, &[u8], &[u8]), Refusal> {
    let (&[tag, first], rest) = bytes.split_first_chunk().ok_or(Malformed)?;
    let (length, rest) = match first {
        0..=0x7f => (first.into(), rest),
        0x81..=0x84 => {
            let (digits, rest) = rest.split_at_checked((first - 0x80).into()).ok_or(Malformed)?;
            (digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit)), rest)
        }
        _ => return Err(Malformed),
    };
    let (contents, rest) = rest.split_at_checked(length).ok_or(Malformed)?;
    Ok((tag, contents, rest))
}

pub fn contents(tag: u8, bytes: &[u8]) -> Result<&[u8], Refusal> {
    let (found, contents, _) = split(bytes)?;
    (found == tag).then_some(contents).ok_or(Malformed)
}

/// The fields of a sequence, by number. No message has more than eleven.
pub struct Fields<'a>([Option<&'a [u8]>; 11]);

impl<'a> Fields<'a> {
    pub fn of_message(number: u8, bytes: &'a [u8]) -> Result<Self, Refusal> {
        Self::new(contents(APPLICATION | number, bytes)?)
    }

    fn new(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let (mut rest, mut fields) = (contents(SEQUENCE, bytes)?, [None; 11]);
        while !rest.is_empty() {
            let (tag, field, tail) = split(rest)?;
            let place = fields.get_mut(usize::from(tag.wrapping_sub(FIELD))).ok_or(Malformed)?;
            place.replace(field).is_none().then_some(()).ok_or(Malformed)?;
            rest = tail;
        }
        Ok(Self(fields))
    }

    pub fn optional<T>(
        &self,
        number: usize,
        read: impl Fn(&Self, usize) -> Result<T, Refusal>,
    ) -> Result<Option<T>, Refusal> {
        self.0[number].map(|_| read(self, number)).transpose()
    }

    pub fn element(&self, number: usize) -> Result<&'a [u8], Refusal> {
        self.0[number].ok_or(Malformed)
    }

    pub fn get(&self, number: usize, tag: u8) -> Result<&'a [u8], Refusal> {
        contents(tag, self.element(number)?)
    }

    pub fn fields(&self, number: usize) -> Result<Self, Refusal> {
        Self::new(self.element(number)?)
    }

    pub fn integer(&self, number: usize) -> Result<i64, Refusal> {
        match self.get(number, INTEGER)? {
            [first, rest @ ..] if rest.len() < 8 => {
                Ok(rest.iter().fold((*first as i8).into(), |sum, &byte| sum << 8 | i64::from(byte)))
            }
            _ => Err(Malformed),
        }
    }

    /// Flag 0 is the highest bit.
    pub fn flags(&self, number: usize) -> Result<u32, Refusal> {
        let bits = self.get(number, BITS)?.get(1..).ok_or(Malformed)?;
        Ok(u32::from_be_bytes(std::array::from_fn(|at| bits.get(at).copied().unwrap_or(0))))
    }

    /// `YYYYMMDDhhmmssZ` as Unix time.
    pub fn time(&self, number: usize) -> Result<i64, Refusal> {
        let text = self.get(number, TIME)?.strip_suffix(b"Z");
        let text = text.filter(|text| text.len() == 14 && text.iter().all(u8::is_ascii_digit));
        let text = text.ok_or(Malformed)?;
        let pair = |at: usize| i64::from(text[at] - b'0') * 10 + i64::from(text[at + 1] - b'0');
        // With years that start in March, the leap day comes last.
        let months = (pair(0) * 100 + pair(2)) * 12 + pair(4) - 3;
        let (year, month) = (months / 12, months % 12);
        let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
        const DAYS_BEFORE_1970: i64 = 719_468;
        let days = days + pair(6) - 1 - DAYS_BEFORE_1970;
        Ok(((days * 24 + pair(8)) * 60 + pair(10)) * 60 + pair(12))
    }
}

pub fn element(tag: u8, contents: &[u8]) -> Vec<u8> {
    let length = contents.len().to_be_bytes();
    let digits = &length[contents.len().leading_zeros() as usize / 8..];
    match contents.len() {
        short @ 0..0x80 => [&[tag, short as u8], contents].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], digits, contents].concat(),
    }
}

pub fn integer(value: u32) -> Vec<u8> {
    let value = u64::from(value);
    // One leading zero bit stays, as the sign.
    let skipped = (value.leading_zeros() as usize - 1) / 8;
    element(INTEGER, &value.to_be_bytes()[skipped..])
}

pub fn sequence(fields: &[(u8, Vec<u8>)]) -> Vec<u8> {
    let fields = fields.iter().flat_map(|(number, field)| element(FIELD | number, field));
    element(SEQUENCE, &fields.collect::<Vec<_>>())
}

pub fn message(number: u8, fields: &[(u8, Vec<u8>)]) -> Vec<u8> {
    element(APPLICATION | number, &sequence(fields))
}
