#include <csignal>
#include <thread>

#include "support.hpp"

#ifdef TEST_ON_POSIX
TEST_CASE("a second Ctrl-C ends a run that is stuck, and an echo of the first does not") {
  const auto killed_after = [](int milliseconds) {
    const pid_t child = fork();
    if (child == 0) {
      const rt::detail::StopSignals signals;
      std::raise(SIGINT);
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
      std::raise(SIGINT);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status);
  };
  CHECK(killed_after(600));
  CHECK_FALSE(killed_after(0));
}
#endif

TEST_CASE("a signal sets the flag, and the program's own handler comes back afterwards") {
  static volatile std::sig_atomic_t own_calls = 0;
  const auto before = std::signal(SIGTERM, [](int) { own_calls = 1; });
  {
    const rt::detail::StopSignals signals;
    CHECK_FALSE(signals.raised());
    for (int times = 0; times < 2; ++times) std::raise(SIGTERM);
    CHECK((signals.raised() && own_calls == 0));
  }
  std::raise(SIGTERM);
  CHECK((own_calls == 1));
  std::signal(SIGTERM, before);
}
