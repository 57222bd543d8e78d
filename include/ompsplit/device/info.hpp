// Describes a machine: its OpenMP devices, its unused GPUs and the program's images.
#pragma once

#include <sched.h>

#include <cstddef>
#include <string>
#include <vector>

namespace ompsplit {

/// `cpu_backed` devices are LLVM's offload devices that run on the host's cores.
enum class device_kind { host, gpu, cpu_backed };

namespace detail {

enum class gpu_vendor { none, amd, nvidia };

/// An affinity mask for Linux's largest configuration, 8192 CPUs.
struct core_set {
  cpu_set_t parts[8192 / CPU_SETSIZE];
};

} // namespace detail

/// Device code inside the program or one of its shared libraries.
struct image_info {
  std::string file;         ///< The program or library that holds it.
  std::string triple;       ///< "amdgcn-amd-amdhsa"
  std::string arch;         ///< "gfx906:xnack-", "gfx9-generic", "sm_90"; may be empty for a CPU.
  const char* format = "";  ///< "elf", "bitcode" or "ptx"
  int version = 0;          ///< AMD's code object version or a cubin's ABI version; otherwise 0.
  std::size_t offset = 0;   ///< Where the code starts in `file`.
  std::size_t size = 0;     ///< Its length in bytes; 0 for GCC's images, which do not record one.
  bool has_kernels = false; ///< Whether `file` has any target region or device variable.
  detail::gpu_vendor vendor = detail::gpu_vendor::none;
};

/// One OpenMP device. Unknown texts are empty and unknown figures are 0.
struct device_info {
  int number = -1; ///< The OpenMP device number.
  device_kind kind = device_kind::gpu;
  std::string vendor;
  std::string name;
  std::string arch;       ///< The chip's, not the image's: "gfx906", "sm_90", "x86_64".
  std::string uid;        ///< As `omp_get_uid_from_device` spells it in LLVM 22, on every runtime.
  std::string pci;        ///< "0000:43:00.0"
  std::size_t memory = 0; ///< In bytes.
  int compute_units = 0;
  int image = -1; ///< The index in `machine::images` of the image it runs, or -1.
  /// False if OpenMP counts the device but has no code for it, so that using it may abort the
  /// process. For a GPU, `machine::unused` then says why.
  bool usable = true;
  std::string nearby_cores;   ///< "0-15,32-47"; empty without hwloc.
  bool has_far_cores = false; ///< Whether the process may run both on those cores and on others.
  detail::core_set nearby{};
};

/// A GPU that is present, but that this program cannot use.
struct unused_gpu {
  std::string name, arch, pci;
  std::string reason, fix;
  /// It was hidden on purpose, and another card of its vendor is in use. No notice is printed.
  bool by_choice = false;
};

struct machine {
  std::vector<device_info> devices; ///< Indexed by OpenMP device number; the host is last.
  std::vector<unused_gpu> unused;
  std::vector<image_info> images; ///< In the order in which the runtime meets them.
  std::string image_errors;       ///< A line for each loaded file whose images cannot be read.
};

} // namespace ompsplit
