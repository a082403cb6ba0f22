//! A 64-bit digest that stays fast in an unoptimised build script, where SipHash does not.

use std::hash::{BuildHasherDefault, Hash, Hasher};

/// Detects change and damage. It is no defence against someone who picks the input.
pub(crate) struct Digest(u64);

impl Digest {
    pub(crate) fn of(value: &(impl Hash + ?Sized)) -> u64 {
        let mut digest = Self::default();
        value.hash(&mut digest);
        digest.0
    }
}

/// Hashes the keys of a map. They come from the package's own source, so nobody picks them to collide.
type Quick = BuildHasherDefault<Digest>;
pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V, Quick>;
pub(crate) type HashSet<T> = std::collections::HashSet<T, Quick>;

impl Default for Digest {
    fn default() -> Self {
        Self(0x243f_6a88_85a3_08d3)
    }
}

impl Hasher for Digest {
    fn write(&mut self, mut bytes: &[u8]) {
        // Slice patterns and operators compile to plain instructions; iterators would be calls.
        while let [a, b, c, d, e, f, g, h, rest @ ..] = bytes {
            self.write_u64(u64::from_le_bytes([*a, *b, *c, *d, *e, *f, *g, *h]));
            bytes = rest;
        }
        let mut tail = 1;
        while let [byte, rest @ ..] = bytes {
            tail = tail << 8 | *byte as u64;
            bytes = rest;
        }
        self.write_u64(tail);
    }

    fn write_u64(&mut self, word: u64) {
        let product = (self.0 ^ word) as u128 * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn write_u8(&mut self, byte: u8) {
        self.write_u64(byte as u64);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
