// Discovers this machine once, and names its unused GPUs.
#pragma once

#include <ompsplit/device/diagnosis.hpp>
#include <ompsplit/device/gather.hpp>
#include <ompsplit/device/identity.hpp>
#include <ompsplit/device/info.hpp>
#include <ompsplit/device/locality.hpp>

#include <dlfcn.h>
#include <omp.h>

#include <cstdio>
#include <string>

namespace ompsplit {
namespace detail {

/// If LLVM's offload library is linked but no image has registered, `omp_get_num_devices` and
/// `omp_get_initial_device` crash. Starting the library, which counts its users, prevents that.
OMPSPLIT_COLD inline int count_devices() {
  const auto start = reinterpret_cast<void (*)()>(::dlsym(RTLD_DEFAULT, "__tgt_rtl_init"));
  const auto stop = reinterpret_cast<void (*)()>(::dlsym(RTLD_DEFAULT, "__tgt_rtl_deinit"));
  if (start != nullptr) start();
  const int count = omp_get_num_devices();
  if (count > 0 && stop != nullptr) stop();
  return count;
}

OMPSPLIT_COLD inline void gather_with_openmp(facts& known) {
  known.device_count = count_devices(); // First: GCC loads the vendors' libraries here.
  known.host.compute_units = omp_get_num_procs();
  known.offload_disabled = normalized(environment("OMP_TARGET_OFFLOAD")) == "disabled";
#ifdef __clang__
  known.has_uids = runtime_uid_function() != nullptr;
  known.uid_of = known.has_uids ? uid_from_runtime : uid_from_memory;
#else
  known.gnu = true;
#endif
  gather("", known);
}

OMPSPLIT_COLD inline machine discover() {
  facts known;
  gather_with_openmp(known);
  return diagnose(known);
}

} // namespace detail

/// The machine as the first call found it. It prints nothing, is thread-safe, and is never
/// destroyed, so static constructors and destructors may use it.
OMPSPLIT_COLD inline const machine& this_machine() {
  static const machine* const here = new machine(detail::discover());
  return *here;
}

namespace detail {

/// Names the unused GPUs on stderr, on the first call only, unless OMPSPLIT_QUIET is set.
OMPSPLIT_COLD inline void warn_unused_once() {
  [[maybe_unused]] static const int printed = [] {
    const std::string quiet = normalized(environment("OMPSPLIT_QUIET"));
    const bool loud =
        quiet.empty() || quiet == "0" || quiet == "false" || quiet == "no" || quiet == "off";
    return loud ? std::fputs(unused_notice(this_machine()).c_str(), stderr) : 0;
  }();
}

} // namespace detail
} // namespace ompsplit
