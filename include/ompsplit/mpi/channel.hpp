// A private communicator, and every MPI call that the library makes.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>

#include <mpi.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <vector>

namespace ompsplit::detail {

/// Folds `values` into `hash`, so that ranks can compare them in one word.
constexpr std::uint64_t digest(std::uint64_t hash, std::initializer_list<std::int64_t> values) {
  for (const std::int64_t value : values) {
    hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15;
    hash = (hash ^ (hash >> 32U)) + 1;
  }
  return hash;
}

/// Combines the records of two neighbouring runs of ranks.
class record_joiner {
public:
  /// Leaves the result in `right`. MPI calls this, so it must not throw.
  virtual void join(const std::byte* left, std::byte* right) noexcept = 0;

protected:
  record_joiner() = default;
  ~record_joiner() = default;
};

class channel {
public:
  /// The bytes in the record that every call sends. Ranks that disagree about a call still send the
  /// same size, which is what lets them find out.
  static constexpr std::size_t record_size = 2048;

  int rank = 0;
  int size = 1;

  OMPSPLIT_COLD explicit channel(MPI_Comm ranks) {
    if (!ask(MPI_Initialized))
      throw usage_error("ompsplit: MPI is not initialised; call MPI_Init_thread with "
                        "MPI_THREAD_FUNNELED before building a cluster");
    check_usable();
    int between_groups = 0;
    if (ranks != MPI_COMM_NULL) check(MPI_Comm_test_inter(ranks, &between_groups));
    if (ranks == MPI_COMM_NULL || between_groups != 0)
      throw usage_error(
          "ompsplit: a cluster cannot be built on MPI_COMM_NULL or an intercommunicator");
    check(MPI_Comm_dup(ranks, &ranks_));
    check(MPI_Comm_rank(ranks_, &rank));
    check(MPI_Comm_size(ranks_, &size));
    check(MPI_Op_create(join_records, 0, &join_));
    record_ = record_type(record_size);
  }
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;
  OMPSPLIT_COLD ~channel() {
    if (ask(MPI_Finalized)) return;
    MPI_Type_free(&record_);
    MPI_Op_free(&join_);
    MPI_Comm_free(&ranks_);
  }

  /// Claims the channel for one call. What this throws stays on this rank, as MPI is out of reach.
  void enter() {
    if (busy_.exchange(true))
      throw usage_error("ompsplit: a callback or a second thread used a cluster during one of its "
                        "calls; do this after the call returns");
    try {
      check_usable();
    } catch (const error&) {
      leave();
      throw;
    }
  }
  void leave() { busy_ = false; }

  /// Replaces `record` with all ranks' records, joined in rank order. `bytes` is a multiple of
  /// `record_size`.
  void join(std::byte* record, std::size_t bytes, record_joiner& joiner) {
    MPI_Datatype type = bytes == record_size ? record_ : record_type(bytes);
    check(MPI_Type_set_attr(type, joiner_key(), &joiner));
    const int status = MPI_Allreduce(MPI_IN_PLACE, record, 1, type, join_, ranks_);
    if (type != record_) MPI_Type_free(&type);
    check(status);
  }

  /// Every rank's `value`, in rank order.
  template <class T>
  [[nodiscard]] std::vector<T> from_all(const T& value) const {
    return gather(ranks_, value);
  }

  /// The same from the ranks on this node.
  template <class T>
  [[nodiscard]] std::vector<T> from_node(const T& value) const {
    MPI_Comm node = MPI_COMM_NULL;
    check(MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node));
    std::vector<T> values = gather(node, value);
    MPI_Comm_free(&node);
    return values;
  }

private:
  static int ask(int (*query)(int*)) {
    int answer = 0;
    query(&answer);
    return answer;
  }

  static void check_usable() {
    if (ask(MPI_Finalized))
      throw usage_error("ompsplit: a cluster cannot be used after MPI_Finalize");
    if (!ask(MPI_Is_thread_main) && ask(MPI_Query_thread) < MPI_THREAD_SERIALIZED)
      throw usage_error("ompsplit: only the thread that initialised MPI may use a cluster, unless "
                        "MPI provides MPI_THREAD_SERIALIZED");
  }

  /// MPI returns a failure only if the user's communicator has MPI_ERRORS_RETURN.
  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(status, text, &length);
    throw error(format("ompsplit: MPI failed: %s", text));
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  OMPSPLIT_COLD static std::vector<T> gather(MPI_Comm ranks, const T& value) {
    int count = 0;
    check(MPI_Comm_size(ranks, &count));
    std::vector<T> values(static_cast<std::size_t>(count));
    check(MPI_Allgather(&value, sizeof(T), MPI_BYTE, values.data(), sizeof(T), MPI_BYTE, ranks));
    return values;
  }

  /// A record is one element, so that MPI never cuts it.
  [[nodiscard]] MPI_Datatype record_type(std::size_t bytes) const {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    const bool first = bytes == record_size;
    check(MPI_Type_contiguous(static_cast<int>(first ? bytes : bytes / record_size),
                              first ? MPI_BYTE : record_, &type));
    check(MPI_Type_commit(&type));
    return type;
  }

  /// An MPI operation takes no context, so the joiner travels as an attribute of the datatype.
  static int joiner_key() {
    static const int key = [] {
      int made = MPI_KEYVAL_INVALID;
      check(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &made, nullptr));
      return made;
    }();
    return key;
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
  static void join_records(void* left, void* right, int* count, MPI_Datatype* type) {
    void* joiner = nullptr;
    int found = 0;
    MPI_Type_get_attr(*type, joiner_key(), static_cast<void*>(&joiner), &found);
    if (*count != 0)
      static_cast<record_joiner*>(joiner)->join(static_cast<const std::byte*>(left),
                                                static_cast<std::byte*>(right));
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  MPI_Op join_ = MPI_OP_NULL;
  MPI_Datatype record_ = MPI_DATATYPE_NULL;
  std::atomic<bool> busy_ = false;
};

} // namespace ompsplit::detail
