# shellcheck shell=bash
# What the scripts that write generated files share. It reads `--check` from the script's first argument.

mode=${1-}
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source ci/common.sh

# generate FILE COMMAND...: writes the command's output to the file. With --check, it fails if the two differ.
generate() {
    local file=$1 text
    shift
    text=$("$@")
    if [ "$mode" = --check ]; then
        diff -u "$file" <(printf '%s\n' "$text") || fail "$file is stale: run ci/generate/${0##*/}"
    elif [ "$text" != "$(cat "$file" 2>/dev/null)" ]; then
        # A file that is merely written again would make cargo rebuild the crate.
        printf '%s\n' "$text" >"$file"
    fi
}
