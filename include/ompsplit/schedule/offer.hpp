// What the driver and the scheduler tell each other about a call and its lanes.
#pragma once

#include <ompsplit/core/range.hpp>

namespace ompsplit::detail {

/// What a lane can do for one call. Times are in seconds.
struct lane_offer {
  bool host = false;
  int workers = 1;           ///< The most that it can use.
  bool pinned_crew = false;  ///< The user chose `workers`; they are not charged to the threads.
  double latency = 0;        ///< Paid for each chunk.
  double setup = 0;          ///< Paid once a call, if it takes part.
  index fill = 1;            ///< A smaller chunk takes about as long as this many units.
  index limit = index_limit; ///< The most units in a chunk; 0 if it cannot hold the data.
};

enum class verdict : unsigned char {
  takes_part,
  job_too_small,
  would_delay,
  cannot_hold,
  no_thread
};

struct lane_plan {
  int workers = 0; ///< 0 if it sits out.
  verdict why = verdict::takes_part;
  double rate = 0; ///< Units a second for each worker; 0 if unknown.
};

struct lane_outcome {
  index units = 0;
  index chunks = 0;
  double busy = 0; ///< Seconds in chunks, summed over its workers, without the setup.
};

struct job_shape {
  index units = 0;
  double items_per_unit = 1;
  int threads = 1;     ///< To share out. Each device may have one worker even beyond this.
  int team_limit = 1;  ///< A hard cap on all workers together.
  double fork = 0;     ///< Seconds to start and join a team.
  bool costly = false; ///< Few items do not make it a small job.
};

/// Stands for a time that never comes and a cost that is never worth paying.
inline constexpr double never = 1e300;

/// A job that takes the host fewer seconds than this is reported as too small for a device.
inline constexpr double small_job = 2e-4;

/// The part of `elapsed` spent on work. Latency varies, so it never explains all of the time.
constexpr double working_time(double elapsed, double latency) {
  return greater(greater(elapsed - latency, elapsed / 8), 1e-9);
}

} // namespace ompsplit::detail
