#include <future>

#include "common/base/cores.h"
#include "fuzz/campaign/campaign.h"

namespace lockstep::fuzz {

void run_workers(const RunOptions& options, Worker& first, std::int64_t most, Record& record,
                 const std::function<bool(Worker&)>& work) {
  std::atomic<bool> failed = false;
  std::string error;
  bool engine_down = false;
  const auto worker_loop = [&](Worker* given) {
    try {
      const std::unique_ptr<Worker> own = given == nullptr ? options.make_worker() : nullptr;
      for (bool more = true; more && !failed && !options.is_interrupted();)
        more = work(own ? *own : *given);
    } catch (const Interrupted&) {
      return;
    } catch (const std::exception& cause) {
      if (failed.exchange(true)) return;
      error = dynamic_cast<const std::bad_alloc*>(&cause) != nullptr ? Verdict::out_of_memory
                                                                     : cause.what();
      engine_down = dynamic_cast<const DeviceError*>(&cause) != nullptr;
    }
  };
  const bool on_hardware = std::ranges::any_of(first.engines(), &EngineSummary::hardware);
  const int wanted = options.jobs > 0 ? options.jobs : on_hardware ? 1 : usable_cores();
  std::vector<std::future<void>> others(
      std::max<std::int64_t>(std::min<std::int64_t>(wanted, most) - 1, 0));
  for (auto& other : others) other = std::async(std::launch::async, worker_loop, nullptr);
  worker_loop(&first);
  for (auto& other : others) other.get();
  if (failed) record.errors.push_back(error);
  record.engine_down = engine_down;
}

}  // namespace lockstep::fuzz
