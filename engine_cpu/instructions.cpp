#include "engine_cpu/instructions.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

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

bool has_dot_products(const Routines& routines) {
  if (routines.multiply_bytes_by_dots == nullptr) return false;
#if defined(__x86_64__)
  // Not every compiler knows AVX-VNNI by name. Asking is slow in a virtual machine.
  static const bool has_narrow_form = [] {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(7, 1, words.data(), &words[1], &words[2], &words[3]);
    return (words[0] >> 4 & 1) != 0;
  }();
  return routines.packet_size == widest_packet ? __builtin_cpu_supports("avx512vnni") != 0
                                               : has_narrow_form;
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace lockstep::cpu
