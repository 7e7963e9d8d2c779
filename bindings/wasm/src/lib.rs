//! One model in a WebAssembly instance, for `isolane.mjs`. `docs/webassembly.md` has the manual.
//!
//! JavaScript writes a request as JSON, and gets JSON back. An array does not travel in that text,
//! which only says where in this instance's memory it lies.

mod session;

use std::cell::RefCell;
use std::ptr;

use serde_json::json;
use session::Session;

#[derive(Default)]
struct Instance {
    request: Vec<u8>,
    reply: String,
    session: Session,
}

thread_local! {
    static INSTANCE: RefCell<Instance> = RefCell::default();
}

/// Where to write a request of so many bytes, or null if there is no room.
#[unsafe(no_mangle)]
extern "C" fn request(len: usize) -> *mut u8 {
    INSTANCE.with_borrow_mut(|instance| match session::zeros(len) {
        Ok(zeros) => {
            instance.request = zeros;
            instance.request.as_mut_ptr()
        }
        Err(_) => ptr::null_mut(),
    })
}

/// Carries out that request. The reply ends with a zero byte, and it and its arrays last until the next call.
#[unsafe(no_mangle)]
extern "C" fn reply() -> *const u8 {
    INSTANCE.with_borrow_mut(|Instance { request, reply, session }| {
        let answer = session.answer(request);
        *reply = format!("{}\0", answer.unwrap_or_else(|it| json!({ "error": it.to_string() })));
        reply.as_ptr()
    })
}
