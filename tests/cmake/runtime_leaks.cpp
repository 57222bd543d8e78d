// Hides from LeakSanitizer what LLVM leaks while it registers images, at constructor priority 101.
// Suppressing all of libomptarget would hide leaked device memory too.
#include <sanitizer/lsan_interface.h>

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"

namespace {
[[gnu::constructor(100)]] void before_images() { __lsan_disable(); }
[[gnu::constructor(102)]] void after_images() { __lsan_enable(); }
} // namespace
