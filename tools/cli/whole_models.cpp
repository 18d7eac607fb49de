#include "tools/cli/whole_models.h"

#include <lockstep/cpu.h>

#include "common/base/text.h"
#include "fuzz/precision/elements.h"
#include "fuzz/report/render.h"

namespace lockstep::cli {

std::shared_ptr<fuzz::Runner> open_for_models(const EngineOptions& engines,
                                              const std::string& name) {
  auto runner = engines.open_runner(name, {});
  require(runner->whole_models() != nullptr,
          "this command runs no outside engine that takes steps, such as {}",
          printable(runner->name()));
  return runner;
}

bench::Measurement measure_model(const std::shared_ptr<fuzz::Runner>& runner,
                                 const fuzz::Case& model, double seconds) {
  const auto folder = make_cpu_engine();
  fuzz::ModelCall call = fuzz::Specimen(model, *folder).call();
  call.seconds = seconds;
  const fuzz::ModelReply reply = runner->whole_models()->run(call);
  bench::Measurement result =
      reply.refusal ? bench::Measurement() : bench::summary_of(reply.milliseconds);
  std::tie(result.name, result.engine) = std::tie(model.name, runner->name());
  if (reply.refusal) {
    (reply.refusal->is_a_skip() ? result.unchecked : result.fault) = reply.refusal->message;
    return result;
  }
  fuzz::Tally unused;
  const fuzz::Verdict verdict =
      model_tools().judge(model, {runner}, {}, unused, [](const fuzz::Runner*, int) {});
  if (!verdict.findings.empty())
    result.fault = verdict.findings[0].op + ": " + verdict.findings[0].message;
  result.unchecked =
      verdict.unproven.empty() ? verdict.reason : "unproven at " + fuzz::unproven_text(verdict);
  return result;
}

double error_of_mixed(fuzz::Runner& runner, const fuzz::Case& model, const std::string& mixed) {
  const auto outputs_of = [&](const fuzz::ModelCall& call, const char* which) {
    const fuzz::ModelReply reply = runner.whole_models()->run(call);
    if (reply.refusal)
      throw DeviceError(fmt::format("{} cannot run the {}: {}", printable(runner.name()), which,
                                    printable(reply.refusal->message)));
    return collect<Graph::Listed>(reply.outputs, fuzz::tensor_from);
  };
  const auto folder = make_cpu_engine();
  fuzz::ModelCall call = fuzz::Specimen(model, *folder).call();
  const auto wanted = outputs_of(call, "model");
  std::tie(call.file, call.bytes) = std::pair("", mixed);
  const auto got = outputs_of(call, "mixed model");
  double error = 0;
  for (std::size_t i = 0; i < got.size(); ++i)
    error = std::max(error, got[i]->spec() == wanted[i]->spec()
                                ? fuzz::relative_error(*got[i], *wanted[i])
                                : fuzz::infinity);
  return error;
}

}  // namespace lockstep::cli
