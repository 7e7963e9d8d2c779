//! What the CPU can do.

use core::arch::x86_64::{__cpuid, __cpuid_count};

use crate::arch::tuning::Caches;
use crate::ops::gemm::Core;

known_features!(is_x86_feature_detected:
    "sse2", "avx", "avx2", "fma", "f16c", "avxvnni",
    "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni";
    "amx-int8" if may_use_amx()
);

/// Whether the CPU has the matrix unit, and Linux lets this process use it. Asking is what grants
/// that, for good and for all threads.
#[cfg(all(feature = "std", target_os = "linux"))]
fn may_use_amx() -> bool {
    const TILES_AND_INT8: u32 = 0b11 << 24;
    const ARCH_PRCTL: usize = 158;
    const REQUEST_PERMISSION: usize = 0x1023;
    const TILE_DATA: usize = 18;
    static IS_GRANTED: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        if !has("avx512f") || __cpuid_count(7, 0).edx & TILES_AND_INT8 != TILES_AND_INT8 {
            return false;
        }
        let error: usize;
        // SAFETY: this call reads and writes no memory of the process.
        unsafe {
            core::arch::asm!(
                "syscall",
                inout("rax") ARCH_PRCTL => error, in("rdi") REQUEST_PERMISSION, in("rsi") TILE_DATA,
                out("rcx") _, out("r11") _, options(nomem, nostack),
            );
        }
        error == 0
    });
    *IS_GRANTED
}

#[cfg(not(all(feature = "std", target_os = "linux")))]
fn may_use_amx() -> bool {
    false
}

/// The caches of the core that asks, if the CPU describes them.
pub fn caches() -> Option<Caches> {
    // Intel and AMD describe each cache in the same way, under different leaves.
    let leaves = [4, 0x8000_001d].into_iter().filter(|leaf| __cpuid(leaf & 1 << 31).eax >= *leaf);
    let all = leaves.flat_map(|leaf| (0..4).map(move |index| __cpuid_count(leaf, index)));
    let holding_data = |level: u32| {
        let cache = all.clone().find(|cache| cache.eax & 1 == 1 && cache.eax >> 5 & 7 == level)?;
        let ways_partitions_line = [cache.ebx >> 22, cache.ebx >> 12 & 0x3ff, cache.ebx & 0xfff];
        let set: usize = ways_partitions_line.into_iter().map(|less| less as usize + 1).product();
        set.checked_mul(cache.ecx as usize + 1)
    };
    Some(Caches { l1: holding_data(1)?, l2: holding_data(2)? })
}

/// The pipes of this CPU's family.
pub fn core() -> Core {
    let (is_amd, signature) = (__cpuid(0).ebx.to_le_bytes() == *b"Auth", __cpuid(1).eax);
    let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    // Zen 3 has the same number, but no AVX-512.
    if is_amd && family == 0x19 && has("avx512f") { Core::ZEN_4 } else { Core::FULL_WIDTH }
}
