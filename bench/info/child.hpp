// Runs a probe in a child process, and says how it died if it did.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

namespace info {

/// How long a probe may go without progress.
inline constexpr unsigned patience_seconds = 60;

template <class T>
T checked(T result, const char* call) {
  if (result < 0) throw ompsplit::error(std::string(call) + ": " + std::strerror(errno));
  return result;
}

/// An unnamed file that a child writes and its parent reads.
class mailbox {
public:
  mailbox() = default;
  mailbox(const mailbox&) = delete;
  mailbox& operator=(const mailbox&) = delete;
  ~mailbox() { ::close(file_); }

  void receive(int stream) const { ::dup2(file_, stream); }
  void write(const std::string& text) const {
    checked(::write(file_, text.data(), text.size()), "write");
  }
  [[nodiscard]] std::string read() const {
    std::string text(static_cast<std::size_t>(checked(::lseek(file_, 0, SEEK_END), "lseek")), '\0');
    checked(::pread(file_, text.data(), text.size(), 0), "pread");
    return text;
  }

private:
  int file_ = checked(::memfd_create("ompsplit-info", 0), "memfd_create");
};

struct ending {
  bool in_child = false;
  std::string death; ///< How the child died and its last words, on one line; empty if it did not.
};

/// Returns at once in the child, and in the parent once the child has ended.
inline ending fork_probe() {
  const mailbox log;
  std::signal(SIGCHLD, SIG_DFL); // If it is ignored, there is no status to wait for.
  const pid_t child = checked(::fork(), "fork");
  if (child == 0) {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    log.receive(STDOUT_FILENO);
    log.receive(STDERR_FILENO);
    ::alarm(patience_seconds);
    return {true, {}};
  }
  int status = 0;
  checked(::waitpid(child, &status, 0), "waitpid");
  std::string words = log.read();
  if (status == 0) {
    std::fputs(words.c_str(), stderr);
    return {};
  }
  std::string death = "exit status " + std::to_string(WEXITSTATUS(status));
  if (WIFSIGNALED(status))
    death = WTERMSIG(status) == SIGALRM ? "no answer in " + std::to_string(patience_seconds) + " s"
                                        : ::strsignal(WTERMSIG(status));
  words.erase(words.find_last_not_of('\n') + 1);
  for (char& c : words)
    if (c == '\n') c = ' ';
  return {false, words.empty() ? death : death + ": " + words};
}

} // namespace info
