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
use crate::{Certificate, ClientAuth, Error, KeyStore, Options};

/// A client that has several keys picks one by the authorities' names. A longer list would outgrow
/// what clients take.
const AUTHORITIES_NAMED_MAX: usize = 32;

/// Who we are and whom we trust, for either end of a connection.
#[derive(Clone, Debug)]
pub struct Credentials {
    context: SslContext,
    pub certificate: Certificate,
    pub authorities: Vec<Certificate>,
    pub client_auth: ClientAuth,
}

impl Credentials {
    pub fn new(keys: &KeyStore, authorities: Vec<Certificate>) -> Result<Self, Error> {
        Self::with_options(keys, authorities, &Options::default())
    }

    pub fn with_options(
        keys: &KeyStore,
        authorities: Vec<Certificate>,
        options: &Options,
    ) -> Result<Self, Error> {
        let context = context(Some(keys), &authorities, options)?;
        let (certificate, client_auth) = (keys.certificate().clone(), options.client_auth);
        Ok(Self { context, certificate, authorities, client_auth })
    }

    /// The server's certificate has to be trusted, and to name `host` if one is given.
    pub async fn connect<S>(&self, socket: S, host: Option<&str>) -> io::Result<Stream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        Dialer(self.context.clone()).connect(socket, host).await
    }

    /// With the certificate that the client showed, which is trusted.
    pub async fn accept<S>(&self, socket: S) -> io::Result<(Stream<S>, Option<Certificate>)>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.context)?;
        session.set_verify(self.client_auth.verify_mode());
        let mut stream = Stream::new(session, socket)?;
        Pin::new(&mut stream).accept().await.map_err(|error| explain(&stream, error))?;
        let certificate = stream.ssl().peer_certificate().map(Certificate);
        Ok((stream, certificate))
    }
}

/// The dialling end alone, which need have no certificate.
#[derive(Clone, Debug)]
pub struct Dialer(SslContext);

impl Dialer {
    pub fn new(
        keys: Option<&KeyStore>,
        authorities: &[Certificate],
        options: &Options,
    ) -> Result<Self, Error> {
        context(keys, authorities, options).map(Self)
    }

    /// The server's certificate has to be trusted, and to name `host` if one is given.
    pub async fn connect<S>(&self, socket: S, host: Option<&str>) -> io::Result<Stream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.0)?;
        session.set_verify(SslVerifyMode::PEER);
        host.into_iter().try_for_each(|host| demand_host(session.param_mut(), host))?;
        let mut stream = Stream::new(session, socket)?;
        Pin::new(&mut stream).connect().await.map_err(|error| explain(&stream, error))?;
        Ok(stream)
    }
}

/// A write to its streams may be partial, and be retried with a buffer that has moved or grown. What
/// is reported as written has reached the socket, so nothing needs a flush.
fn context(
    keys: Option<&KeyStore>,
    authorities: &[Certificate],
    options: &Options,
) -> Result<SslContext, Error> {
    let mut context = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    if let Some(keys) = keys {
        context.set_certificate(&keys.certificate().0)?;
        for issuer in &keys.chain[1..] {
            context.add_extra_chain_cert(issuer.0.clone())?;
        }
        context.set_private_key(&keys.key)?;
    }
    context.set_cert_store(store_of(authorities, X509VerifyParam::new()?.as_ref())?);
    if authorities.len() <= AUTHORITIES_NAMED_MAX {
        authorities.iter().try_for_each(|authority| context.add_client_ca(&authority.0))?;
    }
    options.apply(&mut context)?;
    // A resumed session would skip the check of a certificate that may have expired since.
    context.set_session_cache_mode(SslSessionCacheMode::OFF);
    context.set_options(SslOptions::NO_TICKET | SslOptions::NO_RENEGOTIATION);
    context.set_num_tickets(0)?;
    // Otherwise each record takes two system calls.
    context.set_read_ahead(true);
    Ok(context.build().into_context())
}

fn explain<S>(stream: &Stream<S>, error: ssl::Error) -> io::Error {
    let cause = match (stream.ssl().verify_result(), error.ssl_error()) {
        (X509VerifyResult::OK, Some(errors)) => crate::reason(errors).to_owned(),
        (X509VerifyResult::OK, None) => error.to_string(),
        (verdict, _) => format!("its certificate is refused: {}", verdict.error_string()),
    };
    io::Error::other(format!("the TLS handshake failed: {cause}"))
}
