// The ranks that calls are split over, each with a pool of its part of its node.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/mpi/channel.hpp>
#include <ompsplit/mpi/meeting.hpp>
#include <ompsplit/mpi/node.hpp>
#include <ompsplit/mpi/shares.hpp>
#include <ompsplit/mpi/speed.hpp>
#include <ompsplit/pool/pool.hpp>

#include <mpi.h>

#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace ompsplit {
namespace detail {

/// What the handles of one cluster share.
struct cluster_state {
  channel ranks;
  std::optional<node_part> own;
  share_book shares;

  OMPSPLIT_COLD cluster_state(MPI_Comm communicator, std::string_view text, const char* source,
                              std::optional<double> weight, race_lap lap)
      : ranks(communicator) {
    std::vector<choice> chosen;
    node_claim claim;
    on_all_ranks(ranks, [&] {
      check_weight(weight);
      chosen = selector(this_machine(), text, source).choose();
      claim = claim_for(ranks.rank, chosen);
    });
    const std::vector<node_claim> claims = ranks.from_node(claim);
    on_all_ranks(ranks, [&] { own = take_part(node_plan(claims), claim, chosen); });
    shares.speeds = agree_on_speeds(ranks, *own, weight, lap);
  }
};

} // namespace detail

namespace mpi {

/// Goes wherever a pool goes. Every rank builds it, asks for the same shares and makes the same
/// calls, in the same order. A copy is another handle to the same cluster.
class cluster {
public:
  /// Divides the devices that OMPSPLIT_DEVICES selects, or else every GPU and the host. A `weight`,
  /// given on every rank, stands in for the rank's measured speed.
  template <std::derived_from<detail::race_body> Body = detail::race_in_this_file>
  explicit cluster(MPI_Comm communicator, std::optional<double> weight = {})
      : state_(std::make_shared<detail::cluster_state>(
            communicator, detail::environment("OMPSPLIT_DEVICES"), "OMPSPLIT_DEVICES", weight,
            detail::run_lap<Body>)) {}

  /// The same for a selector, which may differ from rank to rank.
  template <std::derived_from<detail::race_body> Body = detail::race_in_this_file>
  cluster(MPI_Comm communicator, std::convertible_to<std::string_view> auto const& selector,
          std::optional<double> weight = {})
      : state_(std::make_shared<detail::cluster_state>(communicator, selector, "the selector",
                                                       weight, detail::run_lap<Body>)) {}

  // With no move operations, a cluster is never left empty.
  cluster(const cluster&) = default;
  cluster& operator=(const cluster&) = default;
  ~cluster() = default;

  [[nodiscard]] int rank() const { return state_->ranks.rank; }
  [[nodiscard]] int size() const { return state_->ranks.size; }
  /// Of each rank, in any unit; the same on all of them.
  [[nodiscard]] const std::vector<double>& speeds() const { return state_->shares.speeds; }
  /// This rank's devices: for its report, its memory caps, and calls that involve no other rank.
  [[nodiscard]] pool local() const { return state_->own->devices; }

  /// The rows of `indices` that belong to rank `owner`, for the cluster's life. A call follows the
  /// smallest share that holds its rows. Nothing is sent.
  template <detail::index_space Indices>
  range share(const Indices& indices, int owner) const { // NOLINT(modernize-use-nodiscard)
    if (owner < 0 || owner >= size())
      throw usage_error(
          detail::format("ompsplit: there is no rank %d in a cluster of %d", owner, size()));
    const detail::space all = detail::to_space(indices);
    return (fixed_ ? followed_by(all) : state_->shares.enter(all)).cuts->part(all.rows, owner);
  }
  /// Those of this rank.
  template <detail::index_space Indices>
  range share(const Indices& indices) const { // NOLINT(modernize-use-nodiscard)
    return share(indices, rank());
  }

  /// A handle whose calls all follow `share(indices)`, even if a smaller share holds their rows.
  template <detail::index_space Indices>
  [[nodiscard]] cluster within(const Indices& indices) const {
    cluster handle = *this;
    handle.fixed_ = state_->shares.enter(detail::to_space(indices));
    return handle;
  }

  /// For the library's own use.
  [[nodiscard]] const std::shared_ptr<detail::pool_state>& state() const {
    return state_->own->devices.state();
  }
  [[nodiscard]] detail::channel& channel() const { return state_->ranks; }
  [[nodiscard]] detail::row_share followed_by(const detail::space& indices) const {
    detail::validate(indices);
    if (!fixed_) return state_->shares.followed_by(indices);
    if (!detail::covers(fixed_->rows, indices.rows))
      detail::refuse(indices, "have rows outside those given to within()");
    return *fixed_;
  }

private:
  std::shared_ptr<detail::cluster_state> state_;
  std::optional<detail::row_share> fixed_;
};

} // namespace mpi
} // namespace ompsplit
