//! A Kerberos acceptor for SASL's GSSAPI mechanism (RFC 4752, on RFC 4121 and RFC 4120).
//!
//! ```text
//! client: ticket and authenticator     server: proof and a fresh key    (`acceptor`)
//! client: nothing                      server: "no security layer"      (`context`)
//! client: "no security layer"
//! ```
//!
//! A client that does not ask for the proof gets the offer at once.

mod acceptor;
mod context;
mod crypto;
mod der;
mod keytab;
mod messages;
mod replays;
#[cfg(test)]
mod tests;

pub use acceptor::{Clock, accept};
pub use context::Context;
pub use keytab::Service;
pub use replays::Replays;

/// Active Directory's tokens stay below 48,000 bytes.
const TOKEN_BYTES_MAX: usize = 64 << 10;

fn check_size(token: &[u8]) -> Result<(), crate::Refusal> {
    let oversized = crate::Refusal::Oversized { size: token.len(), limit: TOKEN_BYTES_MAX };
    (token.len() <= TOKEN_BYTES_MAX).then_some(()).ok_or(oversized)
}
