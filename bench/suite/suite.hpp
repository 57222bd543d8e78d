// The problems that are timed, and the contenders that solve them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace bench {

using index = std::int64_t;

enum class residency { resident, host, pinned };

/// Kinds of contender. A problem names those that it is worth timing.
enum role : unsigned {
  first_device = 1U << 0U, ///< ompsplit on the first device alone
  other_device = 1U << 1U, ///< on each other device alone, the host too
  adaptive = 1U << 2U,     ///< on all together
  equal = 1U << 3U,        ///< on all together, with equal weights
  twice = 1U << 4U,        ///< on two lanes of the first device
  omp_host = 1U << 5U,
  omp_target = 1U << 6U,
  omp_tasks = 1U << 7U,
  cuda_peer = 1U << 8U, ///< CUB and hand-written CUDA
  thrust_peer = 1U << 9U,
};

struct problem {
  std::string name;   ///< "histogram_256_even/resident/64M"
  std::string kernel; ///< "histogram"
  residency where = residency::resident;
  unsigned roles = 0;
  index first = 0; ///< the first index; not 0 for an unaligned start
  index items = 0;
  std::array<index, 3> extents{}; ///< of a grid
  index bins = 0;
  bool skewed = false;
  index outputs = 0;     ///< how many doubles of `output()` hold the answer
  int checked_calls = 1; ///< calls before the answer is read
  double tolerance = 1e-11;
  double bytes = 0; ///< that one call must read and write
  double flops = 0;
  double weight = 0; ///< bytes of data; for pure arithmetic, bytes that would take as long

  [[nodiscard]] index end() const { return first + items; }
  [[nodiscard]] bool resident() const { return where == residency::resident; }
};

inline constexpr int cg_steps = 10;
inline constexpr double triad_scale = 1.75;

/// A call that has no result, as one that returns 0.
auto returning(auto call) {
  return [call = std::move(call)]() mutable {
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      return 0.0;
    } else {
      return call();
    }
  };
}

/// A contender with its data in place.
struct runner {
  /// One whole call. It returns a reduction's result, condensed to a double, or 0.
  std::function<double()> call;
  /// Brings results that `call` left elsewhere to `output()`.
  std::function<void()> fetch = [] {};
  /// Each lane's share of the last call.
  std::function<std::string()> shares = [] { return std::string(); };
  /// Applies process-wide settings, until its result is dropped.
  std::function<std::shared_ptr<void>()> enter = [] { return nullptr; };
};

/// The "upload" or "download" kernel. The other direction serves to check it.
runner one_way(const problem& p, const auto& up, const auto& down) {
  if (p.kernel == "upload") return {returning(up), down};
  up();
  return {returning(down)};
}

struct contender {
  std::string kernel, who;
  role kind;
  std::function<runner(const problem&)> prepare;
};
using contenders = std::vector<contender>;

/// The devices under test.
struct platform {
  std::vector<int> offload; ///< their OpenMP numbers, without the host
  std::string first_arch, first_pci;
  std::size_t smallest_memory = 0; ///< among the GPUs; 0 if there is none
  std::vector<std::pair<std::string, std::string>> context;
};

platform enter_ompsplit(contenders& all);
void enter_openmp(contenders& all, const platform& machine);
void enter_cuda(contenders& all, platform& machine);

} // namespace bench
