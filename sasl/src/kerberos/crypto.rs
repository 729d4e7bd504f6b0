//! Kerberos's four AES encryption types (RFC 3961, 3962 and 8009), put together from OpenSSL's
//! AES-CTS and HMAC.

use openssl::cipher::Cipher;
use openssl::cipher_ctx::CipherCtx;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use openssl::symm::Mode;
use openssl::{memcmp, rand};

use crate::Refusal;

const BLOCK: usize = 16;
const ZERO_IV: [u8; BLOCK] = [0; BLOCK];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Aes128Sha1 = 17,
    Aes256Sha1 = 18,
    Aes128Sha256 = 19,
    Aes256Sha384 = 20,
}

impl Kind {
    pub const ALL: [Self; 4] =
        [Self::Aes128Sha1, Self::Aes256Sha1, Self::Aes128Sha256, Self::Aes256Sha384];

    pub fn new(number: i64) -> Result<Self, Refusal> {
        let kind = Self::ALL.into_iter().find(|&kind| kind as i64 == number);
        kind.ok_or(Refusal::EncryptionType(number))
    }

    pub fn checksum_bytes(self) -> usize {
        match self {
            Self::Aes128Sha1 | Self::Aes256Sha1 => 12,
            Self::Aes128Sha256 => 16,
            Self::Aes256Sha384 => 24,
        }
    }

    fn key_bytes(self) -> usize {
        match self {
            Self::Aes128Sha1 | Self::Aes128Sha256 => 16,
            Self::Aes256Sha1 | Self::Aes256Sha384 => 32,
        }
    }

    fn is_sha1(self) -> bool {
        matches!(self, Self::Aes128Sha1 | Self::Aes256Sha1)
    }

    fn hmac(self, key: &[u8], data: &[u8], length: usize) -> Result<Vec<u8>, ErrorStack> {
        let digest = match self {
            Self::Aes128Sha1 | Self::Aes256Sha1 => MessageDigest::sha1(),
            Self::Aes128Sha256 => MessageDigest::sha256(),
            Self::Aes256Sha384 => MessageDigest::sha384(),
        };
        let key = PKey::hmac(key)?;
        let mut hmac = Signer::new(digest, &key)?.sign_oneshot_to_vec(data)?;
        hmac.truncate(length);
        Ok(hmac)
    }
}

/// Each use of a key has three keys derived from it.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Checksum = 0x99,
    Encryption = 0xaa,
    Integrity = 0x55,
}

#[derive(Clone, PartialEq)]
pub struct Key {
    kind: Kind,
    bytes: Vec<u8>,
}

impl Key {
    pub fn new(kind: Kind, bytes: &[u8]) -> Result<Self, Refusal> {
        let is_whole = bytes.len() == kind.key_bytes();
        is_whole.then(|| Self { kind, bytes: bytes.to_vec() }).ok_or(Refusal::Malformed)
    }

    pub fn random(kind: Kind) -> Result<Self, ErrorStack> {
        let mut bytes = vec![0; kind.key_bytes()];
        rand::rand_bytes(&mut bytes)?;
        Ok(Self { kind, bytes })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn encrypt(&self, usage: u32, message: &[u8]) -> Result<Vec<u8>, ErrorStack> {
        let mut confounder = [0; BLOCK];
        rand::rand_bytes(&mut confounder)?;
        let plain = [&confounder, message].concat();
        let mut sealed = aes_cts(Mode::Encrypt, &self.derive(usage, Purpose::Encryption)?, &plain)?;
        swap_last_blocks(Mode::Encrypt, &mut sealed);
        sealed.extend(self.tag(usage, &plain, &sealed)?);
        Ok(sealed)
    }

    pub fn decrypt(&self, usage: u32, message: &[u8]) -> Result<Vec<u8>, Refusal> {
        let length = message.len().checked_sub(self.kind.checksum_bytes());
        let length = length.filter(|&length| length >= BLOCK).ok_or(Refusal::Malformed)?;
        let (sealed, tag) = message.split_at(length);
        let mut swapped = sealed.to_vec();
        swap_last_blocks(Mode::Decrypt, &mut swapped);
        let plain = aes_cts(Mode::Decrypt, &self.derive(usage, Purpose::Encryption)?, &swapped)?;
        let is_intact = memcmp::eq(&self.tag(usage, &plain, sealed)?, tag);
        is_intact.then(|| plain[BLOCK..].to_vec()).ok_or(Refusal::Integrity)
    }

    pub fn checksum(&self, usage: u32, message: &[u8]) -> Result<Vec<u8>, ErrorStack> {
        self.kind.hmac(&self.derive(usage, Purpose::Checksum)?, message, self.kind.checksum_bytes())
    }

    fn tag(&self, usage: u32, plain: &[u8], sealed: &[u8]) -> Result<Vec<u8>, ErrorStack> {
        let (key, length) = (self.derive(usage, Purpose::Integrity)?, self.kind.checksum_bytes());
        match self.kind.is_sha1() {
            true => self.kind.hmac(&key, plain, length),
            false => self.kind.hmac(&key, &[&ZERO_IV, sealed].concat(), length),
        }
    }

    fn derive(&self, usage: u32, purpose: Purpose) -> Result<Vec<u8>, ErrorStack> {
        let label = u64::from(usage) << 8 | purpose as u64;
        if self.kind.is_sha1() {
            // RFC 3961, 5.1: each block is the one before it, encrypted. So it is in CBC of zeros.
            let mut blocks = fold(label).to_be_bytes().to_vec();
            blocks.resize(self.bytes.len(), 0);
            return aes_cts(Mode::Encrypt, &self.bytes, &blocks);
        }
        // RFC 8009, 3 and 5.
        let length = match purpose {
            Purpose::Encryption => self.kind.key_bytes(),
            Purpose::Checksum | Purpose::Integrity => self.kind.checksum_bytes(),
        };
        let bits = (8 * length as u32).to_be_bytes();
        let input = [&[0, 0, 0, 1], &label.to_be_bytes()[3..], &[0], &bits].concat();
        self.kind.hmac(&self.bytes, &input, length)
    }
}

/// RFC 3961's n-fold, from a public label of 40 bits to a block.
fn fold(label: u64) -> u128 {
    let copies = (0..16).flat_map(|copy| {
        let turn = 13 * copy % 40;
        (label >> turn | label << (40 - turn)).to_be_bytes().into_iter().skip(3)
    });
    let copies: Vec<u8> = copies.collect();
    copies.as_chunks().0.iter().fold(0, |sum: u128, &block| {
        let (sum, carry) = sum.overflowing_add(u128::from_be_bytes(block));
        sum + u128::from(carry)
    })
}

fn aes_cts(mode: Mode, key: &[u8], input: &[u8]) -> Result<Vec<u8>, ErrorStack> {
    let cipher = Cipher::fetch(None, &format!("AES-{}-CBC-CTS", 8 * key.len()), None)?;
    let (mut context, mut output) = (CipherCtx::new()?, Vec::new());
    match mode {
        Mode::Encrypt => context.encrypt_init(Some(&cipher), Some(key), Some(&ZERO_IV))?,
        Mode::Decrypt => context.decrypt_init(Some(&cipher), Some(key), Some(&ZERO_IV))?,
    }
    context.cipher_update_vec(input, &mut output)?;
    Ok(output)
}

/// OpenSSL leaves the last two blocks in order (CS1), and Kerberos has them swapped (CS3).
fn swap_last_blocks(mode: Mode, sealed: &mut [u8]) {
    let partial = (sealed.len() - 1) % BLOCK + 1;
    let Some(start) = sealed.len().checked_sub(BLOCK + partial) else { return };
    match mode {
        Mode::Encrypt => sealed[start..].rotate_left(partial),
        Mode::Decrypt => sealed[start..].rotate_right(partial),
    }
}
