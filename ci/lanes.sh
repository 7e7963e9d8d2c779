# shellcheck shell=bash
# Sourced. Runs steps side by side, since an emulator, a download or the end of a build leaves cores
# idle. Steps may share a build folder: cargo's lock makes one wait, and then reuse the other's work.

LOGS=$(mktemp -d)
LANES=()
trap 'kill -- "${LANES[@]/#/-}" 2>/dev/null || true; rm -rf "$LOGS"' EXIT
trap 'exit 1' USR1 INT TERM HUP

# lanes FUNCTION...: runs them all at once. The first step to fail ends them, and the script.
lanes() {
    local lane
    set -m # A process group for each, so that its children end with it.
    for lane; do
        "$lane" </dev/null &
        LANES+=($!)
    done
    set +m
    for lane in "${LANES[@]}"; do
        wait "$lane"
    done
    LANES=()
}

# step COMMAND...: runs it within a lane, and prints its output in one piece when it ends.
step() {
    local start=$SECONDS log=$LOGS/$BASHPID status
    say "---- $* starts at $start s"
    # Under `if` or `||`, a function would run on past a failure.
    set +e
    (
        set -e
        "$@"
    ) &>"$log"
    status=$?
    set -e
    if [ "$status" = 0 ]; then
        say "==== $*" "$(<"$log")" "==== $* took $((SECONDS - start)) s"
    else
        say "==== $*" "$(<"$log")" "==== $* FAILED with status $status"
        kill -USR1 $$
        exit "$status"
    fi
}

skip() {
    say "==== $* SKIPPED"
}

say() {
    {
        flock 9
        printf '%s\n' "$@"
    } 9>"$LOGS/lock"
}
