#!/bin/bash
# action.sh key|install|run: the steps of action.yml. Everything is kept in $RUNNER_TEMP/warpwise,
# of which the runner caches the wheel.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
home=$RUNNER_TEMP/warpwise

# A wheel serves one state of the source on one kind of system.
step_key() {
    local digest
    digest=$(cd "$checkout" && find . -path './.*' -prune -o -path './build*' -prune -o -type f -print0 |
        sort -z | xargs -0 cat /etc/os-release | sha256sum)
    echo "key=warpwise-$(uname -m)-${digest:0:32}" >>"$GITHUB_OUTPUT"
}

step_install() {
    [ ! -e "$home/bin/warpwise" ] || return 0
    "$checkout/scripts/install-packages.sh" run wheel
    python3 -m venv "$home/python"
    local pip=("$home/python/bin/pip" --quiet --disable-pip-version-check)
    compgen -G "$home/wheel/*.whl" >/dev/null ||
        "${pip[@]}" wheel --no-deps --wheel-dir "$home/wheel" "$checkout"
    local wheels=("$home"/wheel/*.whl)
    "${pip[@]}" install "${wheels[0]}[nvcc]"
    # Only the command goes in PATH: the job keeps its own Python.
    mkdir -p "$home/bin"
    ln -s "$home/python/bin/warpwise" "$home/bin"
    echo "$home/bin" >>"$GITHUB_PATH"
}

step_run() {
    local reports words status=0 options=(--fail-on "$INPUT_FAIL_ON")
    reports=$(mktemp -d "$home/reports-XXXXXX")
    [ -z "$INPUT_BASELINE" ] || options+=(--baseline "$INPUT_BASELINE")
    for format in json sarif html; do
        options+=("--$format" "$reports/warpwise.$format")
        echo "$format=$reports/warpwise.$format" >>"$GITHUB_OUTPUT"
    done
    # xargs minds quotes and expands nothing.
    xargs printf '%s\0' <<<"$INPUT_RUN" >"$reports/words"
    mapfile -d '' words <"$reports/words"
    "$home/bin/warpwise" run "${options[@]}" --markdown "$reports/summary.md" "${words[@]}" ||
        status=$?
    [ ! -e "$reports/summary.md" ] || cat "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"
    return "$status"
}

"step_$1"
