use std::io;
use std::pin::Pin;

use openssl::ssl::{
    self, Ssl, SslAcceptor, SslContext, SslMethod, SslOptions, SslSessionCacheMode, SslVerifyMode,
};
use openssl::x509::X509VerifyResult;
use openssl::x509::verify::X509VerifyParam;
use tokio::io::{AsyncRead, AsyncWrite};
pub use tokio_openssl::SslStream as Stream;

use crate::certificate::{demand_host, store_of};
use crate::{Certificate, Error, KeyStore};

/// Who we are and whom we trust, for either end of a connection. It speaks TLS 1.2 and 1.3.
#[derive(Clone, Debug)]
pub struct Credentials {
    context: SslContext,
    pub certificate: Certificate,
    pub authorities: Vec<Certificate>,
}

impl Credentials {
    pub fn new(keys: &KeyStore, authorities: Vec<Certificate>) -> Result<Self, Error> {
        let mut context = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
        context.set_certificate(&keys.certificate().0)?;
        for issuer in &keys.chain[1..] {
            context.add_extra_chain_cert(issuer.0.clone())?;
        }
        context.set_private_key(&keys.key)?;
        context.set_cert_store(store_of(&authorities, X509VerifyParam::new()?.as_ref())?);
        context.set_verify(SslVerifyMode::PEER);
        // A resumed session would skip the check of a certificate that may have expired since.
        context.set_session_cache_mode(SslSessionCacheMode::OFF);
        context.set_options(SslOptions::NO_TICKET | SslOptions::NO_RENEGOTIATION);
        context.set_num_tickets(0)?;
        // Otherwise each record takes two system calls.
        context.set_read_ahead(true);
        let (context, certificate) = (context.build().into_context(), keys.certificate().clone());
        Ok(Self { context, certificate, authorities })
    }

    /// The server's certificate has to be trusted, and to name `host` if one is given.
    pub async fn connect<S>(&self, socket: S, host: Option<&str>) -> io::Result<Stream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.context)?;
        host.into_iter().try_for_each(|host| demand_host(session.param_mut(), host))?;
        let mut stream = Stream::new(session, socket)?;
        Pin::new(&mut stream).connect().await.map_err(|error| explain(&stream, error))?;
        Ok(stream)
    }

    /// A client may show no certificate. One that it does show is trusted, or the handshake fails.
    pub async fn accept<S>(&self, socket: S) -> io::Result<(Stream<S>, Option<Certificate>)>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut stream = Stream::new(Ssl::new(&self.context)?, socket)?;
        Pin::new(&mut stream).accept().await.map_err(|error| explain(&stream, error))?;
        let certificate = stream.ssl().peer_certificate().map(Certificate);
        Ok((stream, certificate))
    }
}

fn explain<S>(stream: &Stream<S>, error: ssl::Error) -> io::Error {
    let cause = match (stream.ssl().verify_result(), error.ssl_error()) {
        (X509VerifyResult::OK, Some(errors)) => crate::reason(errors).to_owned(),
        (X509VerifyResult::OK, None) => error.to_string(),
        (verdict, _) => format!("its certificate is refused: {}", verdict.error_string()),
    };
    io::Error::other(format!("the TLS handshake failed: {cause}"))
}
