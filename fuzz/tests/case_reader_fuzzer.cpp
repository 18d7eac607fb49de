// For libFuzzer: the reader either refuses the text, or gives cases that it can write back.

#include <cstdlib>

#include "common/json/json.h"
#include "fuzz/case/case_files.h"
#include "fuzz/case/case_json.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lockstep;
  using namespace lockstep::fuzz;
  const char* file = size % 2 == 0 ? "case.json" : "case.jsonl";
  for (const LoadedCase& loaded : parse_cases({data, size}, file, builtin_ops()).cases) {
    const std::string written = compact_json(case_to_json(loaded.program));
    const LoadedCases again = parse_cases(written, file, builtin_ops());
    if (again.cases.size() != 1 || compact_json(case_to_json(again.cases[0].program)) != written)
      std::abort();
    for (const Input& input : loaded.program.inputs) {
      if (input.spec.shape.elements() < 1000) input.values();
    }
  }
  return 0;
}
