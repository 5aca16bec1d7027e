//! How a file's bytes are identified.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

/// The SHA-256 of a file's bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    /// The hash of a file with no bytes.
    pub const EMPTY: Hash = Hash(
        *b"\xe3\xb0\xc4\x42\x98\xfc\x1c\x14\x9a\xfb\xf4\xc8\x99\x6f\xb9\x24\
           \x27\xae\x41\xe4\x64\x9b\x93\x4c\xa4\x95\x99\x1b\x78\x52\xb8\x55",
    );

    pub fn of(bytes: &[u8]) -> Hash {
        Hash(Sha256::digest(bytes).into())
    }

    /// Whether its hexadecimal form starts with these small digits.
    pub fn starts_with(&self, digits: &str) -> bool {
        self.to_string().starts_with(digits)
    }

    /// The first twelve digits, which is what people see and type.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(hex::Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Hash {
    type Err = String;

    fn from_str(text: &str) -> Result<Hash, String> {
        let mut bytes = [0; 32];
        decode_hex(text, &mut bytes).ok_or("a SHA-256 is 64 hexadecimal digits")?;
        Ok(Hash(bytes))
    }
}

/// Fills `bytes` from exactly their digits. The length rules out the `0x` that the decoder would allow.
pub(crate) fn decode_hex(digits: &str, bytes: &mut [u8]) -> Option<()> {
    hex::decode_to_slice(digits, bytes).ok().filter(|()| digits.len() == 2 * bytes.len())
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_bytes(&self.0) }
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            <&[u8]>::deserialize(deserializer)?.try_into().map(Hash).map_err(de::Error::custom)
        }
    }
}

/// One version of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub hash: Hash,
    pub size: u64,
}

impl Content {
    pub fn of(bytes: &[u8]) -> Content {
        Content { hash: Hash::of(bytes), size: bytes.len() as u64 }
    }

    /// Hashes a stream without holding it in memory.
    pub fn of_stream(stream: impl Read) -> io::Result<Content> {
        let mut stream = Digesting(stream, Sha256::new());
        let size = io::copy(&mut stream, &mut io::sink())?;
        Ok(Content { hash: Hash(stream.1.finalize().into()), size })
    }
}

/// Feeds a digest with all that is read through it.
pub(crate) struct Digesting<R, D>(pub R, pub D);

impl<R: Read, D: Digest> Read for Digesting<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1.update(&buffer[..*length]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_match_the_published_values() {
        assert_eq!(Hash::of(b""), Hash::EMPTY);
        let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(Content::of_stream(&b"abc"[..]).unwrap().hash, abc.parse().unwrap());
        assert_eq!(Hash::of(b"abc").to_string(), abc);
        assert!([format!("0x{abc}"), format!("0x{}", &abc[2..])].iter().all(|text| text.parse::<Hash>().is_err()));
    }
}
