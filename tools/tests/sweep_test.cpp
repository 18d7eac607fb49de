// Both engines before the checker, on whichever driver the environment picks.

#include <lockstep/cpu.h>
#include <lockstep/gl.h>

#include "common/tests/support.h"
#include "fuzz/backends/engine_backend.h"
#include "fuzz/check/checker.h"
#include "fuzz/generate/generator.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

void sweep_every_function(const GlOptions& options, const GlDeviceChoice& choice = {}) {
  const auto device = open_gl_device(choice);
  const Checker checker(
      {make_engine_backend([](const Dict&) { return make_cpu_engine(); }),
       make_engine_backend([&](const Dict&) { return make_gl_engine(device, options); })});
  int swept = 0;
  for (const Op& op : builtin_ops().all()) {
    if (!can_be_swept(op)) continue;
    ++swept;
    const Verdict verdict = checker(sweep_case(op));
    EXPECT_EQ(verdict.reason, "");
    for (const Finding& finding : verdict.findings) {
      ADD_FAILURE() << finding.engine << " " << op.name << ": " << finding.message;
    }
  }
  EXPECT_GE(swept, 56);
}

TEST(Sweep, EveryFunctionIsWithinItsBound) { sweep_every_function({}); }

// Large work gets programs of its own, which the driver compiles afresh, and so may get wrong.
TEST(Sweep, AndInBakedPrograms) { sweep_every_function({.bake_work = 0}); }

TEST(Sweep, AndWithTheWorstArithmetic) { sweep_every_function({}, {"hostile"}); }

}  // namespace
}  // namespace lockstep::test
