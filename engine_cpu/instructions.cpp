#include "engine_cpu/instructions.h"

#include "common/base/collect.h"

namespace lockstep::cpu {
namespace {

using Choice = std::pair<Instructions, const Routines& (*)()>;

std::vector<Choice> choices() {
  std::vector<Choice> usable{{Instructions::baseline, baseline::routines}};
#ifdef LOCKSTEP_X86_ROUTINES
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return usable;
  usable.emplace_back(Instructions::avx2, avx2::routines);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    usable.emplace_back(Instructions::avx512, avx512::routines);
#endif
  return usable;
}

}  // namespace

std::vector<Instructions> usable_instructions() {
  return collect<Instructions>(choices(), &Choice::first);
}

const Routines& routines_for(Instructions most) {
  std::vector<Choice> usable = choices();
  while (usable.back().first > most) usable.pop_back();
  return usable.back().second();
}

}  // namespace lockstep::cpu
