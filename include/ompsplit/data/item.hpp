// One declared piece of data, without its type, and the elements that a run of indices touches.
#pragma once

#include <ompsplit/core/content.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/data/array_state.hpp>
#include <ompsplit/kernel/slot.hpp>

#include <cstddef>
#include <cstdint>

namespace ompsplit::detail {

/// A host range or an array.
struct source {
  std::byte* host = nullptr;
  array_state* array = nullptr;
  std::size_t element_size = 0;
  index size = 0;

  [[nodiscard]] std::size_t bytes_of(index count) const {
    return static_cast<std::size_t>(count) * element_size;
  }
};

/// The offsets of `.segments`. Validation points `host` at an array's elements too.
struct offset_table : source {
  index (*read)(const std::byte* offsets, index at) = nullptr; ///< null if there are no segments
  bool (*ascend)(const std::byte* offsets, range entries) = nullptr;
};

/// Rows are counted from the data's own first row, and elements are flat and row-major.
struct item : source {
  access mode = access::in;
  content kind = content::opaque;
  bool periodic = false;
  index rank = 1;
  index columns = 1;
  index layers = 1;
  index first = 0; ///< the global index of row 0
  index before = 0;
  index after = 0;
  offset_table offsets{};
  index host_origin = 0; ///< the element that `host` points at
  void (*add)(std::byte* totals, const std::byte* more, index count) = nullptr;

  [[nodiscard]] bool by_rows() const { return mode <= access::inout; }
  [[nodiscard]] bool writes() const { return mode == access::out || mode == access::inout; }
  [[nodiscard]] bool segmented() const { return offsets.read != nullptr; }
  [[nodiscard]] index width() const { return columns * layers; }

  [[nodiscard]] index rows() const {
    if (segmented()) return greater<index>(offsets.size - 1, 0);
    return width() == 0 ? index_limit : size / width();
  }
  /// The global indices that it has rows for.
  [[nodiscard]] range extent() const { return {first, first + rows()}; }

  /// The elements of these rows. A periodic item's may lie past its ends.
  [[nodiscard, gnu::noinline]] range elements(range local) const {
    if (!periodic) local = intersect(local, {0, rows()});
    if (local.empty()) return {};
    if (segmented())
      local = {offsets.read(offsets.host, local.begin), offsets.read(offsets.host, local.end)};
    return {local.begin * width(), local.end * width()};
  }

  /// The elements that belong to the global `indices`.
  [[nodiscard]] range own(range indices) const { return elements(shifted(indices, -first)); }

  /// Those, and their halo.
  [[nodiscard]] range with_halo(range indices) const {
    if (indices.empty()) return {};
    return elements({indices.begin - first - before, indices.end - first + after});
  }

  /// What a device must hold to run `indices`, each element once.
  [[nodiscard]] range reach(range indices) const {
    if (!by_rows()) return {0, size};
    const range all = with_halo(indices);
    return all.size() >= size ? range{0, size} : all;
  }

  /// Whether the call needs the old values. `out` does too, if the box may not cover its rows, or
  /// if padding keeps the access check from seeing that a member is left unwritten.
  [[nodiscard]] bool reads(const space& indices) const {
    if (mode != access::out || kind == content::opaque) return true;
    return indices.rank > 1 && (rank != indices.rank || indices.width() != width());
  }

  /// The binding for memory that starts with element `start`.
  [[nodiscard]] binding bind(const std::byte* memory, index start) const {
    return {reinterpret_cast<std::uintptr_t>(memory), start + (segmented() ? 0 : first * width()),
            size, columns, layers};
  }

  [[nodiscard]] std::byte* host_element(index element) const {
    return host + bytes_of(element - host_origin);
  }
};

} // namespace ompsplit::detail
