// The one function of bcryptprimitives.dll that Rust's standard library needs, for Wine 8.
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID bytes, ULONG len); // known as RtlGenRandom

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T len) {
    return SystemFunction036(bytes, (ULONG)len);
}
