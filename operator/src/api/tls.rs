use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::schema::OBJECT_NAME;

const HOUR_SECONDS: i64 = 3600;
const UNIT_SECONDS: [(char, i64); 3] = [('h', HOUR_SECONDS), ('m', 60), ('s', 1)];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
// A CA is renewed with a third of its life left, and must outlast the last certificate it signed.
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "duration(self.certificateLifetime).getSeconds() * 3 \
        <= duration(self.caLifetime).getSeconds()",
    "fieldPath": ".certificateLifetime",
    "message": "it may be at most a third of caLifetime",
}]))]
pub struct InternalTls {
    /// A Secret of yours with `tls.crt`, `tls.key` and `ca.crt`, such as cert-manager writes, to use
    /// in place of the operator's CA. The certificate must be valid for
    /// `*.NAME-peers.NAMESPACE.svc`, as both a server and a client. The names `NAME-tls` and
    /// `NAME-ca` are the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub secret_name: Option<String>,
    /// How long a certificate from the operator's CA lasts, in whole `h`, `m` and `s`: from a minute
    /// to a third of `caLifetime`. It is renewed when a third is left.
    #[schemars(schema_with = "lifetime")]
    pub certificate_lifetime: Lifetime,
    /// How long the operator's CA lasts, in whole `h`, `m` and `s`. It is renewed when a third is
    /// left.
    #[schemars(schema_with = "lifetime")]
    pub ca_lifetime: Lifetime,
}

impl Default for InternalTls {
    fn default() -> Self {
        let days = |count: i64| Lifetime { seconds: count * 24 * HOUR_SECONDS };
        Self { secret_name: None, certificate_lifetime: days(90), ca_lifetime: days(3650) }
    }
}

/// A duration as Go writes it, such as `2160h` or `1m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Lifetime {
    seconds: i64,
}

impl Lifetime {
    pub fn seconds(self) -> i64 {
        self.seconds
    }
}

impl TryFrom<String> for Lifetime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let term_seconds = |term: &str| {
            UNIT_SECONDS.into_iter().find_map(|(unit, seconds)| {
                Some(i64::from(term.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds)
            })
        };
        let seconds = text.split_inclusive(char::is_alphabetic).map(term_seconds).sum();
        match seconds {
            Some(seconds @ 1..) => Ok(Self { seconds }),
            _ => Err(format!("{text:?} is not a lifetime such as 2160h or 1m30s")),
        }
    }
}

impl From<Lifetime> for String {
    fn from(lifetime: Lifetime) -> Self {
        match lifetime.seconds() {
            seconds if seconds % HOUR_SECONDS == 0 => {
                format!("{}h", seconds / HOUR_SECONDS)
            }
            seconds => format!("{seconds}s"),
        }
    }
}

/// The digits are few enough that the sum stays within CEL's 292 years.
fn lifetime(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "string",
        "minLength": 2,
        "maxLength": 25,
        "pattern": "^([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$",
        "x-kubernetes-validations": [
            { "rule": "duration(self) >= duration('1m')", "message": "it must be at least 1m" },
        ],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lifetimes_are_whole_hours_minutes_and_seconds() {
        let seconds = |text: &str| Some(Lifetime::try_from(text.to_owned()).ok()?.seconds());
        assert_eq!(seconds("2160h"), Some(7_776_000));
        assert_eq!(seconds("1h02m3s"), Some(3723));
        assert_eq!(seconds("999999h9999999m999999999s"), Some(5_199_996_339));
        for text in ["", "0s", "90", "1.5h", "90d", "5ms", "-1h"] {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
