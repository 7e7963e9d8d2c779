//! An `InferenceSession`'s log.

use std::fmt::Display;

use ort_sys::{OrtLogger, OrtLoggingLevel, os_char};

use super::status::c_message;
use super::{check, function};

pub(crate) struct Logger(*const OrtLogger);

impl Logger {
    /// # Safety
    ///
    /// The runtime's logger must outlive it.
    pub(crate) unsafe fn new(logger: *const OrtLogger) -> Self {
        Self(logger)
    }

    pub(crate) fn info(&self, message: impl Display) {
        self.log(OrtLoggingLevel::ORT_LOGGING_LEVEL_INFO, message);
    }

    pub(crate) fn warn(&self, message: impl Display) {
        self.log(OrtLoggingLevel::ORT_LOGGING_LEVEL_WARNING, message);
    }

    fn log(&self, level: OrtLoggingLevel, message: impl Display) {
        let (message, file) = (c_message(message), [0 as os_char]);
        // SAFETY: the logger is live, and all three strings are terminated.
        let _lost_if_it_fails = unsafe {
            let log = function!(Logger_LogMessage);
            check(log(self.0, level, message.as_ptr(), file.as_ptr(), 0, c"".as_ptr()))
        };
    }
}
