# What the scripts that build for another platform share. They run on x86-64 Debian or Ubuntu, and
# need Python and micromamba. Everything that they fetch or build stays in build/cross.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=$PWD
cross=$root/build/cross
export ZIG_GLOBAL_CACHE_DIR=$cross/zig-cache ZIG_LOCAL_CACHE_DIR=$cross/zig-cache

apt_install() {
    dpkg --status "$@" &>/dev/null && return
    local as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update --quiet
    $as_root apt-get install --quiet --yes --no-install-recommends "$@"
}

# Chooses a platform by conda-forge's name for it, and fetches its Python into $work/python.
use_platform() {
    platform=$1 work=$cross/$1
    case $platform in
        linux-64) system=linux cpu=x86_64 target=x86_64-linux-gnu.2.28 tag=manylinux_2_28_x86_64 ;;
        linux-aarch64) system=linux cpu=aarch64 target=aarch64-linux-gnu.2.28 tag=manylinux_2_28_aarch64 ;;
        osx-arm64) system=darwin cpu=aarch64 target=aarch64-macos.11.0 tag=macosx_11_0_arm64 ;;
        win-64) system=windows cpu=x86_64 target=x86_64-windows-gnu tag=win_amd64 ;;
        *) echo "The platform must be linux-64, linux-aarch64, osx-arm64 or win-64." >&2; exit 2 ;;
    esac
    if [ ! -d "$cross/tools" ]; then python3 -m venv "$cross/tools"; fi
    . "$cross/tools/bin/activate"
    pip install --quiet --requirement .ci/cross-requirements.txt
    if [ ! -d "$work/python/conda-meta" ]; then
        rm -rf "$work/python"
        micromamba create --yes --log-level error --prefix "$work/python" --platform "$platform" \
            --override-channels --channel conda-forge python=3.11 >/dev/null
    fi
}

# In the format of PEP 739, but for "dynamic-stableabi", which is how Meson spells that key.
describe_windows_python() {
    cat <<END
{
  "schema_version": "1.0",
  "base_prefix": "$work/python",
  "platform": "win-amd64",
  "language": {"version": "3.11"},
  "implementation": {"name": "cpython"},
  "abi": {"flags": [], "extension_suffix": ".cp311-win_amd64.pyd", "stable_abi_suffix": ".pyd"},
  "libpython": {
    "dynamic": "libs/python311.lib",
    "dynamic_stableabi": "libs/python3.lib",
    "dynamic-stableabi": "$work/python/libs/python3.lib",
    "link_extensions": true
  },
  "c_api": {"headers": "include"}
}
END
}

# Builds the chosen platform's wheel from the source folder $1 with Zig's clang, which brings each
# platform's C library. The wheel goes to dist/, and its path to $wheel.
build_wheel() {
    local zig options=()
    zig=$(python -c 'import ziglang; print(ziglang.__path__[0])')/zig
    cat >"$work/cross.ini" <<END
[binaries]
c = ['$zig', 'cc', '-target', '$target']
ar = ['$zig', 'ar']
python = '$cross/tools/bin/python'

[built-in options]
# Meson knows only this machine's Python, so the platform's own headers must be found first.
c_args = ['-g0', '-iquote', '$(dirname "$(find "$work/python/include" -name Python.h)")']
c_link_args = ['-s']

[properties]
needs_exe_wrapper = true

[host_machine]
system = '$system'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
END
    if [ $system = windows ]; then
        describe_windows_python >"$work/build-details.json"
        options=("-Csetup-args=-Dpython.build_config=$work/build-details.json")
    fi
    rm -rf "$work/wheel"
    python -m build --wheel --no-isolation --skip-dependency-check --outdir "$work/wheel" "$1" \
        -Cbuild-dir="$work/build" -Csetup-args=--cross-file="$work/cross.ini" "${options[@]}"
    wheel=$(wheel tags --python-tag cp311 --platform-tag $tag "$work"/wheel/*.whl)
    mkdir -p dist
    mv "$work/wheel/$wheel" dist
    wheel=$root/dist/$wheel
}

# Installs the wheel, what the tests import, and any further packages into the folder $1.
install_wheel() {
    local options=(--quiet --only-binary :all: --python-version 3.11 --target "$1")
    options+=(--platform $tag --platform manylinux_2_27_$cpu --platform manylinux2014_$cpu)
    rm -rf "$1"
    pip install "${options[@]}" "$wheel" hypothesis matplotlib pandas polars pytest pytest-timeout "${@:2}"
}
