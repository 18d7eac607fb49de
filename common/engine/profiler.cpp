#include <algorithm>

#include <lockstep/profiler.h>

#include "common/base/text.h"

namespace lockstep {

void Profiler::starting(const Call& /*call*/) {
  engine().wait();
  engine().take_paths();
  start_ = std::chrono::steady_clock::now();
}

void Profiler::ran(const Call& call, const Tensor& /*result*/) {
  engine().wait();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  std::vector<std::string> specs;
  for (const Tensor& operand : call.operands) {
    if (operand.has_value()) specs.push_back(to_string(operand.spec()));
  }
  const std::string operands = join(specs);
  KernelProfile& kernel =
      kernels_.try_emplace({call.op.name, operands}, KernelProfile{call.op.name, operands})
          .first->second;
  ++kernel.calls;
  kernel.seconds += elapsed.count();
  for (const auto& [path, count] : engine().take_paths()) kernel.paths[path] += count;
}

std::vector<KernelProfile> Profiler::kernels() const {
  check_thread();
  auto all = collect<KernelProfile>(kernels_, [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(all, std::greater{}, &KernelProfile::seconds);
  return all;
}

std::string Profiler::table() const {
  std::string text = fmt::format("{:>10} {:>6}  kernel\n", "ms", "calls");
  for (const KernelProfile& kernel : kernels()) {
    const auto paths = collect<std::string>(kernel.paths, &PathCounts::value_type::first);
    text += fmt::format("{:>10.3f} {:>6}  {}({}){}\n", 1000 * kernel.seconds, kernel.calls,
                        printable(kernel.op), kernel.operands,
                        paths.empty() ? "" : " by " + join(paths));
  }
  return text;
}

}  // namespace lockstep
