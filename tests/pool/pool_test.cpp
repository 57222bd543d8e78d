// Selectors, settings, reports, progress, the trace, and host data in bounded memory.
#include "exec/interposer.hpp"
#include "support.hpp"

#include <fstream>
#include <iterator>
#include <sstream>

using namespace test;

namespace {

const os::machine& mixed_machine() {
  static const os::machine here = [] {
    os::machine made;
    const auto add = [&](os::device_kind kind, const char* vendor, const char* arch,
                         const char* uid) {
      os::device_info& device = made.devices.emplace_back();
      device.number = static_cast<int>(made.devices.size()) - 1;
      device.kind = kind;
      device.vendor = vendor;
      device.arch = arch;
      device.uid = uid;
    };
    add(os::device_kind::cpu_backed, "", "x86_64", "x86_64-0");
    add(os::device_kind::gpu, "AMD", "gfx803", "AMDGPU-1");
    add(os::device_kind::gpu, "AMD", "gfx906", "AMDGPU-GPU-5c1d2e3f4a6b7c8d");
    add(os::device_kind::gpu, "AMD", "gfx906", "AMDGPU-GPU-0011223344556677");
    add(os::device_kind::gpu, "NVIDIA", "sm_90", "CUDA-0123456789abcdef0123456789abcdef");
    add(os::device_kind::host, "", "x86_64", "HOST");
    return made;
  }();
  return here;
}

/// The choice as "number[@threads][=weight]" for each lane.
std::string chosen(const char* text) {
  std::ostringstream out;
  for (const os::detail::choice& one :
       os::detail::selector(mixed_machine(), text, "the selector").choose()) {
    out << (out.tellp() == 0 ? "" : " ") << one.device->number;
    if (one.threads != 0) out << '@' << one.threads;
    if (one.weight >= 0) out << '=' << one.weight;
  }
  return out.str();
}

template <class X, class Y, class... Option>
double axpy(const os::pool& pool, const X& x, Y& y, const Option&... options) {
  return os::sum(pool, std::size(x), os::in(x), os::inout(y), options..., axpy_body{});
}

} // namespace

TEST_CASE("selectors") {
  CHECK(chosen("") == "1 2 3 4 5");
  CHECK(chosen("gpu") == "1 2 3 4");
  CHECK(chosen(" GFX906 , gfx803,") == "2 3 1");
  CHECK(chosen("gfx906:1, gpu : 0; omp:4, virtual:0, omp:5@2") == "3 1 4 0 5@2");
  CHECK(chosen("gfx906=10,gfx803=.5,Host@4") == "2=10 3=10 1=0.5 5@4=1");
  CHECK(chosen("sm_90,SM90,nvidia,cpu@2=0,virtual") == "4=1 4=1 4=1 5@2=0 0=1");
  CHECK(chosen("amdgpu-1,GPU-5c1d2e3f4a6b7c8d,GPU-01234567-89ab-cdef-0123-456789abcdef") ==
        "1 2 4");

  CHECK_REFUSED(usage_error, "\"gfx960\" matches no device", chosen("host,gfx960"));
  CHECK_REFUSED(usage_error, "gpu:1      omp:2  gfx906", chosen("gpu:4"));
  for (const char* weight : {"gpu=-1", "gpu=nan", "gpu=inf", "gpu=", "gpu=1x", "gpu=1=2"})
    CHECK_REFUSED(usage_error, "a weight must be a number", chosen(weight));
  CHECK_REFUSED(usage_error, "every weight is zero", chosen("gpu=0,host=0"));
  CHECK_REFUSED(usage_error, "names no device", chosen(","));
  CHECK_REFUSED(usage_error, "from 1 to 4096", chosen("host@0"));
  CHECK_REFUSED(usage_error, "whole number", chosen("host@2.5"));
  CHECK_REFUSED(usage_error, "whole number", chosen("gpu:first"));
  CHECK_REFUSED(usage_error, "only the host", chosen("gpu@2"));
  CHECK_REFUSED(usage_error, "as in omp:0", chosen("omp"));
}

TEST_CASE("the default pool never has CPU-backed devices, and variables are checked") {
  {
    const variable blank("OMPSPLIT_DEVICES", "");
    const os::pool pool;
    CHECK(pool.lanes().back().name == "host");
    for (const os::lane_info& lane : pool.lanes())
      CHECK(lane.device->kind != os::device_kind::cpu_backed);
  }
  for (const char* name :
       {"OMPSPLIT_DEVICES", "OMPSPLIT_CHECK", "OMPSPLIT_VERIFY", "OMPSPLIT_MEMORY"}) {
    const variable wrong(name, "100%s");
    CHECK_REFUSED(usage_error, name, os::pool());
    CHECK_REFUSED(usage_error, "\"100%s\"", os::pool());
  }
  {
    const variable misspelt("OMPSPLIT_DEVICE", "host");
    CHECK_REFUSED(usage_error, "write OMPSPLIT_DEVICES", os::pool());
  }
  for (const auto& [text, bytes] : {std::pair{"1.5 GB", 1500000000U},
                                    {"512MiB", 512U << 20U},
                                    {"64k", 65536U},
                                    {"4096", 4096U}}) {
    const variable cap("OMPSPLIT_MEMORY", text);
    CHECK(os::detail::settings::from_environment().memory_cap == bytes);
  }
}

TEST_CASE("the report says who did how much, and why a device got nothing") {
  const os::pool pool(devices("A=3,B=0,host@2=1"));
  const values<double> x = whole_values(4096);
  values<double> y(4096);
  axpy(pool, x, y, os::label("step \"1\""));
  const os::report last = pool.last_report();
  CHECK((last.label == "step \"1\"" && last.items == 4096 && last.seconds > 0));
  CHECK((last.lanes[0].share == 0.75 && last.lanes[2].items == 1024 && last.lanes[2].workers == 2));
  CHECK(last.lanes[0].items_per_second() > 0);
  CHECK((last.lanes[0].reason.empty() || (!optimised && has_gpu())));
  CHECK(last.lanes[0].bytes_moved == (has_device() ? sizeof(double) * 3 * 3072 : 0));
  CHECK_HAS(last.lanes[1].reason, "its weight is 0");
  std::ostringstream table;
  table << last;
  CHECK_HAS(table.str(), "step \"1\": 4096 items in ");
  CHECK_HAS(table.str(), " 75.0% ");

  const os::pool adaptive(devices("A,host"));
  const values<double> few = whole_values(10);
  axpy(adaptive, few, y);
  CHECK(adaptive.last_report().label.empty());
  if (!has_device()) return;
  CHECK(adaptive.last_report().lanes[1].share == 1);
  CHECK_HAS(adaptive.last_report().lanes[0].reason, "too small");
}

TEST_CASE("progress rises to the total, and an exception from it ends the call") {
  const values<double> x = whole_values(optimised ? 1 << 20 : 1 << 14);
  for (const os::pool& pool : pools()) {
    values<double> y(x.count());
    std::vector<os::index> seen;
    axpy(pool, x, y, os::progress([&](os::index done, os::index total) {
           seen.push_back(total == x.count() ? done : -1);
         }));
    CHECK(std::adjacent_find(seen.begin(), seen.end(), std::greater_equal{}) == seen.end());
    CHECK((seen.front() > 0 && seen.back() == x.count()));
    if (!has_gpu()) CHECK(seen.size() > 10);
    CHECK_REFUSED(error, "stop", axpy(pool, x, y, os::progress([](os::index, os::index) {
                                        throw os::error("stop");
                                      })));
  }
}

TEST_CASE("the trace has a track for each device, and labels stay text") {
  const std::string path = "/tmp/ompsplit-trace-" + std::to_string(getpid()) + ".json";
  {
    const variable file("OMPSPLIT_TRACE", "/tmp/ompsplit-trace-%p.json");
    const os::pool pool(devices("A=1,host=1"));
    const values<double> x = whole_values(4096);
    values<double> y(4096);
    for (int call = 0; call < 2; ++call) axpy(pool, x, y, os::label("a\"b\\\n%s"));
  }
  std::ifstream file(path);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  std::remove(path.c_str());
  CHECK((text.starts_with("{\"traceEvents\":[") && text.find("]}") == text.size() - 3));
  CHECK_HAS(text, R"("pid":2,"args":{"name":"host )");
  CHECK_HAS(text, R"("name":"a\"b\\\u000a%s","cat":"kernel","pid":1)");
  if (has_device()) CHECK_HAS(text, R"("name":"upload","cat":"transfer","pid":1)");
  if (has_device()) CHECK_HAS(text, R"("name":"download")");

  const variable nowhere("OMPSPLIT_TRACE", "/nonexistent/trace.json");
  CHECK_REFUSED(usage_error, "\"/nonexistent/trace.json\": No such file", os::pool("host"));
}

TEST_CASE("host data of ten times the cap streams in bounded memory, staged or pinned") {
  if (!has_device()) return;
  const std::size_t cap = optimised ? 4 << 20 : 64 << 10;
  const values<double> x = whole_values(static_cast<os::index>(10 * cap / sizeof(double)) + 1);
  values<double> expected(x.count(), 1);
  const double total = axpy(pools()[0], x, expected);

  os::pool pool(devices("A"));
  values<double> y(x.count(), 1);
  axpy(pool, values<double>(1), y); // the self-check's memory is not under the cap
  pool.set_memory_cap(cap);
  const std::size_t before = runtime::restart_peak();
  CHECK(axpy(pool, x, y) == total);
  CHECK((y == expected));

  using pinned = std::vector<double, os::pinned_allocator<double>>;
  pinned z(x.size(), 1);
  CHECK(axpy(pool, x, z) == total);
  CHECK(std::equal(z.begin(), z.end(), expected.begin()));
  z.assign(x.size(), 1);
  CHECK(axpy(pool, pinned(x.begin(), x.end()), z) == total);
  CHECK(std::equal(z.begin(), z.end(), expected.begin()));
  CHECK(runtime::peak_device_bytes() - before <= cap);

  pool.set_memory_cap(100);
  CHECK_REFUSED(memory_error, "its memory cap is 100 bytes", axpy(pool, x, y));
  CHECK((y == expected));
  CHECK_REFUSED(usage_error, "no lane 1", pool.set_memory_cap(1, 0));
}

TEST_CASE("a call that is short of memory runs whole or not at all") {
  if (!has_device()) return;
  constexpr os::index n = 3000;
  values<os::index> offsets(n + 1);
  for (os::index i = 0; i < n; ++i) offsets[i + 1] = offsets[i] + (i == n / 3 ? 200000 : 1);
  const values<double> x(offsets[n], 1);
  const auto count = [](os::index i, auto /*x*/, auto y) { y[i] += 1; };
  os::pool shared(devices("A=1,host=1"));
  shared.set_memory_cap(1 << 20); // less than the long row, which the host can run
  os::array<double> y(shared, n);
  os::for_each(shared, n, os::in(x).segments(offsets), os::inout(y), count);
  CHECK((contents(y) == values<double>(n, 1)));

  for (std::size_t cap = 24000; cap < 36000; cap += 500) {
    os::pool alone(devices("A"));
    alone.set_memory_cap(cap);
    const os::array<double> u(alone, n);
    for (const bool resident : {false, true}) {
      values<double> z(n);
      const auto run = [&](const auto& from) {
        os::for_each(alone, os::range{1, n - 1}, from, os::inout(z), count);
      };
      const std::string outcome = thrown<os::memory_error>(
          [&] { run(resident ? os::in(u).halo(1) : os::in(x).halo(2000)); });
      CHECK(std::count(z.begin(), z.end(), 1.0) == (outcome.starts_with("ompsplit") ? 0 : n - 2));
    }
  }
}

TEST_CASE("arrays follow each device's memory, and make room for each other") {
  if (!has_device()) return;
  const values<double> x = whole_values(20000);
  os::pool shared(devices("A=9,host=1"));
  shared.set_memory_cap(x.size() * 4);
  const os::array<double> on_x(shared, x);
  os::array<double> y(shared, x.size());
  const double total = axpy(shared, on_x, y);
  CHECK((shared.last_report().lanes[0].share > 0.1 && shared.last_report().lanes[0].share < 0.25));

  os::pool alone(devices("A"));
  alone.set_memory_cap(x.size() * 20); // two arrays and a half
  std::vector<os::array<double>> arrays;
  arrays.reserve(4);
  for (int n = 0; n < 4; ++n) arrays.emplace_back(alone, x.size());
  const os::array<double> source(alone, x);
  for (os::array<double>& next : arrays) CHECK(axpy(alone, source, next) == total);
  alone.set_memory_cap(1000);
  CHECK_REFUSED(memory_error, "no device can finish", axpy(alone, source, arrays[0]));
  for (const os::array<double>& next : arrays) CHECK((contents(next) == contents(y)));
}
