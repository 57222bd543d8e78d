// The buffers that one worker reuses from call to call, and its launches.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/device/info.hpp>
#include <ompsplit/device/memory.hpp>
#include <ompsplit/device/transfer.hpp>
#include <ompsplit/kernel/job.hpp>

#include <array>
#include <cstddef>
#include <mutex>

namespace ompsplit::detail {

class workspace {
public:
  OMPSPLIT_COLD workspace(const device_info& device, budget* account)
      : data(place::device, device.number, account), staging(place::pinned, device.number),
        bins(place::device, device.number, account),
        totals(device.kind == device_kind::host ? place::heap : place::pinned, device.number),
        device_(&device), partials_(place::device, device.number, account),
        arrivals_(place::device, device.number, account), results_(place::pinned, device.number),
        device_results_(place::device, device.number, account) {}
  // NOLINTNEXTLINE(modernize-use-equals-default): compiled once, not inlined
  OMPSPLIT_COLD ~workspace() {}

  buffer data;           ///< a piece of host data, on the device
  buffer staging;        ///< that piece on its way
  buffer bins;           ///< this worker's tallies, on the device
  buffer totals;         ///< the same on the host
  bool tallying = false; ///< the present call has added to them

  /// The most tiles in one launch of a reduction.
  static constexpr index most_tiles(std::size_t result_size) {
    return lesser<index>(most_groups * group_size(result_size),
                         (index{8} << 20) / static_cast<index>(result_size));
  }

  /// Makes room for the results of `tiles`.
  [[nodiscard, gnu::noinline]] bool reserve_results(std::size_t result_size, range tiles,
                                                    bool always_group = false) {
    const auto group = static_cast<std::size_t>(group_size(result_size));
    const auto direct = static_cast<std::size_t>(most_direct(result_size));
    // Room for any plan of up to so many tiles, so that no piece of them needs more.
    const std::size_t count = std::bit_ceil(static_cast<std::size_t>(tiles.size()));
    const std::size_t groups = count / group;
    const std::size_t bytes =
        result_size * (within(count, groups, greater(groups, direct)) + (2 * group));
    if (!results_.reserve(bytes) || (!can_pin && !device_results_.reserve(bytes))) return false;
    if (groups == 0 || (count <= direct && !always_group)) return true;
    if (!partials_.reserve(groups * group * result_size)) return false;
    if (arrivals_.size() >= groups * sizeof(int)) return true;
    buffer fresh = arrivals_.sibling(); // stays out of use if zeroing it fails
    buffer zeros;
    if (!fresh.reserve(groups * sizeof(int)) || !zeros.reserve(fresh.size())) return false;
    copy({device_, fresh.data()}, on_host(zeros.data()), fresh.size());
    arrivals_ = std::move(fresh);
    return true;
  }

  /// Runs `tiles` and returns their results, on the host.
  void* launch(job& code, image_build build, const tiling& cut, range tiles, const binding* where) {
    std::unique_lock turn(heap_mutex, std::defer_lock);
    if (build == image_build::heap_bound) turn.lock();
    const index results = code.run_on_device(site(build), cut, tiles, where);
    fetch_results(code.result_size * static_cast<std::size_t>(results));
    return results_.data();
  }

  /// Asks the device's copy of `code` how it was built.
  OMPSPLIT_COLD image_build probe(job& code) {
    if (!reserve_results(1, {}))
      throw memory_error(format("ompsplit: no memory to start device %d", device_->number));
    *results_.data() =
        static_cast<std::byte>(can_pin ? image_build::unknown : image_build::missing);
    if (!can_pin) copy({device_, device_results_.data()}, on_host(results_.data()), 1);
    const std::scoped_lock turn(heap_mutex);
    code.run_on_device(site(image_build::usable), tiling::for_loop({}), {},
                       std::array<binding, most_items>{}.data());
    fetch_results(1);
    return static_cast<image_build>(*results_.data());
  }

  /// Frees the device memory that holds nothing between pieces.
  OMPSPLIT_COLD void shrink() {
    data.release();
    partials_.release();
    if (!tallying) bins.release();
  }

private:
  static constexpr index most_groups = 4096;
  /// A GPU's heap has room for the locals of only one unoptimised launch.
  static inline std::mutex heap_mutex;

  [[nodiscard]] launch_site site(image_build build) const {
    const bool gpu = device_->kind == device_kind::gpu;
    const int units = gpu && device_->compute_units == 0 ? 64 : device_->compute_units;
    int most_teams = 1 << 23; // HSA counts a grid's threads in 32 bits
    if (build == image_build::heap_bound) most_teams = 4;
    if (!gpu) most_teams = 1;
    return {device_->number,
            gpu && bare_teams ? lane_count : 1,
            most_teams,
            greater(units, 1),
            {(can_pin ? results_ : device_results_).address(), partials_.address(),
             arrivals_.address()}};
  }

  void fetch_results(std::size_t bytes) {
    if (!can_pin) copy(on_host(results_.data()), {device_, device_results_.data()}, bytes);
  }

  const device_info* device_;
  buffer partials_;
  buffer arrivals_;
  buffer results_;
  buffer device_results_; ///< only where kernels cannot write to `results_`
};

} // namespace ompsplit::detail
