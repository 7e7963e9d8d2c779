//! Writes Protocol Buffers in one pass, so that weights are copied once.

const VARINT: u64 = 0;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;
/// A nested message's length is filled in afterwards, padded to this many bytes.
const LENGTH_BYTES: usize = 6;

#[derive(Default)]
pub(crate) struct Writer(Vec<u8>);

impl Writer {
    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub(crate) fn integer(&mut self, field: u64, value: i64) {
        self.varint(field << 3 | VARINT);
        self.varint(value.cast_unsigned());
    }

    pub(crate) fn float(&mut self, field: u64, value: f32) {
        self.varint(field << 3 | FIXED_32);
        self.0.extend(value.to_le_bytes());
    }

    pub(crate) fn bytes(&mut self, field: u64, bytes: impl AsRef<[u8]>) {
        self.varint(field << 3 | DELIMITED);
        self.varint(bytes.as_ref().len() as u64);
        self.0.extend_from_slice(bytes.as_ref());
    }

    pub(crate) fn message<T>(&mut self, field: u64, write: impl FnOnce(&mut Self) -> T) -> T {
        self.varint(field << 3 | DELIMITED);
        let start = self.0.len();
        self.0.extend([0; LENGTH_BYTES]);
        let outcome = write(self);
        let len = (self.0.len() - start - LENGTH_BYTES) as u64;
        for (index, byte) in self.0[start..][..LENGTH_BYTES].iter_mut().enumerate() {
            *byte = (len >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < LENGTH_BYTES) << 7;
        }
        outcome
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}
