#!/usr/bin/env bash
# The tests under QEMU, as each CPU below or as those that the arguments name.
source "$(dirname "$0")/common.sh"

# The architecture, and the back end that must be detected with the features that it must use.
declare -A CPUS=(
    [cortex-a53]='aarch64 neon neon'
    [cortex-a72]='aarch64 neon neon'
    [neoverse-n1]='aarch64 neon neon'
    [Nehalem]='x86_64 portable sse2'
    [SandyBridge]='x86_64 portable avx'
)

# Each of these runs whole networks, and on an emulated CPU would add nothing to `check_passes`.
SKIPPED=(--skip network::models:: --skip recorded_digests --skip reports::run_)
# These spend their time on files and ranks, whose code is the same on every CPU.
SKIPPED+=(--skip weight_files:: --skip model::any_grid --skip model::frames_of --skip scenarios::they)

[ $# -gt 0 ] || set -- "${!CPUS[@]}"
for cpu; do
    [ -n "${CPUS[$cpu]:-}" ] || fail "the CPU is $cpu, but must be one of ${!CPUS[*]}"
    read -r arch backend features <<<"${CPUS[$cpu]}"
    read -ra runner <<<"$(emulator "$arch" "$cpu")"
    echo "== $cpu"
    (
        export "CARGO_TARGET_${arch^^}_UNKNOWN_LINUX_GNU_RUNNER=${runner[*]}"
        cargo_for "$arch" test --tests --quiet -- "${SKIPPED[@]}"
    )
    selected=$("${runner[@]}" "$(binary "$arch" debug)" info | sed -n 's/^selected *//p')
    expected="$backend (features used: $features)"
    [ "$selected" = "$expected" ] || fail "$cpu selected $selected, but must select $expected"
done
