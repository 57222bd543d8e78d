// Known-answer tests that a device passes before it gets real work.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/cuda.hpp>
#include <ompsplit/device/info.hpp>
#include <ompsplit/device/transfer.hpp>
#include <ompsplit/device/workspace.hpp>
#include <ompsplit/kernel/job.hpp>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

namespace ompsplit {

struct check_result {
  std::string failure; ///< empty if the device passed
  double seconds = 0;
  double latency = 0; ///< of an empty launch
};

namespace detail {

/// The self-check's one body. It aims at faults that GPU compilers have had.
struct known_answers {
  static constexpr index cases = 64;
  static constexpr index tests = 3;
  static constexpr range indices{-300, 33000}; ///< ragged ends around two groups of tiles

  std::uint64_t seed = 0x9E3779B97F4A7C15;
  std::uint32_t rounds = 24; ///< not a constant, so that the loop is unrolled with a remainder

  /// Stores an answer to each test, and returns a value whose sum depends on the order.
  [[gnu::always_inline]] double operator()(index i, view<std::uint64_t> answers) const {
    const std::uint64_t x = seed * static_cast<std::uint64_t>((2 * i) + 1);
    if (i >= 0 && i < cases) {
      answers[i] = seed + static_cast<std::uint64_t>(i);
      answers[cases + i] = limb_products(x);
      answers[(2 * cases) + i] = unrolled(x);
    }
    return static_cast<double>(static_cast<std::int64_t>(x) >> (x >> 59U));
  }

  /// Sums 32 x 32 to 64-bit products and carries them in 26-bit limbs, as Poly1305 does.
  static std::uint64_t limb_products(std::uint64_t x) {
    constexpr std::uint32_t mask = (1U << 26U) - 1;
    const auto a = static_cast<std::uint32_t>(x) & mask;
    const auto b = static_cast<std::uint32_t>(x >> 19U) & mask;
    const auto c = static_cast<std::uint32_t>(x >> 38U);
    const std::uint64_t low =
        (std::uint64_t{a} * b) + (std::uint64_t{c} * static_cast<std::uint32_t>(5 * c));
    const std::uint64_t high = (std::uint64_t{a} * c) + (std::uint64_t{b} * b) + (low >> 26U);
    return (low & mask) + ((high & mask) << 26U) + ((high >> 26U) * 5);
  }

  [[nodiscard]] std::uint64_t unrolled(std::uint64_t x) const {
    const std::uint32_t count = rounds + static_cast<std::uint32_t>(x >> 61U);
#pragma GCC unroll 8
    for (std::uint32_t n = 0; n < count; ++n) x = ((x << 7U) | (x >> 57U)) + (x >> 3U) + n;
    return x;
  }
};

struct check_sum {
  using value_type = double;
  static constexpr bool exact = false;
  [[nodiscard]] static double identity() { return 0; }
  [[nodiscard]] static double lift(double value, index /*position*/) { return value; }
  [[nodiscard]] static double combine(double a, double b) { return a + b; }
};

template <class Body>
  requires std::derived_from<Body, known_answers>
using check_job = kernel_job<1, Body, check_sum, slot<std::uint64_t, 1, access::out, layout::rows>>;

inline constexpr const char* no_kernel =
    "the kernel ran on the host, because its source file was built without offload for this "
    "device; compile every file that calls ompsplit with the offload flags (in CMake, call "
    "ompsplit_offload on its target). With GCC it also happens to every call before main starts";
inline constexpr const char* unoptimised_image =
    "its image was built at -O0, where LLVM's AMD code runs out of heap or stores wrong values; "
    "add -Xarch_device -O1";
inline constexpr const char* stray_local =
    "the compiler left a local variable of the body on the GPU's heap, where LLVM's AMD code runs "
    "out of room or stores wrong values; -Rpass-missed=openmp-opt names it. If a call returns a "
    "struct into it, declare it first and let the function fill it through a reference";

/// Why a device that reports `build` cannot be used; null if it can.
constexpr const char* objection(image_build build) {
  if (build == image_build::usable || build == image_build::heap_bound) return nullptr;
  if (build == image_build::missing) return no_kernel;
  if (build == image_build::stray_local) return stray_local;
  return build == image_build::unusable ? unoptimised_image
                                        : "it failed the self-check: a kernel's stores do not land";
}

/// Runs a `check_job` on the device and on the host, and compares. Throws if a transfer or an
/// allocation fails.
OMPSPLIT_COLD inline check_result run_self_check(job& code, const device_info& device,
                                                 workspace& space) {
  const double start = now();
  check_result result;
  const image_build build = space.probe(code);
  if (objection(build) != nullptr) return {objection(build), now() - start};
  wait_actively(device);
  result.latency = 1;
  for (int n = 0; n < 5; ++n) {
    const double before = now();
    space.probe(code);
    result.latency = lesser(result.latency, now() - before);
  }

  constexpr std::size_t count = known_answers::cases * known_answers::tests;
  std::array<std::uint64_t, count> expected{};
  std::array<std::uint64_t, count> got{};
  const tiling cut = tiling::for_fold({.rows = known_answers::indices});
  const range tiles = cut.tiles_of(cut.indices.rows);
  if (!space.data.reserve(sizeof got) || !space.reserve_results(sizeof(double), tiles, true))
    throw memory_error(format("ompsplit: no memory to check device %d", device.number));
  std::array<std::uint64_t, 2> sums{};
  binding where{reinterpret_cast<std::uintptr_t>(expected.data()), 0, count, 1, 1};
  code.expect(1);
  code.run_on_host(0, cut, tiles, &where);
  code.take_result(sums.data());

  where.address = space.data.address();
  copy({&device, space.data.data()}, on_host(got.data()), sizeof got);
  code.always_group = true;
  code.expect(1);
  code.collect(0, cut, tiles, space.launch(code, build, cut, tiles, &where));
  code.take_result(&sums[1]);
  copy(on_host(got.data()), {&device, space.data.data()}, sizeof got);

  constexpr std::array faults{"kernel arguments do not arrive or stores do not land",
                              "widening 64-bit multiplies are wrong", "an unrolled loop is wrong"};
  const char* fault = sums[0] != sums[1] ? "the fold of a reduction is wrong" : nullptr;
  for (std::size_t n = count; n-- > 0;)
    if (got[n] != expected[n]) fault = faults[n / known_answers::cases];
  if (fault != nullptr)
    result.failure = format("it failed the self-check: %s; try another optimisation level, "
                            "compiler or driver",
                            fault);
  result.seconds = now() - start;
  return result;
}

using device_check = check_result (*)(const device_info&, workspace&);

// Each source file checks devices with its own kernel. If files shared one, the linker could keep
// the copy from a file built without offload.
namespace { // NOLINT(misc-anonymous-namespace-in-header)
struct this_file : known_answers {};
} // namespace

template <std::derived_from<known_answers> Body>
OMPSPLIT_COLD check_result check_with(const device_info& device, workspace& space) {
  const Body body{};
  const check_sum rule;
  check_job<Body> code(body, rule);
  return run_self_check(code, device, space);
}

} // namespace detail

/// Tests a device now. Pools do this themselves, before a device's first work.
template <std::derived_from<detail::known_answers> Body = detail::this_file>
check_result self_check(const device_info& device) {
  if (device.kind == device_kind::host) return {};
  if (!device.usable) return {"the program has no image for it"};
  detail::workspace space(device, nullptr);
  try {
    return detail::check_with<Body>(device, space);
  } catch (const error& failure) {
    return {failure.what()};
  }
}

} // namespace ompsplit
