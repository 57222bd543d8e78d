// What the manual's snippets take for granted.
#pragma once

#include <ompsplit/ompsplit.hpp>

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace os = ompsplit;

/// Throws unless `snippet` throws the message that the manual shows.
void expect_error(const std::string& shown, std::invocable auto snippet) {
  std::string thrown = "nothing";
  try {
    snippet();
  } catch (const os::error& failure) {
    thrown = failure.what();
  }
  if (thrown != shown)
    throw std::logic_error("the manual shows\n" + shown + "\nbut the snippet throws\n" + thrown);
}
