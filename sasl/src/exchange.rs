use crate::login::Login;
use crate::{Authenticator, Refusal, digest_md5, kerberos};

/// One connection's way to a name. It takes at most three tokens, and keeps none of them.
#[derive(Default)]
pub struct Exchange(Stage);

#[derive(Default)]
enum Stage {
    #[default]
    New,
    Challenged(Box<digest_md5::Challenge>),
    /// The server has proved who it is, and waits for an empty token.
    Proved(Box<kerberos::Context>),
    Offered(Box<kerberos::Context>),
    Ended,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Challenge(Vec<u8>),
    /// Clients tell an empty last token from none.
    Done {
        name: String,
        token: Option<Vec<u8>>,
    },
}

impl Exchange {
    /// Takes the client's next token, at `now` seconds of Unix time. A refusal ends the exchange.
    pub fn step(
        &mut self,
        authenticator: &Authenticator,
        token: &[u8],
        now: i64,
    ) -> Result<Step, Refusal> {
        let (settings, login) = (&authenticator.settings, authenticator.login());
        let done = |proved: &str, token| {
            let own_realm = match &*login {
                Login::Kerberos(service) => Some(service.realm()),
                Login::Passwords(_) => None,
            };
            let default_realm = settings.krb5.default_realm.as_deref().or(own_realm);
            Ok(Step::Done { name: settings.naming.name(proved, default_realm)?, token })
        };
        let offer = |context: Box<kerberos::Context>| {
            context.offer().map(|offer| (offer, Stage::Offered(context)))
        };

        let (challenge, next) = match (std::mem::replace(&mut self.0, Stage::Ended), &*login) {
            // A first token would be an old response, to which RFC 2831 allows a new challenge.
            (Stage::New, Login::Passwords(_)) => {
                let challenge = digest_md5::Challenge::new()?;
                (challenge.token(), Stage::Challenged(challenge.into()))
            }
            (Stage::Challenged(challenge), Login::Passwords(passwords)) => {
                let (user, proof) = challenge.verify(token, passwords)?;
                return done(&user, Some(proof));
            }
            (Stage::Challenged(_), Login::Kerberos(_)) => {
                return Err(Refusal::NotKerberos);
            }
            (Stage::New, Login::Kerberos(service)) => {
                let clock = kerberos::Clock { now, skew: settings.krb5.clock_skew_seconds };
                match kerberos::accept(service, token, clock, &authenticator.replays)? {
                    (context, Some(proof)) => (proof, Stage::Proved(context.into())),
                    (context, None) => offer(context.into())?,
                }
            }
            (Stage::Proved(context), _) if token.is_empty() => offer(context)?,
            (Stage::Proved(_), _) => return Err(Refusal::Malformed),
            (Stage::Offered(context), _) => return done(context.finish(token)?, None),
            (Stage::Ended, _) => return Err(Refusal::Ended),
        };
        self.0 = next;
        Ok(Step::Challenge(challenge))
    }
}
