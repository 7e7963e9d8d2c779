//! The provider's options.

use std::num::NonZero;
use std::ptr;
use std::thread::available_parallelism;

use isolane::Backend;
use isolane_graph::{Numerics, Options};
use ort_sys::OrtSessionOptions;

use crate::runtime::{Failure, Result, function, get, slice_of, text};

/// The runtime puts this before each of our options.
const PREFIX: &str = "ep.isolaneexecutionprovider.";

pub(crate) struct Settings {
    pub(crate) options: Options,
    pub(crate) threads: usize,
    pub(crate) seed: u64,
    /// Whether the runtime's own kernels are forbidden.
    pub(crate) must_claim_all: bool,
}

impl Settings {
    /// # Safety
    ///
    /// `options` must be live.
    pub(crate) unsafe fn read(options: *const OrtSessionOptions) -> Result<Self> {
        let (mut keys, mut values, mut count) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the pairs own their strings, which are copied before the pairs are released.
        let entries = unsafe {
            let pairs = get!(GetSessionOptionsConfigEntries(options))?;
            function!(GetKeyValuePairs)(pairs, &raw mut keys, &raw mut values, &raw mut count);
            let entries = slice_of(keys, count).iter().zip(slice_of(values, count));
            let entries: Vec<_> = entries.map(|(&key, &value)| (text(key), text(value))).collect();
            function!(ReleaseKeyValuePairs)(pairs);
            entries
        };
        Self::parse(&entries)
    }

    fn parse(entries: &[(String, String)]) -> Result<Self> {
        let (mut options, mut backend, mut seed) = (Options::new(), None, 0);
        let mut threads = available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        for (key, value) in entries {
            let Some(key) = key.strip_prefix(PREFIX) else { continue };
            let must_be = |what: &str| {
                Failure::argument(format_args!(
                    "the option `{key}` is `{value}`, but must be {what}"
                ))
            };
            match (key, &**value) {
                ("numerics", "fast") => options = options.numerics(Numerics::Fast),
                ("numerics", "literal") => options = options.numerics(Numerics::Literal),
                ("numerics", _) => return Err(must_be("`fast` or `literal`")),
                ("backend", name) => backend = Some(Backend::by_name(name)),
                ("threads", _) => {
                    threads = value.parse().map_err(|_| must_be("a positive number"))?
                }
                ("seed", _) => seed = value.parse().map_err(|_| must_be("from 0 to 2^64 - 1"))?,
                _ => {
                    return Err(Failure::argument(format_args!(
                        "there is no option `{key}`, only `numerics`, `backend`, `threads` and `seed`"
                    )));
                }
            }
        }
        let backend = backend.unwrap_or_else(Backend::selected).map_err(Failure::argument)?;
        let must_claim_all = entries
            .iter()
            .any(|(key, value)| key == "session.disable_cpu_ep_fallback" && value == "1");
        Ok(Self { options: options.backend(backend), threads: threads.get(), seed, must_claim_all })
    }
}
