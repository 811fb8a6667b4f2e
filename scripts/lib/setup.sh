# shellcheck shell=bash
# Installing and building, for the scripts one folder up. Sourcing it moves to the project's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# Tools and results that outlive a checkout.
cache=${GPUWARD_CACHE:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/gpuward}
kubernetes=$cache/kubernetes-$(cksum <tests/e2e/rigs/kube-up.sh | cut -d' ' -f1)
export CCACHE_BASEDIR=$PWD

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "$0: $1"
  say "  $2"
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "this needs root, and sudo is not installed" "run as root: $*"
  fi
}

# Installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so nothing is installed. Its equivalents of these are needed: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Puts the programs of Debian packages on PATH. Installing a server's package would also start it.
unpack_packages() {
  local package folder
  for package; do
    folder=$cache/debian/$package
    if [[ ! -d $folder ]]; then
      rm -rf "$folder.new"
      mkdir -p "$folder.new"
      (
        cd "$folder.new"
        apt-get download -qq "$package" 2>/dev/null ||
          { as_root apt-get update -qq && apt-get download -qq "$package"; }
        dpkg-deb -x ./*.deb .
        rm ./*.deb
      ) >&2
      mv "$folder.new" "$folder"
    fi
    PATH=$folder/usr/bin:$folder/usr/sbin:$PATH
  done
}

# What bundles and lints the web page, as its lock file has it.
install_web_packages() {
  command -v npm >/dev/null || install_packages nodejs npm
  ! cmp -s web/package-lock.json web/node_modules/.installed || return 0
  say "Installing the web page's packages"
  (cd web && npm ci --loglevel=error >&2)
  cp web/package-lock.json web/node_modules/.installed
}

install_node_packages() {
  install_packages clang-19 lld-19 cmake ninja-build ccache libboost1.81-dev libcli11-dev \
    libflatbuffers-dev flatbuffers-compiler libfmt-dev libspdlog-dev libyaml-cpp-dev zlib1g-dev \
    libsqlite3-dev libssl-dev libpq-dev libze-dev libnghttp2-dev libprotozero-dev libncurses-dev \
    libutf8proc-dev libcurl4-openssl-dev opencl-c-headers pci.ids
  install_web_packages
}

install_wheel_packages() { install_packages python3-pip python3-setuptools python3-wheel binutils; }

install_packaging_tools() {
  install_wheel_packages
  install_packages rpm libdeflate-tools
}

install_test_packages() {
  install_node_packages
  install_packages libgmock-dev libgtest-dev librapidcheck-dev \
    python3-pytest python3-flatbuffers python3-grpcio python3-jsonschema \
    curl iproute2 jq ocl-icd-libopencl1 openssl pkgconf pocl-opencl-icd strace tmux
  install_wheel_packages
}

# Without the cluster that its package would make and start.
install_postgresql() {
  ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || return 0
  local setting=/etc/postgresql-common/createcluster.d/gpuward.conf
  as_root mkdir -p "${setting%/*}"
  as_root tee "$setting" <<<'create_main_cluster = false' >/dev/null
  install_packages postgresql
  as_root rm "$setting"
}

# Sets `environment` to one that holds these packages of conda-forge.
conda_environment() {
  local tool
  environment=$cache/conda-$(cksum <<<"$*" | cut -d' ' -f1)
  [[ ! -e $environment/.complete ]] || return 0
  tool=$(command -v micromamba mamba conda | head -n 1) || true
  [[ $tool ]] || fail "these come from conda-forge: $*" "put micromamba on PATH"
  say "Installing $*"
  rm -rf "$environment"
  "$tool" create -y -q -p "$environment" --override-channels -c conda-forge "$@" >&2
  touch "$environment/.complete"
}

# Sets `peers` to an environment with NVIDIA's headers, assembler and clients, the kernel's headers, a
# recent Level Zero loader, an OpenAPI validator, OTLP's messages, Helm, Kustomize and the Python linters.
install_peers() {
  conda_environment cuda-nvml-dev=13.2 nvidia-ml-py gpustat kernel-headers_linux-64=6.12 level-zero \
    cuda-nvcc-tools cuda-cudart-dev_linux-64 cuda-driver-dev_linux-64 \
    openapi-spec-validator opentelemetry-proto kubernetes-helm kustomize ruff mypy
  # shellcheck disable=SC2034 # It is for the caller.
  peers=$environment
}

install_browser() { install_packages chromium chromium-driver python3-selenium fonts-dejavu-core; }

# Also puts Firefox's driver, which Debian 12 lacks, on PATH. certutil makes Firefox trust a server.
install_firefox() {
  install_packages firefox-esr libnss3-tools
  conda_environment geckodriver
  PATH=$PATH:$environment/bin
}

# Puts btm on PATH, which is a system monitor that loads NVML. conda-forge's btop has no GPU support.
install_bottom() {
  conda_environment bottom
  PATH=$PATH:$environment/bin
}

install_kubernetes() { tests/e2e/rigs/kube-up.sh install "$kubernetes" >&2; }

# The same files give the same bytes.
pack() { tar --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" --owner=0 --group=0 --numeric-owner -c "$@"; }

# read_elf OPTION PATH reads every program and library there.
read_elf() { find "$2" -type f \( -perm -u+x -o -name '*.so*' \) -exec readelf "$1" {} + 2>/dev/null || true; }

# The oldest glibc that has every symbol that the files under $1 take.
newest_glibc() { read_elf --version-info "$1" | grep -oP 'Name: GLIBC_\K2\.[0-9]+' | sort -V | tail -n 1; }

# configure PRESET [CMAKE OPTION...]
configure() { cmake --preset "$@" --log-level=WARNING >/dev/null; }
