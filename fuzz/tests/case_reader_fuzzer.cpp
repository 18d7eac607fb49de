// For libFuzzer: the reader either refuses the text, or gives cases that it can write back.

#include <cstdlib>

#include "common/formats/json.h"
#include "fuzz/case/case_files.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lockstep;
  using namespace lockstep::fuzz;
  const char* file = size % 2 == 0 ? "case.json" : "case.jsonl";
  for (const LoadedCase& loaded : parse_cases({data, size}, file).cases) {
    const std::string written = compact_json(case_to_json(loaded.test_case));
    const LoadedCases again = parse_cases(written, file);
    if (again.cases.size() != 1 || compact_json(case_to_json(again.cases[0].test_case)) != written)
      std::abort();
    for (const Input& input : loaded.test_case.graph.inputs()) {
      if (input.spec.shape.elements() < 1000) input.values();
    }
  }
  return 0;
}
