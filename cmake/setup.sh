# Installs what ./run needs on Debian 12. Sourced by it.
# shellcheck shell=bash

# What Debian does not ship ready to use goes here, where ompsplit_offload() looks for it.
toolchain=${OMPSPLIT_TOOLCHAIN:-${XDG_CACHE_HOME:-$HOME/.cache}/ompsplit}
toolchain=$(realpath -m "$toolchain")
export OMPSPLIT_TOOLCHAIN=$toolchain

say() { printf '==> %s\n' "$*"; }
die() { printf 'run: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
on_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

as_root() {
  if ((EUID == 0)); then "$@"; return; fi
  have sudo || die "this needs root, and there is no sudo. Run it as root, then try again: $*"
  sudo "$@"
}

# Installs those of the Debian packages that are missing.
packages() {
  if ! on_debian_12; then
    say "This is not Debian 12, so nothing is installed. You need the equivalents of: $*"
    return
  fi
  local name missing=()
  for name; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  say "Installing Debian packages: ${missing[*]}"
  as_root apt-get -qq update || say "Some package lists could not be updated. Going on with the rest."
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}"
}

debian_mirrors() {
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 'Identifier: Packages' | sort -u
}

# download deb|deb-src COMPONENT APT-ARGUMENT...
# Downloads into the current folder from the system's mirrors, leaving its apt sources as they are.
download() {
  local type=$1 component=$2
  shift 2
  [[ $(debian_mirrors) ]] || as_root apt-get -qq update
  mkdir -p apt/lists/partial apt/parts
  debian_mirrors |
    sed "s|.*|$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & $component|" >apt/sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o "Dir::Etc::SourceParts=$PWD/apt/parts"
    -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" "$@"
}

# provide NAME MESSAGE FUNCTION
# Unless $toolchain/NAME exists, has FUNCTION fill ./out in a scratch folder, and moves that there.
provide() {
  [[ ! -d $toolchain/$1 ]] || return 0
  say "$2, into $toolchain/$1"
  (
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" || exit
    "$3"
    mkdir -p "$toolchain"
    mv -T out "$toolchain/$1.$$" # The second move is atomic, so no half-made folder is ever used.
    mv -T "$toolchain/$1.$$" "$toolchain/$1"
  )
}

build_device_runtime() {
  download deb-src main source --download-only llvm-toolchain-22
  tar -xf llvm-toolchain-22_*.orig.tar.xz --strip-components=1 --wildcards --no-wildcards-match-slash \
    '*/offload' '*/openmp' '*/runtimes' '*/cmake' '*/llvm/cmake' '*/libc'
  mkdir -p out/lib
  local triple
  for triple in nvptx64-nvidia-cuda amdgcn-amd-amdhsa; do
    {
      env -u CFLAGS -u CXXFLAGS -u LDFLAGS cmake -G Ninja -S runtimes -B $triple \
        -DLLVM_ENABLE_RUNTIMES=openmp -DLLVM_INCLUDE_TESTS=OFF -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_{C,CXX}_COMPILER_WORKS=ON \
        -D{CMAKE_C_COMPILER_TARGET,CMAKE_CXX_COMPILER_TARGET,LLVM_DEFAULT_TARGET_TRIPLE,LLVM_RUNTIMES_TARGET}=$triple &&
        cmake --build $triple
    } >log 2>&1 || die "the device runtime for $triple did not build:"$'\n'"$(cat log)"
    cp -r $triple/lib/$triple out/lib/
  done
}

# libomp-19-dev conflicts with libomp-22-dev, so it is unpacked and not installed.
unpack_openmp_19() {
  download deb main download libomp-19-dev
  dpkg -x libomp-19-dev_*.deb .
  mkdir -p out/lib
  mv usr/lib/llvm-19/lib/clang/19/include out/
  mv usr/lib/llvm-19/lib/{*.bc,libomptarget.devicertl.a} out/lib/
  ln -s /usr/lib/llvm-19/lib/libomp.so.5 out/lib/libomp.so
  ln -s /usr/lib/llvm-19/lib/libomptarget.so.19.1 out/lib/libomptarget.so
}

# Installing the toolkit would bring gigabytes of libraries. Clang needs three of its files.
unpack_cuda_tools() {
  download deb non-free download nvidia-cuda-toolkit
  dpkg -x nvidia-cuda-toolkit_*.deb .
  mkdir -p out/{bin,include,nvvm}
  mv usr/bin/{ptxas,nvlink} out/bin/
  mv usr/lib/nvidia-cuda-toolkit/libdevice out/nvvm/
  echo '#define CUDA_VERSION 11080' >out/include/cuda.h # Clang reads the toolkit's version here.
}

# The LLVM version of a compiler that is Debian's Clang; nothing for any other.
debian_llvm() {
  "$@" -print-resource-dir 2>/dev/null | sed -n 's|^/usr/lib/llvm-\([0-9]*\)/.*|\1|p' || true
}

# Gets the OpenMP runtimes for a compiler. One that is not Debian's Clang brings its own.
offload_runtime() {
  case $(debian_llvm "$@") in
  22)
    packages clang-tools-22 lld-22 llvm-22 libomp-22-dev liboffload-22-dev rocm-device-libs xz-utils
    provide llvm-22 "Building LLVM's GPU device runtime from Debian's source package (200 MB)" build_device_runtime
    ;;
  19)
    packages clang-tools-19 lld-19 libomp5-19 rocm-device-libs
    provide llvm-19 "Unpacking Debian's libomp-19-dev" unpack_openmp_19
    ;;
  esac
}

# Gets NVIDIA's assembler and linker for a compiler, unless the machine has a version that suits it.
cuda_tools() {
  local llvm release
  llvm=$(debian_llvm "$@")
  release=$(PATH=$PATH:/usr/local/cuda/bin ptxas --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p') || true
  if on_debian_12 && [[ $llvm && (! $release || ($llvm -lt 22 && $release -ge 13)) ]]; then
    provide cuda "Unpacking ptxas, nvlink and libdevice from Debian's non-free nvidia-cuda-toolkit (84 MB, under NVIDIA's licence)" unpack_cuda_tools
  fi
}
