//! Tools that keep a microkernel's machine code as it is written. None changes a result.

/// Repeats a block with a constant that counts from 0, whatever LLVM thinks of its size. A tile
/// stays in registers only if every index into it is a constant.
macro_rules! unroll {
    ($index:ident in 0..$count:expr, at most 4 => $body:block) => {
        unroll!(@ $index, $count, $body, 0 1 2 3)
    };
    ($index:ident in 0..$count:expr, at most 8 => $body:block) => {
        unroll!(@ $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident in 0..$count:expr, at most 24 => $body:block) => {
        unroll!(@ $index, $count, $body,
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23)
    };
    (@ $index:ident, $count:expr, $body:block, $($value:literal)+) => {{
        const { assert!($count <= [$($value),+].len()) };
        $(if const { $value < $count } {
            const $index: usize = $value;
            $body
        })+
    }};
}

pub(crate) use unroll;

/// Passes a pointer through an empty assembly block with these further options, on the
/// architectures whose tiles are known to need it.
macro_rules! hidden {
    ($pointer:ident $(, $option:ident)?) => {{
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "arm"))]
        #[allow(clippy::pointers_in_nomem_asm_block)]
        // SAFETY: the template holds no instruction.
        let $pointer = unsafe {
            let mut pointer = $pointer;
            core::arch::asm!(
                "/* {} */", inout(reg) pointer,
                options($($option,)? nomem, nostack, preserves_flags)
            );
            pointer
        };
        $pointer
    }};
}

/// Returns `pointer`, hiding from the optimizer where it came from.
///
/// Otherwise LLVM gives each row of a tile an induction variable of its own, more than there are
/// registers, and updates them on the stack. One addition per row is cheaper.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn opaque<T>(pointer: *const T) -> *const T {
    hidden!(pointer, pure)
}

/// As [`opaque`], and unlike any other result too, so that what it points at is loaded again.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn fresh<T>(pointer: *const T) -> *const T {
    hidden!(pointer)
}

/// As [`fresh`], for a number.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn fresh_number(number: usize) -> usize {
    fresh(core::ptr::without_provenance::<u8>(number)).addr()
}

/// Marks a branch as rare, so that what only it needs takes no registers from the loop around it.
#[cold]
#[cfg_attr(optimized, inline(always))]
pub(crate) fn cold() {}
