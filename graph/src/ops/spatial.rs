//! Saves figures for each spatial axis. The depth's are left out if they change nothing, so a layer
//! without a depth is saved with those of its height and width alone.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Lists of depth, height and width, one after another. A depth of `FLAT` changes nothing.
pub(super) struct Spatial<const FLAT: u8>;

/// The same, or none.
pub(super) struct OptionalSpatial<const FLAT: u8>;

impl<const FLAT: u8> Spatial<FLAT> {
    pub(super) fn serialize<T, S, const N: usize>(all: &[T; N], to: S) -> Result<S::Ok, S::Error>
    where
        T: Copy + PartialEq + From<u8> + Serialize,
        S: Serializer,
    {
        Self::shortened(all).serialize(to)
    }

    pub(super) fn deserialize<'a, T, D, const N: usize>(from: D) -> Result<[T; N], D::Error>
    where
        T: Copy + From<u8> + DeserializeOwned,
        D: Deserializer<'a>,
    {
        Self::completed(Vec::deserialize(from)?)
    }

    fn shortened<T: Copy + PartialEq + From<u8>>(all: &[T]) -> Vec<T> {
        let skipped = usize::from(all.chunks(3).all(|list| list[0] == FLAT.into()));
        all.chunks(3).flat_map(|list| &list[skipped..]).copied().collect()
    }

    fn completed<T: Copy + From<u8>, E: Error, const N: usize>(saved: Vec<T>) -> Result<[T; N], E> {
        let all = match saved.len() == N / 3 * 2 {
            true => saved.chunks(2).flat_map(|pair| [FLAT.into(), pair[0], pair[1]]).collect(),
            false => saved,
        };
        all.try_into().map_err(|_| E::custom("a window must have 2 or 3 axes"))
    }
}

impl<const FLAT: u8> OptionalSpatial<FLAT> {
    pub(super) fn serialize<S: Serializer>(
        all: &Option<[usize; 3]>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        all.map(|all| Spatial::<FLAT>::shortened(&all)).serialize(to)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(
        from: D,
    ) -> Result<Option<[usize; 3]>, D::Error> {
        Option::deserialize(from)?.map(Spatial::<FLAT>::completed).transpose()
    }
}
