// The search runs on trials with made-up times, so that no test depends on a clock.

#include "common/base/files.h"
#include "common/formats/json.h"
#include "engine_gl/tests/support.h"
#include "engine_gl/tuning/search.h"

namespace lockstep::test {
namespace {

using gl::Tuning;
using gl::Tunings;
using testing::Contains;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

constexpr Tuning wide{.product_tile = ProductTile::t4x8};
constexpr Tuning tall{.product_tile = ProductTile::t8x4};

/// A graph of the calls "a" and "b".
class Search : public testing::Test {
 protected:
  class FakeTrial final : public gl::Trial {
   public:
    FakeTrial(Search& device, Tunings tunings) : device_(device), tunings_(std::move(tunings)) {
      for (const char* call : {"a", "b"}) {
        const Tuning& tuning = tunings_[call];
        steps.push_back({call, device.is_wrong(call, tuning) ? 1U : 0U,
                         static_cast<std::size_t>(tuning.product_tile), true});
      }
    }

    gl::ByCall<double> time_steps() override {
      return {{"a", device_.seconds("a", tunings_["a"])},
              {"b", device_.seconds("b", tunings_["b"])}};
    }
    double time_whole() override {
      const gl::ByCall<double> times = time_steps();
      return times.at("a") + times.at("b") + (tunings_["a"] == Tuning() ? 0 : device_.hidden_cost);
    }

   private:
    Search& device_;
    Tunings tunings_;
  };

  TuningReport search() {
    const auto build = [&](const Tunings& tried) {
      --builds_left;
      if (refuses_wide && tried.contains("a") && tried.at("a") == wide)
        throw gl::BuildError("matmul_tiled", "out of registers");
      return std::make_unique<FakeTrial>(*this, tried);
    };
    return gl::search({build,
                       {{{{"product_tile", "8x4"}}, {{"product_tile", "4x8"}}}},
                       [&] { return builds_left; }},
                      tunings);
  }

  /// By default, "a" is fastest in wide tiles and "b" in tall ones.
  std::function<double(const std::string&, const Tuning&)> seconds = [](auto& call, auto& tuning) {
    return tuning == (call == "a" ? wide : tall) ? 0.1 : tuning == Tuning() ? 1 : 0.5;
  };
  std::function<bool(const std::string&, const Tuning&)> is_wrong = [](auto&, auto&) {
    return false;
  };
  double hidden_cost = 0;
  bool refuses_wide = false;
  double builds_left = 100;
  Tunings tunings;
};

const Tunings untuned{{"a", {}}, {"b", {}}};

TEST_F(Search, KeepsTheFastestForEachCall) {
  const TuningReport report = search();
  EXPECT_EQ(tunings, (Tunings{{"a", wide}, {"b", tall}}));
  EXPECT_TRUE(report.is_complete);
  EXPECT_DOUBLE_EQ(report.default_ms, 2000);
  EXPECT_DOUBLE_EQ(report.tuned_ms, 200);
}

TEST_F(Search, NeverKeepsAWrongCandidateHoweverFast) {
  is_wrong = [](auto& call, auto& tuning) { return call == "b" && tuning == wide; };
  EXPECT_THAT(search().wrong, ElementsAre("product_tile=4x8 changes the result of b"));
  EXPECT_EQ(tunings, (Tunings{{"a", tall}, {"b", tall}}));
}

TEST_F(Search, ChecksTheMixOfTheWinnersToo) {
  Tuning of_a;
  is_wrong = [&](const std::string& call, const Tuning& tuning) {
    if (call == "a") of_a = tuning;
    return tuning != of_a;
  };
  EXPECT_THAT(search().wrong, ElementsAre(HasSubstr("the mix of the winners")));
  EXPECT_EQ(tunings, untuned);
}

TEST_F(Search, GoesOnAfterACandidateThatCannotBeBuilt) {
  refuses_wide = true;
  EXPECT_THAT(search().refused, ElementsAre(HasSubstr("out of registers")));
  EXPECT_EQ(tunings, (Tunings{{"a", tall}, {"b", tall}}));
}

TEST_F(Search, KeepsNothingThatWinsOnlyOnce) {
  int lucky_runs = 18;
  seconds = [&](auto&, auto& tuning) { return tuning == tall && lucky_runs-- > 0 ? 0.5 : 1; };
  EXPECT_THAT(search().steps, IsEmpty());
  EXPECT_LT(lucky_runs, 0);
  EXPECT_EQ(tunings, untuned);
}

TEST_F(Search, KeepsNothingIfTheWholeGraphGetsSlower) {
  hidden_cost = 2;
  const TuningReport report = search();
  EXPECT_EQ(tunings, untuned);
  EXPECT_EQ(report.tuned_ms, report.default_ms);
}

TEST_F(Search, LeavesKnownCallsAlone) {
  tunings["a"] = {};
  search();
  EXPECT_EQ(tunings, (Tunings{{"a", {}}, {"b", tall}}));
}

TEST_F(Search, EndsInTimeWithWhatItHasFound) {
  builds_left = 4;
  EXPECT_FALSE(search().is_complete);
  EXPECT_GE(builds_left, 0);
  EXPECT_EQ(tunings, (Tunings{{"a", tall}, {"b", tall}}));
}

TEST(Candidates, AreNoLargerThanTheGpuCanHold) {
  const auto largest_on = [](const char* renderer) {
    const gl::Settings settings({.product_tile = ProductTile::t16x16},
                                {.renderer = renderer,
                                 .hardware = !is_software(renderer),
                                 .has_compute = true,
                                 .max_texture_size = 4096});
    EXPECT_EQ(settings.choices<ProductTile>().back(), settings.drawing.product_tile);
    return name_of(settings.drawing.product_tile);
  };
  EXPECT_EQ(largest_on("llvmpipe"), "16x16");
  EXPECT_EQ(largest_on("AMD Radeon"), "8x8");
  EXPECT_EQ(largest_on("V3D 4.2"), "4x4");
}

Graph product(std::int64_t size) {
  Graph graph;
  const Graph::Id a = graph.add_input({"a", {{size, size}}, Graph::Random{1}});
  const Graph::Id b = graph.add_input({"b", {{size, size}}, Graph::Random{2}});
  graph.add_output(graph.add_step({"matmul", {a, b}, {}, "y"}));
  return graph;
}

/// GL's function pointers cannot capture.
gl::GlApi real_driver;

TEST(Tuner, DropsWhatTheDriverMiscompiles) {
  // No spoilt program may come from the cache on disk, or go there.
  const std::string cache = gl::ProgramStore::default_folder();
  setenv("LOCKSTEP_CACHE_DIR", "", 1);
  const std::shared_ptr<GlDevice> device = open_gl_device();
  setenv("LOCKSTEP_CACHE_DIR", cache.c_str(), 1);
  gl::GlApi& driver = device->context().functions();
  real_driver = driver;
  // One tile loses terms. One work group stores nothing, which leaves an earlier trial's result.
  // Two more are wrong only for large values, and for NaN.
  driver.ShaderSource = [](GLuint shader, GLsizei, const GLchar* const* text, const GLint*) {
    std::string source = *text;
    const auto spoil = [&](const char* where, std::string_view right, const char* wrong) {
      if (source.find(where) != std::string::npos && source.find(right) != std::string::npos)
        source.replace(source.find(right), right.size(), wrong);
    };
    spoil("TILE_ROWS 2\n#define TILE_COLUMNS 4", "k < window.end", "k < window.end / 2");
    spoil("WORK_GROUP_ROWS 2\n", "imageStore(", "if (at.texel < 0) imageStore(");
    spoil("WORK_GROUP_ROWS 4\n", "if (u_has_bias)", "x = min(x, 100.0); if (u_has_bias)");
    spoil("WORK_GROUP_ROWS 16\n", "if (u_has_bias)",
          "x = mix(x, vec4(0.0), isnan(x)); if (u_has_bias)");
    const GLchar* spoilt = source.c_str();
    real_driver.ShaderSource(shader, 1, &spoilt, nullptr);
  };
  if (!device->info().has_compute) GTEST_SKIP() << "only compute shaders have such candidates";
  const auto engine = make_gl_engine(device, {.stage = Stage::compute});
  const Graph graph = product(72);
  const Compiled compiled = compile(graph, engine, {.tune_seconds = 1e6});

  const TuningReport report = take_tuning_reports(*engine).at(0);
  const std::string result =
      " changes the result of matmul(float32[72,72], float32[72,72]) with stage=compute";
  EXPECT_THAT(report.wrong, ElementsAre("product_tile=4x8" + result, "work_group=8x2" + result,
                                        "work_group=8x4" + result, "work_group=8x16" + result));
  EXPECT_EQ(compiled().at("y").read(), graph.run(engine).at("y").read());
  EXPECT_THAT(engine->take_paths(), Not(Contains(Key("draw.tile_4x8"))));
}

TEST_F(GlTest, TuningDropsNoStageForItsDenormals) {
  Graph graph;
  const Graph::Id x = graph.add_input({"x", {{256, 500}}, Graph::Random{1}});
  graph.add_output(graph.add_step({"softmax", {x}, {}, "y"}));
  compile(graph, engine, {.tune_seconds = 1e6});
  const TuningReport report = take_tuning_reports(*engine).at(0);
  EXPECT_GT(report.default_ms, 0);
  EXPECT_THAT(report.wrong, IsEmpty());
}

class TunedPlan : public GlTest {
 protected:
  /// With those calls for this driver, and one for another.
  std::string plan_with(const std::string& calls) {
    const Dict drivers{{"Other GPU, 1.0", parse_json(R"({"call": {"stage": "compute"}})")},
                       {gl::driver_of(shared_device()->info()), parse_json("{" + calls + "}")}};
    folder.write("plan.json", compact_json(Dict{{"lockstep_tuned_plan", 1}, {"drivers", drivers}}));
    return folder / "plan.json";
  }
  PathCounts paths_of(const Graph& graph) {
    compile(graph, engine);
    return engine->take_paths();
  }

  TemporaryFolder folder;
  const std::string fragments =
      R"x("matmul(float32[72,72], float32[72,72])": {"stage": "fragment"})x";
};

TEST_F(TunedPlan, AppliesToItsOwnCallsAndIsNamed) {
  if (!shared_device()->info().has_compute) GTEST_SKIP() << "there is only one stage";
  const std::string path = plan_with(fragments);
  configure({.tuned_plan = path});
  EXPECT_THAT(paths_of(product(74)), Not(Contains(Key("draw.targets"))));
  EXPECT_EQ(tuned_steps(*engine), 0);
  EXPECT_THAT(paths_of(product(72)), Contains(Key("draw.targets")));
  EXPECT_EQ(tuned_steps(*engine), 1);
  EXPECT_EQ(engine->info().settings, (Dict{{"tuned_plan", path}}));
  const std::string named = engine->info().device;
  EXPECT_THAT(named, HasSubstr("(tuned plan "));

  // Under other settings, the choice has been neither timed nor checked.
  configure({.weight_storage = Precision::f16, .tuned_plan = path});
  EXPECT_THAT(paths_of(product(72)), Not(Contains(Key("draw.targets"))));
  configure({.tuned_plan = plan_with(replaced(fragments, "fragment", "compute"))});
  EXPECT_NE(engine->info().device, named);
}

TEST_F(TunedPlan, IsAddedToAndKeepsOtherDrivers) {
  const std::string path = plan_with(fragments);
  const gl::TunedPlan before = gl::earlier_plan(path);
  gl::save_tunings(path, shared_device()->info(), {{"new", tall}});
  gl::TunedPlan wanted = before;
  wanted.at(gl::driver_of(shared_device()->info()))["new"] = tall;
  EXPECT_EQ(gl::earlier_plan(path), wanted);
  EXPECT_EQ(wanted.size(), 2);
}

TEST_F(TunedPlan, ThatIsBadOrForeignIsRefused) {
  const auto refusal = [&](const std::string& text) {
    folder.write("bad.json", text);
    return message_of<FileError>([&] { configure({.tuned_plan = folder / "bad.json"}); });
  };
  EXPECT_THAT(refusal("{}"), HasSubstr("bad.json: this is not a tuned plan"));
  EXPECT_THAT(message_of<FileError>([&] { save_tuned_plan(*engine, folder / "bad.json"); }),
              HasSubstr("this is not a tuned plan"));
  EXPECT_EQ(read_file(folder / "bad.json"), "{}");
  EXPECT_THAT(refusal(R"({"lockstep_tuned_plan": 2})"), HasSubstr("reads format 1"));
  EXPECT_THAT(refusal(read_file(plan_with(R"("a": {"product_tile": "3x3"})"))),
              HasSubstr(R"("a": product_tile)"));
  EXPECT_THAT(refusal(read_file(plan_with(R"("a": {"stag": "compute"})"))), HasSubstr("stage"));
  EXPECT_THAT(message_of<Unsupported>([&] {
                configure({.profile = Profile::raspberry_pi_4, .tuned_plan = plan_with("")});
              }),
              testing::AllOf(HasSubstr("has nothing for"), HasSubstr("Other GPU, 1.0")));
}

}  // namespace
}  // namespace lockstep::test
