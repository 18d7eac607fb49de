#include "fuzz/onnx/tools.h"

#include "fuzz/onnx/generate/generator.h"
#include "fuzz/onnx/judge/judge.h"
#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

class OnnxTools final : public ModelTools {
 public:
  explicit OnnxTools(std::function<std::shared_ptr<Engine>()> make_folder)
      : make_folder_(std::move(make_folder)) {}

  Names ops() const override { return drafting::generated_ops(); }

  Case generate(const Plan& plan, std::int64_t index, const Runners& runners) const override {
    drafting::ModelAim aim{plan.ops, folder()};
    for (const auto& runner : runners) {
      if (const ModelEngine* engine = runner->whole_models())
        aim.supports.push_back(engine->support());
    }
    const rc::Random::Key key{static_cast<std::uint64_t>(plan.seed),
                              static_cast<std::uint64_t>(index)};
    Case test_case = drafting::models(aim)(key).value();
    test_case.name = fmt::format("seed {} case {}", plan.seed, index);
    return test_case;
  }

  Verdict judge(const Case& test_case, const Runners& runners, const Rules& rules, Tally& tally,
                const Observer& observer) const override {
    return judge_model(test_case, runners, rules, folder(), tally, observer);
  }

  Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
                const ShrinkOptions& options) const override {
    return shrink_model(check, test_case, finding, options, folder());
  }

  std::string encode(const Case& test_case) const override {
    return Specimen(test_case, folder()).call().bytes;
  }

 private:
  Engine& folder() const {
    thread_local const std::shared_ptr<Engine> engine = make_folder_();
    return *engine;
  }

  std::function<std::shared_ptr<Engine>()> make_folder_;
};

}  // namespace

std::unique_ptr<ModelTools> make_model_tools(std::function<std::shared_ptr<Engine>()> make_folder) {
  return std::make_unique<OnnxTools>(std::move(make_folder));
}

}  // namespace lockstep::fuzz
