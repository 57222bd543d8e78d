// A peer's copy of a problem's data, and the transfers that host data costs it on each call.
#pragma once

#include "data.hpp"
#include "suite.hpp"

#include <span>

namespace bench {

/// A device's memory, or the host's.
struct memory {
  using copier = std::function<void(void* to, const void* from, std::size_t bytes)>;
  std::function<std::shared_ptr<void>(std::size_t bytes)> zeros;
  copier upload, download;
  bool is_host = false;
};

/// Buffers are allocated once, outside the timing, whatever the residency.
class operands {
public:
  operands(memory space, const problem& p) : space_(std::move(space)), resident_(p.resident()) {}

  template <class T>
  T* zeros(std::size_t count) {
    return static_cast<T*>(owned_.emplace_back(space_.zeros(count * sizeof(T))).get());
  }

  template <class T>
  const T* reads(std::span<const T> host) {
    if (space_.is_host || host.empty()) return host.data();
    T* there = zeros<T>(host.size());
    if (resident_) space_.upload(there, host.data(), host.size_bytes());
    uploads_.push_back({there, host.data(), host.size_bytes()});
    return there;
  }

  double* writes(std::span<double> host) {
    if (space_.is_host || host.empty()) return host.data();
    auto* there = zeros<double>(host.size());
    downloads_.push_back({host.data(), there, host.size_bytes()});
    return there;
  }

  /// A stencil's two grids. Resident ones swap after each step, and hold the answer after two.
  std::pair<double*, double*> grids(const problem& p) {
    const auto start = doubles(0, p.items);
    if (!resident_) return {const_cast<double*>(reads(start)), writes(output(p))};
    double* u = writes(output(p));
    space_.upload(u, start.data(), start.size_bytes());
    return {u, zeros<double>(start.size())};
  }

  /// Wraps the kernels of one call in its transfers.
  runner around(auto launch) && {
    const auto self = std::make_shared<operands>(std::move(*this));
    return {[self, kernels = returning(std::move(launch))]() mutable {
              if (!self->resident_) run(self->uploads_, self->space_.upload);
              const double result = kernels();
              if (!self->resident_) run(self->downloads_, self->space_.download);
              return result;
            },
            [self] {
              if (self->resident_) run(self->downloads_, self->space_.download);
            }};
  }

private:
  struct transfer {
    void* to;
    const void* from;
    std::size_t bytes;
  };
  static void run(const std::vector<transfer>& transfers, const memory::copier& copy) {
    for (const transfer& t : transfers) copy(t.to, t.from, t.bytes);
  }

  memory space_;
  bool resident_;
  std::vector<std::shared_ptr<void>> owned_;
  std::vector<transfer> uploads_, downloads_;
};

inline runner transfer_peer(const memory& space, const problem& p) {
  const auto from = doubles(0, p.items);
  const auto there = space.zeros(from.size_bytes());
  const auto up = [=] { space.upload(there.get(), from.data(), from.size_bytes()); };
  const auto down = [=, to = output(p)] {
    space.download(to.data(), there.get(), to.size_bytes());
  };
  return one_way(p, up, down);
}

} // namespace bench
