// Ends a step that all ranks take: each leaves with the merged results, or with the same exception.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/mpi/channel.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <string_view>
#include <vector>

namespace ompsplit::detail {

/// Reads a `T` from MPI's buffers, which need not be aligned for it.
template <class T>
  requires std::is_trivially_copyable_v<T>
T unpack(const std::byte* from) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), from, sizeof(T));
  return std::bit_cast<T>(bytes);
}

/// Merges the results of two neighbouring runs of ranks.
class result_merger {
public:
  virtual void merge(const std::byte* left, std::byte* right) const = 0;

protected:
  result_merger() = default;
  ~result_merger() = default;
};

class meeting final : record_joiner {
public:
  meeting(channel& ranks, const space& indices)
      : ranks_(ranks), own_{.indices = indices, .rank = ranks.rank} {
    ranks.enter();
  }
  meeting(const meeting&) = delete;
  meeting& operator=(const meeting&) = delete;
  ~meeting() { ranks_.leave(); }

  /// Zeroed room for this rank's results, which hold the merged ones after `hold`. Ranks whose
  /// `form` differs are not making the same call.
  std::byte* reserve(std::size_t bytes, std::uint64_t form, const result_merger& merger) {
    own_.form = digest(form, {to_index(bytes)});
    merger_ = &merger;
    if (bytes <= room) return small_.data() + sizeof(head);
    large_.resize((sizeof(head) + bytes + small_.size() - 1) / small_.size() * small_.size());
    return large_.data() + sizeof(head);
  }

  /// Runs this rank's part of the step, and then meets the others.
  template <std::invocable Action>
  void hold(const Action& action) {
    try {
      action();
    } catch (...) {
      cause_ = std::current_exception();
      own_.outcome = describe(small_.data(), "on rank", own_.rank);
    }
    finish();
  }

private:
  /// A mismatch explains the other failures, so it is reported first.
  enum class fault : int { none, other, usage, access, device, memory, mismatch };

  /// Results follow it in a record, or else the message of a failure.
  struct alignas(16) head {
    space indices;
    std::uint64_t form = 0;
    int rank = 0; ///< the first that the record speaks for
    fault outcome = fault::none;
  };
  static constexpr std::size_t room = channel::record_size - sizeof(head);

  static char* message_in(std::byte* record) {
    return reinterpret_cast<char*>(record + sizeof(head));
  }

  /// Results that outgrow the fixed record follow once all ranks have agreed on their size.
  [[gnu::noinline]] void finish() {
    merging_ = merger_ != nullptr && large_.empty() && !cause_;
    share(small_.data(), small_.size());
    if (large_.empty()) return;
    merging_ = true;
    share(large_.data(), large_.size());
  }

  void share(std::byte* record, std::size_t bytes) {
    std::memcpy(record, &own_, sizeof own_);
    ranks_.join(record, bytes, *this);
    const fault outcome = unpack<head>(record).outcome;
    if (outcome != fault::none) raise(outcome, message_in(record));
  }

  void join(const std::byte* left, std::byte* right) noexcept override {
    head joined = unpack<head>(left);
    const head next = unpack<head>(right);
    const bool sound = joined.outcome == fault::none && next.outcome == fault::none;
    const bool reported = joined.outcome == fault::mismatch || next.outcome == fault::mismatch;
    const bool same_indices = std::memcmp(&joined.indices, &next.indices, sizeof(space)) == 0;
    if (!reported && (!same_indices || (sound && joined.form != next.form))) {
      joined.outcome = fault::mismatch;
      describe_mismatch(right, joined, next, same_indices);
    } else if (joined.outcome == fault::mismatch || (!reported && joined.outcome != fault::none)) {
      std::memcpy(right, left, channel::record_size);
    } else if (!sound) {
      joined.outcome = next.outcome;
    } else if (merging_ && joined.form == own_.form) { // If not, this rank's record ends the step.
      try {
        merger_->merge(left + sizeof(head), right + sizeof(head));
      } catch (...) {
        joined.outcome = describe(right, "on merging the results of rank", next.rank);
      }
    }
    std::memcpy(right, &joined, sizeof joined);
  }

  OMPSPLIT_COLD static void describe_mismatch(std::byte* record, const head& a, const head& b,
                                              bool same_indices) {
    if (same_indices)
      std::snprintf(message_in(record), room,
                    "ompsplit: ranks %d and %d are not making the same call; all ranks need the "
                    "same algorithm, result type and bins, and the same calls of share()",
                    a.rank, b.rank);
    else
      std::snprintf(message_in(record), room,
                    "ompsplit: ranks disagree about the indices: rank %d has them %s, and rank %d "
                    "%s; give every rank all the indices, not its own share",
                    a.rank, to_text(a.indices).c_str(), b.rank, to_text(b.indices).c_str());
  }

  /// Writes the message of the exception being handled, and returns its kind.
  OMPSPLIT_COLD static fault describe(std::byte* record, const char* place, int rank) {
    const auto note = [&](fault kind, const char* text) {
      constexpr std::string_view prefix = "ompsplit: ";
      if (std::string_view(text).starts_with(prefix)) text += prefix.size();
      std::snprintf(message_in(record), room, "ompsplit: %s %d: %s", place, rank, text);
      return kind;
    };
    try {
      throw;
    } catch (const access_error& failure) {
      return note(fault::access, failure.what());
    } catch (const usage_error& failure) {
      return note(fault::usage, failure.what());
    } catch (const memory_error& failure) {
      return note(fault::memory, failure.what());
    } catch (const device_error& failure) {
      return note(fault::device, failure.what());
    } catch (const std::bad_alloc&) {
      return note(fault::memory, "the host is out of memory");
    } catch (const std::exception& failure) {
      return note(fault::other, failure.what());
    } catch (...) {
      return note(fault::other, "an exception that is not a std::exception");
    }
  }

  /// All ranks throw one type, so that they reach the same handler.
  [[noreturn]] OMPSPLIT_COLD void raise(fault kind, const char* message) const {
    if (kind == fault::access) raise_as<access_error>(message);
    if (kind == fault::memory) raise_as<memory_error>(message);
    if (kind == fault::device) raise_as<device_error>(message);
    if (kind == fault::other) raise_as<error>(message);
    raise_as<usage_error>(message);
  }

  /// A rank that failed keeps its own exception, nested in the common one.
  template <std::derived_from<error> Error>
  [[noreturn]] OMPSPLIT_COLD void raise_as(const char* message) const {
    if (!cause_) throw Error(message);
    try {
      std::rethrow_exception(cause_);
    } catch (...) {
      std::throw_with_nested(Error(message));
    }
  }

  channel& ranks_;
  head own_;
  std::exception_ptr cause_;
  const result_merger* merger_ = nullptr;
  bool merging_ = false;
  alignas(head) std::array<std::byte, channel::record_size> small_{};
  std::vector<std::byte> large_;
};

/// Runs `action` on every rank. If it throws on any, this throws on all.
template <std::invocable Action>
OMPSPLIT_COLD void on_all_ranks(channel& ranks, const Action& action) {
  meeting(ranks, {}).hold(action);
}

} // namespace ompsplit::detail
