# shellcheck shell=bash
# The functions that the scripts of ci/ share: assertions, installing tools, and cross builds.
# Sourcing it runs no tool and writes nothing, since ci/manual/gpu has neither cargo nor a network.
# shellcheck disable=SC2034  # The scripts use the variables.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-~/.cache}/gpugate-ci
target_dir=${CARGO_TARGET_DIR:-target}
[[ $target_dir == /* ]] || target_dir=$project/$target_dir
windows_target=x86_64-pc-windows-gnu
playwright='playwright-core@1.64.1'
esbuild='esbuild@0.28.2'
pytest='pytest==8.4.2'

step() { printf '\n=== %s\n' "$*"; }

# stage COMMAND...: runs it under a heading that gives the time so far.
stage() {
    printf '\n##### %s (at %d s)\n' "$*" "$SECONDS"
    "$@"
}

# Makes the folder $work, which is removed when the script ends.
make_work_folder() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
}

# Assertions. Each ends the shell, so call it in a subshell to count a failure and go on.

fail() {
    printf 'FAILED: %s\n' "$*" >&2
    exit 1
}

# exits STATUS COMMAND...: leaves what it printed in the current folder, in `out` and `err`.
# A shell function whose status does not fit in 8 bits sets `status` itself.
exits() {
    local wanted=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    [ "$status" = "$wanted" ] || fail "$* exited with $status, not $wanted: $(cat out err)"
}

# has FILE TEXT, lacks FILE TEXT, is FOUND WANTED
has() { grep -qF -- "$2" "$1" || fail "$1 lacks '$2': $(cat "$1")"; }
lacks() { if grep -qF -- "$2" "$1"; then fail "$1 holds '$2': $(cat "$1")"; fi; }
is() { [ "$1" = "$2" ] || fail "'$1' is not '$2'"; }

# within SECONDS COMMAND...: repeats it until it succeeds.
within() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        [ "$SECONDS" -lt "$deadline" ] || fail "still not so: $*"
        sleep 0.1
    done
}

# check_installed GPUGATE: judges PoCL from an empty folder, so that nothing of the checkout can help.
check_installed() (
    install_debian ocl-icd-libopencl1 pocl-opencl-icd
    make_work_folder
    cd "$work" || exit
    mkdir vendors
    cp /etc/OpenCL/vendors/pocl.icd vendors/
    OCL_ICD_VENDORS=$work/vendors POCL_CACHE_DIR=$work/pocl exits 0 "$1" check opencl-svm-atomics
    has out 'platform: Portable Computing Language'
    tail -n 1 out | grep '^SUCCESS:' || fail "$1 gave no verdict: $(cat out)"
)

# Installing: one function for each registry.

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 "$@")
    [ "$(id -u)" -eq 0 ] || command=(sudo "${command[@]}")
    # Two scripts may run at once, and `apt-get update` does not wait for another's lock.
    mkdir -p "$cache"
    flock "$cache/apt.lock" "${command[@]}" >/dev/null
}

# install_debian PACKAGE...: returns 1 if they cannot be had, for a caller that can do without.
install_debian() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if command -v apt-get >/dev/null; then
        echo "Installing ${missing[*]}"
        apt_get update && apt_get install --yes --no-install-recommends "${missing[@]}" && return 0
    fi
    echo "Cannot install Debian's ${missing[*]}" >&2
    return 1
}

# install_python, install_conda and install_npm take NAME PACKAGE..., and fill $cache/NAME anew unless it
# already holds that very list.
is_cached() { [ "$(cat "$cache/$1/.packages" 2>/dev/null)" = "${*:2}" ]; }
mark_cached() { echo "${*:2}" >"$cache/$1/.packages"; }

install_python() {
    if is_cached "$@"; then return; fi
    install_debian python3-venv
    python3 -m venv --clear "$cache/$1"
    "$cache/$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}"
    mark_cached "$@"
}

install_conda() {
    if is_cached "$@"; then return; fi
    command -v micromamba >/dev/null || fail "micromamba is needed to install ${*:2}"
    rm -rf "${cache:?}/$1"
    micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:2}"
    mark_cached "$@"
}

install_npm() {
    command -v npm >/dev/null || install_debian nodejs npm
    if is_cached "$@"; then return; fi
    rm -rf "${cache:?}/$1"
    mkdir -p "$cache/$1"
    npm install --prefix "$cache/$1" --loglevel error --no-audit --no-fund --no-package-lock --ignore-scripts "${@:2}"
    mark_cached "$@"
}

# download_python FOLDER ARGUMENT...: downloads a package's file from PyPI, to be read and not installed.
download_python() {
    install_python pip pip
    "$cache/pip/bin/pip" download --quiet --disable-pip-version-check --no-deps --dest "$@"
}

# Cargo.

# Removes gpugate's files from the checkout's build folder, and keeps those of its dependencies. Cargo takes a
# build of one copy of gpugate for a build of any other, so call this before and after building another copy there.
clean_gpugate_build() { (cd "$project" && cargo clean --quiet --package gpugate); }

# cargo_for TARGET COMMAND ARGUMENT...: runs cargo with rustup's standard library for TARGET, or else conda-forge's.
cargo_for() {
    local target=$1 version=1.94.0 command=("$2" --locked --target "$1")
    shift 2
    if rustup --quiet target add "$target"; then
        cargo "${command[@]}" "$@"
    elif [ "$target" = "$windows_target" ]; then
        # conda-forge has no standard library for MinGW, so cargo builds one.
        install_conda "rust-$version-source" "rust=$version" "rust-src=$version"
        PATH=$cache/rust-$version-source/bin:$PATH RUSTC_BOOTSTRAP=1 \
            cargo "${command[@]}" -Zbuild-std=std,panic_unwind "$@"
    else
        install_conda "rust-$version-$target" "rust=$version" "rust-std-$target=$version"
        PATH=$cache/rust-$version-$target/bin:$PATH cargo "${command[@]}" "$@"
    fi
}

# Builds dist/gpugate.exe. Whichever script comes second finds the build up to date.
build_exe() {
    install_debian gcc-mingw-w64-x86-64-win32
    cargo_for "$windows_target" build --profile dist
    install -D "$target_dir/$windows_target/dist/gpugate.exe" "$project/dist/gpugate.exe"
}
