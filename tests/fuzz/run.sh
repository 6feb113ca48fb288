#!/bin/sh
# run.sh FOLDER SECONDS TARGET...: runs each for that long. Its corpus and any crash stay in FOLDER.
# With SEED set, it starts from the seeds alone and tries the same inputs in each run.
set -u
folder=$1 seconds=$2
shift 2
TMPDIR=$(mktemp -d) || exit
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
trap 'exit 130' INT TERM
passed=0 failed=0

for target; do
    log=$folder/$target.log
    corpus=$folder/corpus/$target
    [ -z "${SEED:-}" ] || corpus=$TMPDIR/corpus/$target
    mkdir -p "$corpus"
    if "$folder/$target" -max_total_time="$seconds" -artifact_prefix="$folder/$target-" \
        -seed="${SEED:-0}" -reload=0 "$corpus" "$(dirname "$0")/seeds/$target" >"$log" 2>&1; then
        echo "ok    $target ($(tail -n 1 "$log"))"
        passed=$((passed + 1))
    else
        echo "FAIL  $target"
        tail -n 40 "$log" | sed 's/^/      /'
        failed=$((failed + 1))
    fi
done
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
