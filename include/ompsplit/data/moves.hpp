// A list of copies, carried out by as many threads as help.
#pragma once

#include <ompsplit/device/locality.hpp>
#include <ompsplit/device/transfer.hpp>
#include <ompsplit/pool/state.hpp>
#include <ompsplit/pool/team.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace ompsplit::detail {

/// Staging threads beyond this many add nothing on a PCIe 5 link.
inline constexpr int most_stagers = 12;

class move_list {
public:
  [[nodiscard]] bool empty() const { return moves_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// `via` is the lane of either end that is on a device, or null.
  [[gnu::noinline]] void add(location to, location from, std::size_t bytes, lane* via) {
    bytes_ += bytes;
    for (std::size_t done = 0; done < bytes; done += staging_bytes)
      moves_.push_back({{to.device, to.address + done},
                        {from.device, from.address + done},
                        lesser(bytes - done, staging_bytes),
                        via});
  }

  /// Runs the list on a team.
  [[gnu::noinline]] void run(pool_state& pool) const {
    if (moves_.empty()) return;
    const int threads = pool.threads();
    const auto tasks =
        lesser(moves_.size(), static_cast<std::size_t>(lesser(threads, most_stagers)));
    for (std::size_t n = 0; n < moves_.size(); ++n)
      if (moves_[n].via != nullptr) moves_[n].via->workspace_of(n % tasks);
    run_tasks(tasks, threads, [&](std::size_t task) {
      for (std::size_t n = task; n < moves_.size(); n += tasks) {
        const move& next = moves_[n];
        if (next.via == nullptr)
          copy(next.to, next.from, next.bytes);
        else
          carry_out(pool, next, task, next.via->workspaces[task]->staging);
      }
    });
  }

  /// Runs the list on this thread, which is worker `worker` of its call.
  void run_here(pool_state& pool, std::size_t worker, buffer& staging) const {
    for (const move& next : moves_) carry_out(pool, next, worker, staging);
  }

private:
  struct move {
    location to;
    location from;
    std::size_t bytes;
    lane* via;
  };

  [[gnu::noinline]] static void carry_out(pool_state& pool, const move& next, std::size_t worker,
                                          buffer& staging) {
    const double start = now();
    if (next.via != nullptr && next.bytes == staging_bytes) {
      const near_device nearby(*next.via->device);
      copy_staged(next.to, next.from, next.bytes, staging);
    } else {
      copy_staged(next.to, next.from, next.bytes, staging);
    }
    if (pool.trace != nullptr && next.via != nullptr) trace(*pool.trace, next, worker, start);
  }

  OMPSPLIT_COLD static void trace(trace_file& file, const move& done, std::size_t worker,
                                  double start) {
    const char* name = done.to.device == nullptr ? "download" : "upload";
    if (done.to.device != nullptr && done.from.device != nullptr) name = "exchange";
    file.write(file.event(done.via->track, worker, name, "transfer", start, "bytes",
                          static_cast<index>(done.bytes)));
  }

  std::vector<move> moves_;
  std::size_t bytes_ = 0;
};

} // namespace ompsplit::detail
