//! The cache's binary format.
//!
//! Build scripts run unoptimised, and there a generic deserialiser costs about as much as parsing
//! the source again.

use std::rc::Rc;

/// A value that can be cached. Decoding gives `None` on bytes that `encode` did not write.
pub(crate) trait Codec: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(input: &mut &[u8]) -> Option<Self>;
}

impl Codec for u64 {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        let (mut value, mut shift) = (0, 0);
        while let ([byte, rest @ ..], 0..64) = (*input, shift) {
            *input = rest;
            value |= ((*byte & 0x7f) as u64) << shift;
            if *byte < 0x80 {
                return Some(value);
            }
            shift += 7;
        }
        None
    }
}

impl Codec for usize {
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as u64).encode(out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        // Nearly every length, line and column fits in one byte.
        if let [byte @ 0..0x80, rest @ ..] = *input {
            *input = rest;
            return Some(*byte as usize);
        }
        Some(u64::decode(input)? as usize)
    }
}

impl Codec for bool {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(*self as u8);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        let [byte, rest @ ..] = *input else {
            return None;
        };
        *input = rest;
        Some(*byte != 0)
    }
}

/// Encoded values that are only decoded when someone needs them.
pub(crate) struct Blob(pub(crate) Vec<u8>);

fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().encode(out);
    out.extend_from_slice(bytes);
}

impl Codec for Blob {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_bytes(&self.0, out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        let length = usize::decode(input)?;
        let (bytes, rest) = input.split_at_checked(length)?;
        *input = rest;
        Some(Self(bytes.to_vec()))
    }
}

impl Codec for String {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_bytes(self.as_bytes(), out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Blob::decode(input)?.0).ok()
    }
}

impl<T: Codec> Codec for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.is_some().encode(out);
        if let Some(value) = self {
            value.encode(out);
        }
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some(if bool::decode(input)? {
            Some(T::decode(input)?)
        } else {
            None
        })
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.len().encode(out);
        for value in self {
            value.encode(out);
        }
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        // Most lists are empty.
        if let [0, rest @ ..] = *input {
            *input = rest;
            return Some(Vec::new());
        }
        let mut left = usize::decode(input)?;
        // Each value takes at least a byte, so a damaged length cannot ask for much memory.
        let mut values = Vec::with_capacity(left.min(input.len()));
        while left > 0 {
            values.push(T::decode(input)?);
            left -= 1;
        }
        Some(values)
    }
}

impl<T: Codec> Codec for Rc<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        T::encode(self, out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some(Rc::new(T::decode(input)?))
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
        self.1.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some((A::decode(input)?, B::decode(input)?))
    }
}

/// Defines a struct together with its [`Codec`].
macro_rules! record {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$meta])*
        pub(crate) struct $name { $($(#[$doc])* pub(crate) $field: $ty,)* }

        impl $crate::codec::Codec for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $($crate::codec::Codec::encode(&self.$field, out);)*
            }

            #[allow(clippy::question_mark)]
            fn decode(input: &mut &[u8]) -> Option<Self> {
                // Unoptimised, `?` is a call.
                $(let Some($field) = $crate::codec::Codec::decode(input) else { return None };)*
                Some(Self { $($field,)* })
            }
        }
    };
}

/// Defines an enum together with its [`Codec`]. A variant holds at most one value.
macro_rules! variants {
    ($(#[$meta:meta])* enum $name:ident {
        $($(#[$doc:meta])* $tag:literal => $variant:ident $(($value:ident: $ty:ty))?,)*
    }) => {
        $(#[$meta])*
        pub(crate) enum $name { $($(#[$doc])* $variant $(($ty))?,)* }

        impl $crate::codec::Codec for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($value))? => {
                        out.push($tag);
                        $($crate::codec::Codec::encode($value, out);)?
                    })*
                }
            }

            fn decode(input: &mut &[u8]) -> Option<Self> {
                Some(match <u64 as $crate::codec::Codec>::decode(input)? {
                    $($tag => Self::$variant
                        $((<$ty as $crate::codec::Codec>::decode(input)?))?,)*
                    _ => return None,
                })
            }
        }
    };
}

pub(crate) use {record, variants};
