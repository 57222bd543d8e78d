// The exceptions that the library throws.
#pragma once

#include <stdexcept>

namespace ompsplit {

/// The base of every exception from the library.
struct error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A bad range, declaration, selector or setting.
struct usage_error : error {
  using error::error;
};

/// A body touched something that its declarations do not allow.
struct access_error : usage_error {
  using usage_error::usage_error;
};

/// A device cannot run the kernel, gives wrong answers or failed a transfer.
struct device_error : error {
  using error::error;
};

/// No device, or the host, has room for the data.
struct memory_error : device_error {
  using device_error::device_error;
};

} // namespace ompsplit
