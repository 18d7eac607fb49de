// A kernel of your own, and the test that fuzzes it.

#include <lockstep/gl_kernel.h>
#include <lockstep/gtest.h>
#include <lockstep/lockstep.h>

using namespace lockstep;

/// Each element minus `gain` times its left neighbour.
const CustomOp emphasis({.name = "emphasis",
                         .attributes = {{"gain", 0.5}},
                         .glsl = {LOCKSTEP_HERE, R"(
  float element(Position at) {
    float left = at.column == 0 ? 0.0 : x_at(at.batch, at.row, at.column - 1);
    return x_value(at) - gain * left;
  })"}});

TEST(Emphasis, GivesAKnownAnswer) {
  const auto gpu = make_gl_engine();
  EXPECT_THAT(emphasis({tensor(gpu, {3}, {2, 4, 8})}), IsCloseTo(tensor(gpu, {3}, {2, 3, 6})));
}

TEST(Emphasis, SurvivesFuzzing) {
  const auto reference = [](const fuzz::Operands& in, const fuzz::Index& at,
                            const Dict& attributes) {
    const fuzz::Allowed left = at[-1] == 0 ? 0 : in[0].at(at.with(-1, at[-1] - 1));
    return in[0].at(at) - attributes.at("gain").as_number() * left;
  };
  EXPECT_TRUE(SurvivesFuzzing(gl_engine_factory(), emphasis, reference,
                              {.min_rank = 1, .attributes = {{"gain", List{0.5, -2}}}}));
}
