// Divides a node's devices and cores among the ranks that run on it.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/machine.hpp>
#include <ompsplit/mpi/channel.hpp>
#include <ompsplit/pool/pool.hpp>
#include <ompsplit/pool/selector.hpp>

#include <omp.h>
#include <sched.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ompsplit::detail {

inline std::uint64_t digest_text(std::uint64_t hash, std::string_view text) {
  for (const char c : text) hash = digest(hash, {c});
  return hash;
}

/// What one rank could use.
struct node_claim {
  struct device {
    std::uint64_t identity = 0;
    bool far = false; ///< from all of the rank's cores
  };

  int rank = 0;
  core_set cores{};
  std::size_t count = 0;
  std::array<device, 128> devices{};

  [[nodiscard]] bool has_core(std::size_t core) const {
    return CPU_ISSET_S(core, sizeof cores, cores.parts) != 0;
  }
  [[nodiscard]] bool wants(std::uint64_t identity) const {
    bool found = false;
    for (std::size_t n = 0; n < count; ++n) found = found || devices[n].identity == identity;
    return found;
  }
};

/// Numbers will not do: a launcher may show each rank different GPUs, all of them as number 0.
OMPSPLIT_COLD inline std::uint64_t identity_of(const device_info& device) {
  if (device.kind != device_kind::gpu || (device.uid.empty() && device.pci.empty()))
    return digest_text(0, name_of(this_machine(), device));
  return digest_text(0, device.uid + device.pci);
}

OMPSPLIT_COLD inline node_claim claim_for(int rank, const std::vector<choice>& chosen) {
  node_claim claim{.rank = rank};
  ::sched_getaffinity(0, sizeof claim.cores, claim.cores.parts);
  for (const choice& one : chosen) {
    const device_info& device = *one.device;
    if (device.kind == device_kind::host || claim.wants(identity_of(device))) continue;
    if (claim.count == claim.devices.size())
      throw usage_error(format("ompsplit: a rank can select at most %zu devices", claim.count));
    core_set near{};
    CPU_AND_S(sizeof near, near.parts, claim.cores.parts, device.nearby.parts);
    claim.devices[claim.count++] = {identity_of(device),
                                    !device.nearby_cores.empty() &&
                                        CPU_COUNT_S(sizeof near, near.parts) == 0};
  }
  return claim;
}

/// Who gets what. Every rank of a node works this out from the same claims.
class node_plan {
public:
  /// Ranks take turns to pick a free device. One that finds none at its first turn shares the least
  /// used.
  OMPSPLIT_COLD explicit node_plan(list_view<const node_claim> claims) : claims_(claims) {
    for (std::size_t before = 0, round = 0; round == 0 || grants_.size() != before; ++round) {
      before = grants_.size();
      for (const node_claim& claim : claims) pick(claim, round == 0);
    }
  }

  [[nodiscard]] OMPSPLIT_COLD bool gives(int rank, std::uint64_t identity) const {
    bool found = false;
    for (const grant& one : grants_) found = found || (one.rank == rank && one.device == identity);
    return found;
  }

  [[nodiscard]] OMPSPLIT_COLD int users(std::uint64_t identity) const {
    int count = 0;
    for (const grant& one : grants_) count += one.device == identity ? 1 : 0;
    return count;
  }

  /// A rank's part of the `threads` that it would run alone. Each of its cores counts in equal
  /// parts for the ranks that may run there, so a rank that is bound to its own keeps them all.
  [[nodiscard]] OMPSPLIT_COLD int threads_of(const node_claim& own, int threads) const {
    double parts = 0;
    int cores = 0;
    int place = 0; // among the ranks on its cores; it decides who gets the remainder
    for (std::size_t core = 0; core < 8 * sizeof own.cores; ++core) {
      if (!own.has_core(core)) continue;
      int sharing = 0;
      for (const node_claim& other : claims_) {
        if (other.rank == own.rank) place = sharing;
        sharing += other.has_core(core) ? 1 : 0;
      }
      parts += 1.0 / sharing;
      ++cores;
    }
    const double each = (threads * parts / greater(cores, 1)) + 1e-9;
    return greater(static_cast<int>(each * (place + 1)) - static_cast<int>(each * place), 1);
  }

private:
  struct grant {
    int rank;
    std::uint64_t device;
  };

  /// Prefers the device with the fewest users, then that fewest others could use, then a near one.
  OMPSPLIT_COLD void pick(const node_claim& claim, bool may_share) {
    const node_claim::device* best = nullptr;
    std::array<int, 3> least{};
    for (const node_claim::device& device : list_view(claim.devices.data(), claim.count)) {
      std::array cost{users(device.identity), 0, device.far ? 1 : 0};
      for (const node_claim& other : claims_) cost[1] += other.wants(device.identity) ? 1 : 0;
      if (best != nullptr && least <= cost) continue;
      best = &device;
      least = cost;
    }
    if (best != nullptr && (may_share || least[0] == 0))
      grants_.push_back({claim.rank, best->identity});
  }

  list_view<const node_claim> claims_;
  std::vector<grant> grants_;
};

/// A rank's part of its node.
struct node_part {
  pool devices;
  std::uint64_t hardware = 0; ///< equal on ranks whose parts are alike
};

OMPSPLIT_COLD inline node_part take_part(const node_plan& plan, const node_claim& own,
                                         std::vector<choice> chosen) {
  std::erase_if(chosen, [&](const choice& one) {
    return one.device->kind != device_kind::host && !plan.gives(own.rank, identity_of(*one.device));
  });
  node_part part{pool(chosen)};
  pool_state& state = *part.devices.state();
  if (environment("OMP_NUM_THREADS").empty())
    state.most_threads = plan.threads_of(own, omp_get_num_procs());
  part.hardware = digest(0, {state.threads()});
  for (lane& one : state.lanes) {
    const device_info& device = *one.device;
    const int users = one.is_host() ? 1 : plan.users(identity_of(device));
    if (one.capacity != no_cap) one.capacity /= static_cast<std::size_t>(users);
    part.hardware =
        digest(digest_text(part.hardware, device.arch + device.name),
               {static_cast<index>(device.kind), users, one.threads,
                one.is_host() ? 0 : device.compute_units, std::bit_cast<index>(one.weight)});
  }
  return part;
}

} // namespace ompsplit::detail
