//! DIGEST-MD5 (RFC 2831), for authentication only.

use std::collections::BTreeMap;

use openssl::hash::{MessageDigest, hash};
use openssl::{base64, memcmp, rand};

use crate::Refusal;

const REALM: &str = "zk-sasl-md5";
const URI: &str = "zookeeper/zk-sasl-md5";
/// Section 2.1.2.
const RESPONSE_BYTES_MAX: usize = 4096;

pub type Passwords = BTreeMap<String, String>;

pub struct Challenge {
    nonce: String,
}

impl Challenge {
    pub fn new() -> Result<Self, Refusal> {
        let mut random = [0; 30];
        rand::rand_bytes(&mut random)?;
        Ok(Self { nonce: base64::encode_block(&random) })
    }

    pub fn token(&self) -> Vec<u8> {
        format!(r#"realm="{REALM}",nonce="{}",charset=utf-8,algorithm=md5-sess"#, self.nonce).into()
    }

    /// Returns the user, and the server's proof that it knows the password too.
    pub fn verify(
        &self,
        token: &[u8],
        passwords: &Passwords,
    ) -> Result<(String, Vec<u8>), Refusal> {
        if token.len() > RESPONSE_BYTES_MAX {
            return Err(Refusal::Oversized { size: token.len(), limit: RESPONSE_BYTES_MAX });
        }
        let response = Response::parse(token).ok_or(Refusal::Malformed)?;
        let checks = [
            ("nonce", response.get("nonce") == self.nonce.as_bytes()),
            ("nc", response.get("nc") == b"00000001"),
            ("cnonce", !response.get("cnonce").is_empty()),
            ("realm", [b"", REALM.as_bytes()].contains(&response.get("realm"))),
            ("digest-uri", response.get("digest-uri").eq_ignore_ascii_case(URI.as_bytes())),
            ("qop", matches!(response.get("qop"), b"" | b"auth")),
            ("response", response.get("response").len() == 32),
        ];
        if let Some((directive, _)) = checks.iter().find(|(_, holds)| !holds) {
            return Err(Refusal::Directive(directive));
        }

        let user = response.get("username");
        let user = String::from_utf8(user.to_vec())
            .unwrap_or_else(|_| user.iter().copied().map(char::from).collect());
        // An unknown user costs the same work as a wrong password.
        let known = passwords.get(&user);
        let password = known.map_or("", String::as_str);
        // The RFC and Java hash ISO 8859-1 where it will do. Other clients always hash UTF-8.
        for encode in [latin1_if_possible, |text: &str| text.as_bytes().to_vec()] {
            let secret = md5(&[&encode(&user), response.get("realm"), &encode(password)])?;
            let expected = response.digest(&secret, "AUTHENTICATE")?;
            if memcmp::eq(&expected, response.get("response")) && known.is_some() {
                return Ok((user, [b"rspauth=", &*response.digest(&secret, "")?].concat()));
            }
        }
        Err(if known.is_some() { Refusal::WrongPassword(user) } else { Refusal::UnknownUser })
    }
}

struct Response(BTreeMap<String, Vec<u8>>);

impl Response {
    fn parse(mut rest: &[u8]) -> Option<Self> {
        let mut directives = BTreeMap::new();
        loop {
            rest = rest.trim_ascii_start();
            match rest {
                [] => return Some(Self(directives)),
                [b',', tail @ ..] => rest = tail,
                _ => {
                    let (key, tail) = rest.split_at(rest.iter().position(|&byte| byte == b'=')?);
                    let key = str::from_utf8(key.trim_ascii()).ok()?.to_ascii_lowercase();
                    let value;
                    (value, rest) = split_value(tail[1..].trim_ascii_start())?;
                    directives.insert(key, value).is_none().then_some(())?;
                }
            }
        }
    }

    fn get(&self, directive: &str) -> &[u8] {
        self.0.get(directive).map_or(&[], Vec::as_slice)
    }

    /// Section 2.1.2.1. The authorisation id is hashed, but never becomes the client's name.
    fn digest(&self, secret: &[u8], method: &str) -> Result<Vec<u8>, Refusal> {
        let (nonce, cnonce) = (self.get("nonce"), self.get("cnonce"));
        let mut a1 = vec![secret, nonce, cnonce];
        a1.extend(self.0.get("authzid").map(Vec::as_slice));
        let (a1, a2) = (md5_hex(&a1)?, md5_hex(&[method.as_bytes(), self.get("digest-uri")])?);
        md5_hex(&[&a1, nonce, self.get("nc"), cnonce, b"auth", &a2])
    }
}

fn split_value(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let Some(mut rest) = text.strip_prefix(b"\"") else {
        let length = text.iter().position(|&byte| byte == b',').unwrap_or(text.len());
        return Some((text[..length].trim_ascii().to_vec(), &text[length..]));
    };
    let mut value = Vec::new();
    loop {
        match rest {
            [] => return None,
            [b'"', tail @ ..] => return Some((value, tail)),
            [b'\\', byte, tail @ ..] | [byte, tail @ ..] => {
                value.push(*byte);
                rest = tail;
            }
        }
    }
}

fn latin1_if_possible(text: &str) -> Vec<u8> {
    text.chars().map(u8::try_from).collect::<Result<_, _>>().unwrap_or_else(|_| text.into())
}

fn md5(parts: &[&[u8]]) -> Result<Vec<u8>, Refusal> {
    Ok(hash(MessageDigest::md5(), &parts.join(&b':'))?.to_vec())
}

fn md5_hex(parts: &[&[u8]]) -> Result<Vec<u8>, Refusal> {
    Ok(md5(parts)?.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{damaged, seeded};

    const FIELDS: &str = r#"username="bob",realm="zk-sasl-md5",nonce="N",nc=00000001,cnonce="C",
        digest-uri="zookeeper/zk-sasl-md5",qop=auth"#;

    fn signed(fields: &str, user: &str, password: &str) -> String {
        let response = Response::parse(fields.as_bytes()).unwrap();
        let secret = md5(&[user.as_bytes(), response.get("realm"), password.as_bytes()]).unwrap();
        let digest = response.digest(&secret, "AUTHENTICATE").unwrap();
        format!("{fields},response={}", String::from_utf8(digest).unwrap())
    }

    fn verify(token: &[u8]) -> Result<String, Refusal> {
        let passwords = [("bob".into(), "pw".into())].into();
        Challenge { nonce: "N".into() }.verify(token, &passwords).map(|(user, _)| user)
    }

    #[test]
    fn the_digests_are_those_of_the_rfcs_example() {
        let response = Response::parse(
            br#"nonce="OA6MG9tEQGm2hh",nc=00000001,cnonce="OA6MHXh6VqTrRk",
                digest-uri="imap/elwood.innosoft.com""#,
        )
        .unwrap();
        let secret = md5(&[b"chris", b"elwood.innosoft.com", b"secret"]).unwrap();
        let digest = |method| response.digest(&secret, method).unwrap();
        assert_eq!(digest("AUTHENTICATE"), b"d388dad90d4bbd760a152321f2143af7");
        assert_eq!(digest(""), b"ea40f60335c427b5527b84dbabcdfffd");
    }

    #[test]
    fn only_the_right_answer_to_this_challenge_is_believed() {
        let cases = [
            ("qop=auth", "qop=auth", "bob", "pw", Ok("bob".into())),
            ("qop=auth", r#"authzid="super""#, "bob", "pw", Ok("bob".into())),
            ("bob", "bob", "bob", "other", Err(Refusal::WrongPassword("bob".into()))),
            ("bob", "eve", "eve", "", Err(Refusal::UnknownUser)),
            ("\"N\"", "\"M\"", "bob", "pw", Err(Refusal::Directive("nonce"))),
            ("01", "02", "bob", "pw", Err(Refusal::Directive("nc"))),
            ("zookeeper/", "imap/", "bob", "pw", Err(Refusal::Directive("digest-uri"))),
            ("=auth", "=auth-conf", "bob", "pw", Err(Refusal::Directive("qop"))),
        ];
        for (old, new, user, password, expected) in cases {
            let token = signed(&FIELDS.replace(old, new), user, password);
            assert_eq!(verify(token.as_bytes()), expected, "{token}");
        }
        let twice = signed(FIELDS, "bob", "pw") + ",username=eve";
        assert_eq!(verify(twice.as_bytes()), Err(Refusal::Malformed));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_damage_gets_round_the_password(token in damaged(signed(FIELDS, "bob", "other"))) {
            prop_assert!(verify(&token).is_err());
        }
    }
}
