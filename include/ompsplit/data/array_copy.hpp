// Creates arrays, and copies boxes of them to and from host memory.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/data/array_state.hpp>
#include <ompsplit/data/moves.hpp>

#include <cinttypes>
#include <cstddef>
#include <cstring>
#include <memory>

namespace ompsplit::detail {

OMPSPLIT_COLD inline std::unique_ptr<array_state>
make_array(const std::shared_ptr<pool_state>& pool, std::size_t element, const space& all) {
  if (all.rows.end < 0 || all.columns.end < 0 || all.layers.end < 0)
    throw usage_error("ompsplit: an array cannot have a negative extent");
  validate(all);
  if (all.count() > index_limit / 4 / static_cast<index>(element))
    throw memory_error(format("ompsplit: an array of %" PRId64
                              " elements of %zu bytes is too large",
                              all.count(), element));
  return std::make_unique<array_state>(pool, element, all.count());
}

/// The box `part` of an array whose indices are `all`.
class array_region {
public:
  array_region(array_state& array, const space& all, const space& part)
      : array_(array), all_(all), part_(part) {}

  [[gnu::noinline]] void read(void* to, std::size_t count) const {
    if (!check(count)) return;
    const pool_turn turn(*array_.pool);
    if (contiguous()) {
      move_list moves;
      array_.plan_read(elements(), on_host(to), nullptr, moves);
      moves.run(*array_.pool);
    } else {
      copy_lines(array_.fetch(elements()), static_cast<std::byte*>(to), false);
    }
  }

  /// The values wait on the host until a call shows where they are needed.
  [[gnu::noinline]] void write(const void* from, std::size_t count) const {
    if (!check(count)) return;
    const pool_turn turn(*array_.pool);
    if (contiguous()) {
      move_list moves;
      moves.add(on_host(array_.home().memory.data() + array_.bytes_of(elements().begin)),
                on_host(from), count * array_.element_size, nullptr);
      moves.run(*array_.pool);
    } else {
      copy_lines(array_.fetch(elements()), on_host(from).address, true);
    }
    array_.written(array_.home(), elements());
  }

private:
  /// False if there is nothing to copy.
  [[nodiscard]] bool check(std::size_t count) const {
    validate(part_);
    const bool inside = covers(all_.rows, part_.rows) && covers(all_.columns, part_.columns) &&
                        covers(all_.layers, part_.layers);
    if (!inside || to_index(count) != part_.count()) refuse_copy(inside, count);
    return count != 0;
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_copy(bool inside, std::size_t count) const {
    if (!inside) refuse(part_, ("lie outside the array, which runs " + to_text(all_)).c_str());
    refuse(part_, format("of the array hold %" PRId64 " elements, but the host range has %zu",
                         part_.count(), count)
                      .c_str());
  }

  [[nodiscard]] index flat(point p) const {
    return (((p.i * all_.columns.end) + p.j) * all_.layers.end) + p.k;
  }

  /// From the box's first element to its last.
  [[nodiscard]] range elements() const {
    return {flat(part_.at(0)), flat(part_.at(part_.count() - 1)) + 1};
  }
  [[nodiscard]] bool contiguous() const { return elements().size() == part_.count(); }

  void copy_lines(std::byte* home, std::byte* packed, bool inward) const {
    const index line = all_.rank == 3 ? part_.layers.size() : part_.columns.size();
    for (index position = 0; position < part_.count(); position += line) {
      std::byte* const here = home + array_.bytes_of(flat(part_.at(position)));
      std::byte* const there = packed + array_.bytes_of(position);
      std::memcpy(inward ? here : there, inward ? there : here, array_.bytes_of(line));
    }
  }

  array_state& array_;
  space all_;
  space part_;
};

} // namespace ompsplit::detail
