#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "common/base/codecs.h"
#include "fuzz/backends/tracing.h"
#include "fuzz/workers/protocol.h"
#include "fuzz/workers/remote_worker.h"

namespace lockstep::fuzz {
namespace {

/// After a fault, a device may be lost for good, and would then fail every later case.
Message retiring_if_broken(Worker& worker, bool had_fault, Dict reply) {
  static const Case trivial{.graph = {{{"x", {}, Fill{1}}}, {}}};
  if (had_fault && !worker(trivial).findings.empty()) reply.set("retire", true);
  return {std::move(reply)};
}

/// The driver's programs add up to more than a small board has. A new process loads those that it
/// needs from the disk's cache.
class MemoryGrowth {
 public:
  bool has_outgrown() {
    constexpr std::int64_t most_growth = std::int64_t{480} << 20;
    if (resident_bytes() - at_start_ < most_growth) return false;
    malloc_trim(0);  // Large cases leave holes all over the heap.
    return resident_bytes() - at_start_ > most_growth * 19 / 20;
  }

 private:
  static std::int64_t resident_bytes() {
    std::int64_t all_pages = 0;
    std::int64_t resident_pages = 0;
    std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
    return resident_pages * getpagesize();
  }

  std::int64_t at_start_ = resident_bytes();
};

/// A driver that gets no memory mostly aborts, or follows a null pointer. The worker then ends as
/// if the kernel had taken its memory back, which blames no engine.
void die_of_memory_if_short() {
  constexpr std::array fatal{SIGSEGV, SIGABRT, SIGBUS};
  static std::array<struct sigaction, NSIG> earlier;
  struct sigaction action {};
  action.sa_handler = [](int signal) {
    sigaction(signal, &earlier[signal], nullptr);
    raise(has_room_for(64 << 20) ? signal : SIGKILL);
  };
  for (const int signal : fatal) sigaction(signal, &action, &earlier[signal]);
}

Message answer(Worker& worker, const Message& request, MemoryGrowth& growth) {
  if (request.test_case) {
    Tally tally;
    const Verdict verdict = worker.check(*request.test_case, tally);
    return retiring_if_broken(worker, !verdict.findings.empty(),
                              {{"verdict", encode(verdict)},
                               {"findings", encode(verdict.findings)},
                               {"measures", encode(verdict.measures)},
                               {"tally", encode(tally)}});
  }
  const auto plan = decode<Plan>(request.body.at("plan"));
  if (const Value* index = request.body.find("generate"))
    return {{}, worker.generate(plan, index->as_integer())};
  const Batch batch = worker.fuzz(plan, decode<Dims>(request.body.at("fuzz")));
  Dict reply{{"batch", encode(batch)}};
  // A finding may need what earlier cases have left in this process.
  if (batch.findings.empty() && growth.has_outgrown()) reply.set("retire", true);
  return retiring_if_broken(worker, !batch.findings.empty(), std::move(reply));
}

}  // namespace

void serve(const std::function<Backends()>& open_backends, const Rules& rules) {
  // A worker that hangs must not outlive its supervisor, and shrinking a crash must not fill the
  // disk with cores. It is no foreground job, but may write to the terminal.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_cores{};
  setrlimit(RLIMIT_CORE, &no_cores);
  std::signal(SIGTTOU, SIG_IGN);
  die_of_memory_if_short();

  const std::shared_ptr<Heartbeat> heartbeat = Heartbeat::in(Descriptor(3));
  Channel channel{Descriptor(STDIN_FILENO)};
  try {
    const Backends backends = open_backends();
    const auto worker = make_local_worker(
        backends, rules, [&](std::int64_t index, const Backend* engine, int step) {
          const auto found = std::ranges::find_if(
              backends, [&](const auto& backend) { return backend.get() == engine; });
          heartbeat->index = index;
          heartbeat->engine =
              found == backends.end() ? -1 : static_cast<int>(found - backends.begin());
          heartbeat->step = step;
          ++heartbeat->beats;
        });
    send(channel, {{{"engines", encode(worker->engines())}}});
    MemoryGrowth growth;
    while (const std::optional<Message> request = receive(channel))
      send(channel, answer(*worker, *request, growth));
  } catch (const InvalidArgument& error) {
    send(channel, {{{"invalid", error.what()}}});
  } catch (const std::exception& error) {
    send(channel, {{{"error", error.what()}}});
  }
}

}  // namespace lockstep::fuzz
