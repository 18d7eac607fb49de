#include "tools/cli/whole_models.h"

#include "common/base/text.h"
#include "fuzz/check/compare.h"

namespace lockstep::cli {

std::shared_ptr<fuzz::ModelAdapter> open_for_models(const EngineOptions& engines,
                                                    const std::string& name) {
  const std::shared_ptr<fuzz::Backend> backend = engines.open_backend(name, {});
  auto adapter = std::dynamic_pointer_cast<fuzz::ModelAdapter>(backend);
  require(adapter != nullptr, "this command runs no outside engine that takes steps, such as {}",
          printable(backend->name()));
  return adapter;
}

bench::Measurement measure_model(const std::shared_ptr<fuzz::ModelAdapter>& adapter,
                                 const fuzz::Case& model, double seconds) {
  const fuzz::ModelAdapter::Reply reply = adapter->run_model(model, seconds);
  bench::Measurement result =
      reply.refusal ? bench::Measurement() : bench::summary_of(reply.milliseconds);
  std::tie(result.name, result.engine) = std::tie(model.name, adapter->name());
  if (!reply.refusal) {
    bench::check(adapter, model, result);
  } else {
    const bool is_lacking = reply.refusal->reason == fuzz::Refusal::Reason::unsupported;
    (is_lacking ? result.unchecked : result.fault) = reply.refusal->message;
  }
  return result;
}

double error_of_mixed(fuzz::ModelAdapter& adapter, const fuzz::Case& model,
                      const std::string& mixed) {
  const auto outputs_of = [&](const std::string& bytes, const char* which) {
    const fuzz::ModelAdapter::Reply reply = adapter.run_model(model, 0, bytes);
    if (reply.refusal)
      throw DeviceError(fmt::format("{} cannot run the {}: {}", printable(adapter.name()), which,
                                    printable(reply.refusal->message)));
    return reply.outputs;
  };
  const auto wanted = outputs_of("", "model");
  const auto got = outputs_of(mixed, "mixed model");
  double error = 0;
  for (std::size_t i = 0; i < got.size(); ++i)
    error = std::max(error, got[i]->spec() == wanted[i]->spec()
                                ? fuzz::relative_error(*got[i], *wanted[i])
                                : fuzz::infinity);
  return error;
}

}  // namespace lockstep::cli
