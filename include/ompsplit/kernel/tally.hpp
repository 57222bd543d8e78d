// What a body sees of `accumulate(bins)`.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/kernel/team.hpp>

#include <cstdint>
#include <type_traits>

namespace ompsplit {
namespace detail {

template <class T>
concept bin_type = std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

/// A value that bins of type `T` can take without losing its fraction.
template <class V, class T>
concept addable_to =
    std::convertible_to<V, T> && (std::is_floating_point_v<T> || !std::is_floating_point_v<V>);

/// Lies just before a worker's bins, and holds a bin that was out of range.
struct tally_fault {
  index subscripts; ///< 0 if every bin was in range
  point at;
};

template <bin_type T>
[[gnu::always_inline]] inline void atomic_add(T* total, T value) {
#pragma omp atomic
  *total += value;
}

/// A tally's part of its team's shared memory.
struct cache_memory {
  std::uint64_t* start = nullptr;
  int words = 0; ///< a power of two; 0 on the host
};
inline constexpr int tally_cache_words = 2048;

/// Gathers a team's additions in its shared memory, where contention is cheap. Few bins get
/// several copies each. Among many bins, the first to claim a slot keeps it: busy bins come early.
template <bin_type T>
class bin_cache {
public:
  [[gnu::always_inline]] bin_cache(cache_memory memory, index bins)
      : sums_(reinterpret_cast<T*>(memory.start)), words_(memory.words), bins_(bins) {
    const int slots = words_ * 8 / static_cast<int>(sizeof(T));
    direct_ = bins <= slots;
    // As many copies as fit, up to 32.
    if (direct_ && slots != 0)
      copy_bits_ =
          lesser(5, __builtin_clz((2 * static_cast<unsigned>(greater<index>(bins, 1))) - 1) -
                        __builtin_clz(static_cast<unsigned>(slots)));
    // Not in `add`: Clang leaves locals on AMD's heap in a body that asks for its thread's number.
    own_copy_ = static_cast<std::uint32_t>(team::thread() & ((1 << copy_bits_) - 1));
  }

  [[nodiscard, gnu::always_inline]] bool present() const { return words_ != 0; }

  [[gnu::always_inline]] void clear() const {
    for (int s = team::thread(); s < used(); s += team::width) {
      sums_[s] = 0;
      if (!direct_) owners()[s] = 0;
    }
  }

  /// False if the bin has no slot.
  [[nodiscard, gnu::always_inline]] bool add(index bin, T value) const {
    auto slot = static_cast<std::uint32_t>(bin);
    if (direct_) {
      slot = (slot << copy_bits_) + own_copy_;
    } else {
      const std::uint32_t mark = slot + 1;
      slot = ((slot * 0x9E3779B1U) >> 16U) % static_cast<std::uint32_t>(claimable());
      if (bin >= index{0xFFFFFFFF} || owner(slot, mark) != mark) return false;
    }
    atomic_add(sums_ + slot, value);
    return true;
  }

  [[gnu::always_inline]] void flush(T* totals) const {
    if (!direct_) {
      for (int s = team::thread(); s < claimable(); s += team::width)
        if (owners()[s] != 0) atomic_add(totals + (owners()[s] - 1), sums_[s]);
      return;
    }
    for (int bin = team::thread(); bin < bins_; bin += team::width) {
      T sum = 0;
      // Each thread starts at another copy, so that they read different memory banks.
      for (int copy = 0; copy < 1 << copy_bits_; ++copy)
        sum += sums_[(bin << copy_bits_) + ((bin + copy) & ((1 << copy_bits_) - 1))];
      if (sum != 0) atomic_add(totals + bin, sum);
    }
  }

private:
  /// Among many bins, half the memory holds sums and half their owners.
  [[nodiscard, gnu::always_inline]] int claimable() const {
    return sizeof(T) <= 4 ? words_ : words_ / 2;
  }
  /// Each slot's bin plus 1; 0 if it is free.
  [[nodiscard, gnu::always_inline]] std::uint32_t* owners() const {
    return reinterpret_cast<std::uint32_t*>(sums_) + words_;
  }

  [[nodiscard, gnu::always_inline]] int used() const {
    return direct_ ? static_cast<int>(bins_) << copy_bits_ : claimable();
  }

  /// The mark of the bin that holds `slot`, after `mark` has tried to claim it.
  [[nodiscard, gnu::always_inline]] std::uint32_t owner(std::uint32_t slot,
                                                        std::uint32_t mark) const {
    std::uint32_t* const place = owners() + slot;
    std::uint32_t seen = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (seen != 0) return seen;
#pragma omp atomic compare capture
    {
      seen = *place;
      if (*place == 0U) { // NOLINT(readability-braces-around-statements): OpenMP's fixed form
        *place = mark;
      }
    }
    return seen == 0 ? mark : seen;
  }

  T* sums_;
  int words_;
  index bins_;
  bool direct_;
  int copy_bits_ = 0;
  std::uint32_t own_copy_;
};

} // namespace detail

/// Adds into bins from any index. A bin out of range makes the call throw, with the bins unchanged.
template <detail::bin_type T, int Rank = 1>
  requires(Rank >= 1 && Rank <= 3)
class tally {
public:
  using element_type = T;

  /// Without a cache, the bins belong to this thread alone.
  [[gnu::always_inline]] tally(T* bins, detail::binding where, detail::bin_cache<T> cache)
      : bins_(bins), where_(where), cache_(cache) {}

  /// Adds to the bin at a flat, row-major index.
  template <detail::subscript K, detail::addable_to<T> V>
  [[gnu::always_inline]] void add(K k, V value) const {
    add_at(static_cast<index>(k), true, {static_cast<index>(k), 0, 0}, 1, static_cast<T>(value));
  }

  template <detail::subscript I, detail::subscript J, detail::addable_to<T> V>
    requires(Rank == 2)
  [[gnu::always_inline]] void add(I i, J j, V value) const {
    add_at({static_cast<index>(i), static_cast<index>(j), 0}, static_cast<T>(value));
  }

  template <detail::subscript I, detail::subscript J, detail::subscript K, detail::addable_to<T> V>
    requires(Rank == 3)
  [[gnu::always_inline]] void add(I i, J j, K k, V value) const {
    add_at({static_cast<index>(i), static_cast<index>(j), static_cast<index>(k)},
           static_cast<T>(value));
  }

  [[nodiscard]] index size() const { return where_.size; }

private:
  [[gnu::always_inline]] static bool below(index at, index count) {
    return static_cast<std::uint64_t>(at) < static_cast<std::uint64_t>(count);
  }

  [[gnu::always_inline]] void add_at(detail::point p, T value) const {
    // A wild row must not overflow into a valid bin.
    const index most =
        detail::index_limit >>
        (63 - __builtin_clzll(static_cast<std::uint64_t>(where_.columns * where_.layers) | 1U));
    const bool valid =
        below(p.j, where_.columns) && below(p.k, where_.layers) && p.i >= -most && p.i <= most;
    add_at(valid ? (((p.i * where_.columns) + p.j) * where_.layers) + p.k : 0, valid, p, Rank,
           value);
  }

  [[gnu::always_inline]] void add_at(index flat, bool valid, detail::point given, index subscripts,
                                     T value) const {
    const auto bin = static_cast<index>(static_cast<std::uint64_t>(flat) -
                                        static_cast<std::uint64_t>(where_.origin));
    if (!valid || !below(bin, where_.size)) [[unlikely]] {
      detail::tally_fault* const fault = reinterpret_cast<detail::tally_fault*>(bins_) - 1;
      if (__atomic_exchange_n(&fault->subscripts, subscripts, __ATOMIC_RELAXED) == 0)
        fault->at = given;
    } else if (!cache_.present()) {
      bins_[bin] += value;
    } else if (!cache_.add(bin, value)) {
      detail::atomic_add(bins_ + bin, value);
    }
  }

  T* bins_;
  detail::binding where_;
  detail::bin_cache<T> cache_;
};

} // namespace ompsplit
