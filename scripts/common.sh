# shellcheck shell=bash
# What the scripts share: installing whatever is missing, and building. Sourcing it moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
cache="${XDG_CACHE_HOME:-$HOME/.cache}/ingot"
jobs="$(getconf _NPROCESSORS_ONLN)"

say() {
  printf '\n== %s\n' "$*" >&2
}

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

# need_packages PACKAGE...: installs those that are missing, on Debian and Ubuntu. Elsewhere it names them and goes on.
need_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "If a step fails, install your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; trying with what there is." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

need_build_packages() {
  set -- libprotobuf-c-dev protobuf-c-compiler libonnx-dev "$@"
  need_packages gcc libc6-dev cmake ninja-build pkg-config liblua5.4-dev libtcc-dev libjansson-dev libxxhash-dev \
    zlib1g-dev libminizip-dev libcsv-dev libpng-dev libjpeg-dev libtiff-dev libexif-dev libstb-dev libsndfile1-dev \
    libonig-dev libutf8proc-dev "$@"
}

# The tests compile generated code with both compilers, as C++, for the architectures that this CPU lacks, for Windows
# and for a microcontroller. They also build the packages, and users' projects against them.
need_test_packages() {
  local cross=()
  [[ "$(uname -m)" == aarch64 ]] || cross=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
  need_build_packages libcmocka-dev g++ clang libclang-rt-dev libsimde-dev libonnx-testdata tcc gcc-mingw-w64-x86-64-win32 gcc-arm-none-eabi \
    libnewlib-arm-none-eabi qemu-system-arm strace git make groff-base dpkg-dev file libopenmpi-dev openmpi-bin \
    lld wasi-libc libclang-rt-dev-wasm32 nodejs locales libxml2-utils qemu-user mount util-linux bsdutils "${cross[@]}"
}

# need_conda NAME PACKAGE[=VERSION]...: keeps these conda-forge packages in $cache/NAME.
need_conda() {
  local prefix="$cache/$1" package pattern missing=() action=create
  shift
  for package in "$@"; do
    [[ "$package" == *=* ]] && pattern="${package/=/-}[.-]*" || pattern="$package-[0-9]*"
    compgen -G "$prefix/conda-meta/$pattern.json" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  command -v micromamba >/dev/null ||
    die "micromamba is needed to install ${missing[*]} from conda-forge. It is a single program: put it on PATH, as" \
      "\"Micromamba Installation\" in the Mamba documentation describes"
  [[ -d "$prefix/conda-meta" ]] && action=install
  say "Installing ${missing[*]} into $prefix"
  micromamba "$action" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}"
}

# configure FOLDER [CMAKE OPTION]...: a folder that exists keeps its generator.
configure() {
  local folder="$1"
  shift
  if [[ ! -f "$folder/CMakeCache.txt" ]] && command -v ninja >/dev/null; then
    set -- -G Ninja "$@"
  fi
  cmake -S . -B "$folder" --log-level=WARNING "$@" >/dev/null
}

# build FOLDER [CMAKE OPTION]...
build() {
  say "Building in $1"
  configure "$@"
  cmake --build "$1" --parallel "$jobs" >&2
}

# Builds build/ingot. A new folder is set up without the tests, which need more packages.
build_command() {
  local options=()
  [[ -f build/CMakeCache.txt ]] || options=(-DINGOT_TESTS=OFF)
  say "Building build/ingot"
  configure build "${options[@]}"
  cmake --build build --parallel "$jobs" --target ingot >&2
}
