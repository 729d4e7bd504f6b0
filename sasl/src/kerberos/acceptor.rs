//! Judges a client's first token (RFC 4120, 3.2.3).

use parking_lot::Mutex;

use super::crypto::Key;
use super::messages::{AUTHENTICATOR_USAGE, Authenticator, Request, Ticket};
use super::replays::Novelty;
use super::{Context, Replays, Service};
use crate::Refusal;

/// In seconds.
#[derive(Clone, Copy)]
pub struct Clock {
    pub now: i64,
    pub skew: u32,
}

/// Also returns the server's proof, if the client asked for one.
pub fn accept(
    service: &Service,
    token: &[u8],
    Clock { now, skew }: Clock,
    replays: &Mutex<Replays>,
) -> Result<(Context, Option<Vec<u8>>), Refusal> {
    super::check_size(token)?;
    let request = Request::decode(token)?;
    let ticket = Ticket::decode(&service.open(&request.service, &request.ticket)?)?;
    let plain = ticket.session_key.decrypt(AUTHENTICATOR_USAGE, request.authenticator.bytes)?;
    let authenticator = Authenticator::decode(&plain)?;

    let (earliest, latest) = (now - i64::from(skew), now + i64::from(skew));
    let faults = [
        (ticket.client != authenticator.client, "came with another's authenticator"),
        (ticket.ends_at < earliest, "has expired"),
        (ticket.starts_at > latest || ticket.is_invalid, "is not yet valid"),
        (ticket.is_anonymous, "is anonymous"),
        (ticket.has_unchecked_path, "came through realms that the KDC has not checked"),
    ];
    let Ticket { client, session_key, .. } = ticket;
    if let Some(&(_, problem)) = faults.iter().find(|(is_found, _)| *is_found) {
        return Err(Refusal::Ticket { client, problem });
    }
    if !(earliest..=latest).contains(&authenticator.made_at) {
        return Err(Refusal::ClockSkew { client, seconds: now.abs_diff(authenticator.made_at) });
    }

    let wants_proof = request.wants_proof || authenticator.wants_proof;
    match replays.lock().note(request.authenticator.bytes, authenticator.made_at, earliest) {
        Novelty::New => {}
        // The proof carries a fresh key, without which a recording cannot finish the exchange.
        Novelty::Unknown if wants_proof => {}
        Novelty::Unknown | Novelty::Seen => return Err(Refusal::Replay(client)),
    }

    let sequence = authenticator.sequence;
    let key = authenticator.subkey.as_ref().unwrap_or(&session_key);
    if !wants_proof {
        return Ok((Context { client, key: key.clone(), is_own_key: false, sequence }, None));
    }
    let key = Key::random(key.kind())?;
    let proof = authenticator.reply(&session_key, &key, sequence)?;
    Ok((Context { client, key, is_own_key: true, sequence }, Some(proof)))
}
