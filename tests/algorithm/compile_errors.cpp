// Each macro turns on one mistake, which must not compile. With none, the file is correct.
#include <ompsplit/ompsplit.hpp>

#include <functional>
#include <span>
#include <vector>

namespace os = ompsplit;

struct solver {
  double scale = 2;

  double run(os::pool& pool, std::vector<double>& x) const {
    [[maybe_unused]] const double* pointer = x.data();
    [[maybe_unused]] const std::span<const double> span(x);
    [[maybe_unused]] double local = scale;
#ifdef CAPTURES_POINTER
    return os::sum(pool, 3, [pointer](os::index i) { return pointer[i]; });
#elif defined(CAPTURES_REFERENCE)
    return os::sum(pool, 3, [&](os::index) { return local; });
#elif defined(CAPTURES_THIS)
    return os::sum(pool, 3, [this](os::index) { return scale; });
#elif defined(CAPTURES_CONTAINER)
    os::for_each(pool, 3, [x](os::index i) { static_cast<void>(x[i]); });
#elif defined(CAPTURES_SPAN)
    return os::max(pool, 3, [span](os::index i) { return span[i]; });
#elif defined(COMBINE_CAPTURES)
    return os::reduce(
        pool, 3, 0.0, [&](double a, double b) { return a + b + local; },
        [](os::index) { return 1.0; });
#elif defined(MISSING_VIEW)
    return os::sum(pool, 3, os::in(x), [](os::index) { return 1.0; });
#elif defined(UNDECLARED_DATA)
    return os::sum(pool, 3, x, [](os::index i, auto v) { return v[i]; });
#elif defined(WRITES_CONSTANT)
    os::for_each(pool, 3, os::out(span), [](os::index i, auto v) { v[i] = 0; });
#elif defined(NARROW_IDENTITY)
    return os::reduce(pool, 3, 0, std::plus{}, [](os::index) { return 0.5; });
#elif defined(WRITES_TEMPORARY)
    os::for_each(pool, 3, os::out(std::vector<double>(3)), [](os::index i, auto v) { v[i] = 0; });
#elif defined(MISSING_ROWS)
    return os::sum(pool, 3, os::in(x), [](os::index i, auto v) { return v(i, 0); });
#else
    return os::sum(pool, 3, os::in(x),
                   [scale = scale](os::index i, auto v) { return scale * v[i]; });
#endif
  }
};
