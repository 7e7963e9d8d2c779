//! What happens past the largest sizes, when memory runs out, and past 4 GiB.

mod allocator;
mod large;
mod memory;
#[cfg(sanitized)]
mod overrun;
mod sizes;
mod views;
