// Kernel names across files and libraries, and the arithmetic of GPU blocks.
#include "support.hpp"

os::index doubled_sum(const os::pool& pool);
os::index tripled_sum(const os::pool& pool);

TEST_CASE("each copy of a source file runs its own kernel, from a shared library too") {
  const os::pool pool(test::devices("A"));
  CHECK(doubled_sum(pool) == 2 * 4950);
  CHECK(tripled_sum(pool) == 3 * 4950);
}

TEST_CASE("division by multiplying is exact") {
  test::dice random(6);
  for (int trial = 0; trial < 20000; ++trial) {
    const os::index by = random.roll(1, os::index{1} << random.roll(0, 30));
    const os::index n =
        std::max<os::index>((random.roll(0, 0x7FFFFFFF) / by * by) - (trial % 2), 0);
    CHECK(os::index{os::detail::divisor(by).into(static_cast<std::uint32_t>(n))} == n / by);
  }
}
