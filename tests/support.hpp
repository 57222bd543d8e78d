// What the offload suite's files share: pools to try, seeded data and matchers.
#pragma once

#include <ompsplit/ompsplit.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace os = ompsplit;

namespace test {

/// The first usable device of a kind; null if there is none.
inline const os::device_info* find(os::device_kind kind) {
  for (const os::device_info& device : os::this_machine().devices)
    if (device.usable && device.kind == kind) return &device;
  return nullptr;
}

inline bool has_gpu() { return find(os::device_kind::gpu) != nullptr; }
inline bool has_virtual() { return find(os::device_kind::cpu_backed) != nullptr; }
inline bool has_device() { return has_gpu() || has_virtual(); }

/// `pattern` with "A" as the most GPU-like device there is, and "B" as another kind if possible.
inline std::string devices(const std::string& pattern) {
  std::string a = has_virtual() ? "virtual:0" : "host@1";
  std::string b = has_virtual() ? "virtual:1" : "host@1";
  if (has_gpu()) a = "gpu:0";
  if (has_gpu() && !has_virtual()) b = a;
  std::string selector;
  for (const char c : pattern)
    if (c == 'A' || c == 'B')
      selector += c == 'A' ? a : b;
    else
      selector += c;
  return selector;
}

/// Single devices, fixed splits and an adaptive one. They are static, as users' pools may be.
inline std::vector<os::pool>& pools() {
  static std::vector<os::pool> all = [] {
    std::vector<os::pool> made;
    for (const char* pattern :
         {"host@1", "host@3", "A", "A=3,A=2,host@2=1", "host@1=1,B=0.4,A=7", "A,B,host@2"})
      made.emplace_back(devices(pattern));
    return made;
  }();
  return all;
}

inline std::string name(const os::pool& pool) {
  std::string text;
  for (const os::lane_info& lane : pool.lanes()) text += lane.name + " ";
  return text;
}

/// Unoptimised code is slow, on a GPU above all, so it gets smaller jobs.
#ifdef __OPTIMIZE__
inline constexpr bool optimised = true;
#else
inline constexpr bool optimised = false;
#endif

/// A well-mixed function of `i`, for bodies and for the serial loops that check them.
constexpr std::uint64_t mix(os::index i) {
  auto x = (static_cast<std::uint64_t>(i) + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9;
  return x ^ (x >> 27U);
}

/// Of either sign and many magnitudes, so that a sum's bits depend on its order.
constexpr double rough(os::index i) {
  return static_cast<double>(static_cast<std::int64_t>(mix(i)) >> (mix(i) & 31U)) * 0x1p-50;
}

/// One body for many tests, because each kernel costs build time.
struct axpy_body {
  double operator()(os::index i, os::view<const double> x, os::view<double> y) const {
    return y[i] += 2 * x[i];
  }
};

class dice {
public:
  explicit dice(os::index seed) : state_(seed << 32) {}
  /// From `low` to `high`, inclusive.
  os::index roll(os::index low, os::index high) {
    return low + static_cast<os::index>(mix(++state_) % static_cast<std::uint64_t>(high - low + 1));
  }

private:
  os::index state_;
};

/// A vector that takes signed subscripts.
template <class T>
struct values : std::vector<T> {
  values() = default;
  explicit values(os::index count, T fill = T{})
      : std::vector<T>(static_cast<std::size_t>(count), fill) {}
  T& operator[](os::index i) { return this->at(static_cast<std::size_t>(i)); }
  const T& operator[](os::index i) const { return this->at(static_cast<std::size_t>(i)); }
  [[nodiscard]] os::index count() const { return static_cast<os::index>(this->size()); }
};

inline values<double> rough_values(os::index count, os::index seed = 0) {
  values<double> made(count);
  for (os::index i = 0; i < count; ++i) made[i] = rough(i + (seed << 32));
  return made;
}

/// Small whole numbers, on which arithmetic is exact.
inline values<double> whole_values(os::index count, os::index seed = 0) {
  values<double> made(count);
  for (os::index i = 0; i < count; ++i)
    made[i] = static_cast<double>(mix(i + (seed << 32)) % 199) - 99;
  return made;
}

template <class T, std::size_t Rank>
values<T> contents(const os::array<T, Rank>& array) {
  values<T> copy(array.size());
  array.copy_to(copy);
  return copy;
}

template <class T>
  requires std::is_trivially_copyable_v<T>
bool same_bits(const T& a, const T& b) {
  return std::memcmp(&a, &b, sizeof(T)) == 0; // NOLINT(bugprone-suspicious-memory-comparison)
}

/// The message of the `Error` that `action` throws, or else a text that says what happened.
template <std::derived_from<os::error> Error = os::error, std::invocable Action>
std::string thrown(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const Error& failure) {
    return failure.what();
  }
  return "(nothing was thrown)";
}

/// Sets an environment variable for a while.
class variable {
public:
  variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  variable(const variable&) = delete;
  variable& operator=(const variable&) = delete;
  ~variable() { unsetenv(name_); }

private:
  const char* name_;
};

inline void check_has(const std::string& text, const std::string& part, int line) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "line ", line, ": no \"", part,
                "\" in: ", text);
}

} // namespace test

#define CHECK_HAS(text, part) test::check_has(text, part, __LINE__)
/// Checks that the statement throws an `os::Error` whose message holds `part`.
#define CHECK_REFUSED(Error, part, ...)                                                            \
  CHECK_HAS(test::thrown<os::Error>([&] { return __VA_ARGS__; }), part)
