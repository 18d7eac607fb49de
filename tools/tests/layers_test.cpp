// Each layer includes only those before it, as docs/architecture.md lists them.

#include <regex>

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

/// For each part, its layers from the bottom up. Those of one rank know nothing of each other.
using Ranks = std::vector<std::vector<std::string>>;

// - base: errors, text, files, and structs that list their `fields`.
// - tensor: shapes, host tensors, read-only pages, memory counts and the pool.
// - ops: the op table with all validation, and the composite kernels that only compiling makes.
// - engine: the `Engine` interface, tensors, and the library's functions.
// - graph: `Graph`, its one executor, and the recorder.
// - compile: the passes, and the planning of an arena.
// - formats: JSON, graphs as case files, `.npy` and safetensors.
// - import: the builder that turns nodes into steps and folds constants. It knows no file format.
// - onnx: models and their input files, the lowerings, and export.
const Ranks common_layers{{"base"},   {"tensor"}, {"ops"},
                          {"engine"}, {"graph"},  {"compile", "formats", "import"},
                          {"onnx"}};

// - case: cases and their files.
// - reference: each op's reference, bound, probes and recipe; ranges; simulated rounding.
// - check: the checker. It takes traces, and never asks which kind of backend made them.
// - generate, shrink: the generator, and the shrinker, whose edits know no op's rules.
// - backends: our engines and adapters, as the checker sees them.
// - record, report: what a run found and whether that is a pass; its rendering.
// - onnx: the backend for whole models, with their generator and their edits.
// - workers: the places where cases are checked, mostly processes of their own.
// - library: the fuzzer for users' own kernels and Python functions.
// - campaign, baseline: handing out cases and investigating findings; drift.
// - precision, conversion: what a narrow format does to a model; a model against its conversion.
// - fused: a kernel against a traced reference function.
const Ranks fuzz_layers{{"case"},
                        {"reference"},
                        {"check"},
                        {"generate", "shrink"},
                        {"backends", "record"},
                        {"onnx", "report"},
                        {"workers", "library"},
                        {"campaign", "baseline", "precision", "fused", "conversion"}};
const std::map<std::string, Ranks> layers{{"common", common_layers}, {"fuzz", fuzz_layers}};

/// The public headers of a part share a folder.
const std::map<std::string, std::vector<std::string>> public_headers{
    {"common/base", {"dtype", "element_type", "error", "fields", "value"}},
    {"common/tensor", {"host_tensor", "memory", "shape"}},
    {"common/ops", {"op", "options"}},
    {"common/engine",
     {"arithmetic", "create", "engine", "operators", "ops", "profiler", "tensor", "thread_owner"}},
    {"common/graph", {"graph", "recorder"}},
    {"common/compile", {"compile"}},
    {"common/formats", {"graph_file", "npy", "safetensors"}},
    {"common/import", {"model_graph"}},
    {"common/onnx", {"decoder", "model", "model_inputs"}},
    {"engine_cpu/", {"cpu"}},
    {"engine_gl/", {"gl", "gl_interop", "gl_kernel", "gl_tuning"}},
    {"fuzz/reference", {"allowed", "operand"}},
    {"fuzz/library", {"gtest", "testing"}},
    {"tools/", {"lockstep"}}};

struct Layer {
  /// Of a path from the root, or of `lockstep/NAME.h`.
  explicit Layer(fs::path file) {
    if (file.parent_path().filename() == "lockstep") {
      const auto home = std::ranges::find_if(public_headers, [&](const auto& entry) {
        return std::ranges::count(entry.second, file.stem().string()) > 0;
      });
      if (home == public_headers.end()) throw Error(file.string() + " is in no layer");
      file = home->first;
    }
    part = *file.begin();
    if (!layers.contains(part)) return;
    name = *std::next(file.begin());
    while (std::ranges::count(layers.at(part).at(rank), name) == 0) ++rank;
  }

  bool may_include(const Layer& other) const {
    // The importer folds constants on the CPU engine, whichever engine runs the model.
    if (name == "onnx" && other.part == "engine_cpu") return true;
    if (part != other.part) return other.part == "common" || part == "tools";
    return name == other.name || rank > other.rank;
  }

  std::string part;
  std::string name;
  std::size_t rank = 0;
};

std::vector<std::string> forbidden_includes(const fs::path& file, const std::string& text) {
  static const std::regex include(R"re(#include (?:"(.*/.*)"|<(lockstep/.*)>))re");
  std::vector<std::string> forbidden;
  for (const std::string_view line : lines_of(text)) {
    std::cmatch match;
    if (!line.starts_with('#') || !std::regex_match(line.begin(), line.end(), match, include))
      continue;
    const std::string header = match.str(1) + match.str(2);
    if (!Layer(file).may_include(Layer(header))) forbidden.push_back(header);
  }
  return forbidden;
}

TEST(Layers, PointOneWay) {
  int checked = 0;
  for (const char* part : {"common", "engine_cpu", "engine_gl", "fuzz"}) {
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(LOCKSTEP_SOURCE) / part)) {
      const fs::path file = entry.path().lexically_relative(LOCKSTEP_SOURCE);
      const bool is_code = file.extension() == ".h" || file.extension() == ".cpp";
      if (!is_code || file.parent_path().filename() == "tests") continue;
      EXPECT_THAT(forbidden_includes(file, read_file(entry.path())), testing::IsEmpty()) << file;
      ++checked;
    }
  }
  EXPECT_GT(checked, 200);
}

TEST(Layers, AllowNoIncludeUpwardsOrSideways) {
  EXPECT_THAT(forbidden_includes("fuzz/report/html.cpp", R"(
#include <lockstep/gl.h>
#include <lockstep/graph.h>
#include <lockstep/testing.h>
#include "fuzz/baseline/baseline.h"
#include "fuzz/record/record.h")"),
              ElementsAre("lockstep/gl.h", "lockstep/testing.h", "fuzz/baseline/baseline.h"));
}

}  // namespace
}  // namespace lockstep::test
