#include "engine_gl/gl_engine.h"

#include "common/base/text.h"
#include "engine_gl/kernels/kernels.h"
#include "engine_gl/tuning/tuner.h"

namespace lockstep::gl {
namespace {

const Kernels& kernels() {
  return table_of<Kernels, add_elementwise_kernels, add_reduction_kernels,
                  add_normalisation_kernels, add_matmul_kernels, add_convolution_kernels,
                  add_pooling_kernels, add_resize_kernels, add_movement_kernels,
                  add_indexing_kernels, add_attention_kernels, add_quantised_kernels>();
}

Packed run_kernel(Workspace& workspace, const Args& args) {
  return is_custom(args.op) ? run_custom(workspace, args)
                            : kernels().at(args.op.name)(workspace, args);
}

/// Drops the paths of a setting's other values, if it is set or the stage leaves no choice; and
/// otherwise those that the device is never given.
template <class Choice>
void drop_unreached(std::vector<std::string>& paths, Choice Tuning::*member, Choice set,
                    const Settings& settings) {
  const std::vector<Choice> reached = set != Choice::automatic || settings.stage == Stage::fragment
                                          ? std::vector{settings.drawing.*member}
                                          : settings.choices<Choice>();
  for (std::size_t i = 1; i < enum_names(set).size(); ++i) {
    if (std::ranges::count(reached, Choice(i)) == 0)
      std::erase(paths, path_names.at(path_of(Choice(i)).index));
  }
}

}  // namespace

GlEngine::GlEngine(const std::shared_ptr<GlDevice>& device, const GlOptions& options)
    : Engine(device->context().owner()), options_(options), workspace_(device, options) {
  if (!options.tuned_plan.empty())
    tunings_ = load_tunings(options.tuned_plan, workspace_.settings().device);
}

GlEngine& GlEngine::from(Engine& engine) {
  auto* gl = dynamic_cast<GlEngine*>(&engine);
  if (gl == nullptr)
    throw InvalidArgument("this needs a GL engine, not " + quote(engine.info().name));
  return *gl;
}

EngineInfo GlEngine::info() const {
  const Settings& settings = workspace_.settings();
  const GlDeviceInfo& device = settings.device;
  std::vector<std::string> paths = PathLog<path_names>::names();
  const auto never = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) std::erase(paths, name);
  };
  if (settings.stage == Stage::fragment)
    never({"draw.compute", "matmul.strips", "matmul.quantised_tiles", "integer.tiled"});
  if (device.hardware) never({"matmul.panels", "weights.panels", "matmul.strips"});
  if (settings.storage == Precision::f16) never({"weights.halves"});
  if (!settings.has_spare_registers)
    never({"conv.three_taps", "matmul.quantised_tiles", "integer.tiled"});
  drop_unreached(paths, &Tuning::product_tile, settings.product_tile, settings);
  drop_unreached(paths, &Tuning::line_tile, settings.line_tile, settings);
  drop_unreached(paths, &Tuning::work_group, settings.work_group, settings);
  if (settings.stage == Stage::fragment)
    std::erase_if(paths, [](const std::string& path) { return path.starts_with("draw.group_"); });
  return {.name = "gl",
          .device = driver_of(device) +
                    (tunings_.empty() ? "" : fmt::format(" (tuned plan {})", digest_of(tunings_))),
          .paths = paths,
          .thresholds = settings.thresholds(),
          .variations = settings.variations(),
          // At worst, as in [n, 1, 1], each element has a texel to itself.
          .promises = {.elements = settings.max_texels(),
                       .arithmetic = {.results = type_for(settings.storage),
                                      .sum_depth = settings.sum_depth()}},
          .hardware = device.hardware,
          .model = device.model,
          .settings = print_fields(options_),
          .packed = true,
          .compiles = true,
          .builds_programs = true};
}

bool GlEngine::supports(const Op& op) const {
  return op.kernel.has_value() ? is_custom(op) : kernels().contains(op.name);
}

std::int64_t GlEngine::compiled_programs() const {
  return workspace_.device().programs().compiled();
}

const Tunings& GlEngine::tunings() const {
  context().owner()->claim();
  return tunings_;
}

std::int64_t GlEngine::tuned_steps() const {
  context().owner()->claim();
  return tuned_steps_;
}

std::vector<TuningReport> GlEngine::take_tuning_reports() {
  context().owner()->claim();
  return std::exchange(tuning_reports_, {});
}

Tensor GlEngine::store(const HostTensor& values) {
  const Context::Visit visit(context());
  return handle(workspace_.store(values, Role::result));
}

Tensor GlEngine::store_exactly(const HostTensor& values) {
  const Context::Visit visit(context());
  return handle(workspace_.store(values, Role::temporary));
}

bool GlEngine::change_storage(FloatFormat format) {
  const Precision storage = format == FloatFormat::float16 ? Precision::f16 : Precision::f32;
  if (type_for(storage) != format) return false;
  if (std::exchange(options_.storage, storage) != storage) workspace_.configure(options_);
  return true;
}

Tensor GlEngine::store_again(const Tensor& tensor) {
  const Context::Visit visit(context());
  const Packed result = as_result(workspace_, Packed::of(tensor));
  return result.storage == tensor.storage() ? tensor : handle(result);
}

Tensor GlEngine::compute(const Call& call) {
  const Context::Visit visit(context());
  if (call.result.shape.elements() == 0) return handle({call.result.shape, call.result.dtype});
  // A kernel that only moves elements would give halves for halves.
  const auto is_too_narrow = [&](const Tensor& x) {
    return options_.storage == Precision::f32 && x.has_value() && is_half(Packed::of(x));
  };
  if (std::ranges::any_of(call.operands, is_too_narrow)) {
    const auto widened = collect<Tensor>(
        call.operands, [&](const Tensor& x) { return is_too_narrow(x) ? store_again(x) : x; });
    return compute({call.op, widened, call.any_options, call.result});
  }
  workspace_.begin_call();
  return handle(run_kernel(workspace_, {call}));
}

std::unique_ptr<Replay> GlEngine::record(GraphPlan& plan) {
  const Context::Visit visit(context());
  const auto kernel = [&](const GraphPlan::Step& step, std::span<const Tensor> operands,
                          std::span<const Tensor> chained) {
    if (step.op == nullptr)
      return run_chain(workspace_, step.chain, collect<Packed>(chained, Packed::of), step.spec);
    return run_kernel(workspace_, step.as<Args>(operands, chained));
  };
  const double seconds = plan.options.tune_seconds;
  require(seconds >= 0, "tune_seconds is {}; it must be at least 0", seconds);
  if (seconds > 0) tuning_reports_.push_back(tune(*this, plan, kernel, tunings_));
  auto tape = std::make_unique<Tape>(*this, plan, kernel, tunings_);
  tuned_steps_ += tape->tuned_steps();
  return tape;
}

HostTensor GlEngine::download(const Tensor& tensor) {
  const Context::Visit visit(context());
  return workspace_.download(Packed::of(tensor));
}

std::unique_ptr<Transfer> GlEngine::start_download(const Tensor& tensor) {
  const Context::Visit visit(context());
  return tensor.storage() ? workspace_.start_download(Packed::of(tensor))
                          : Engine::start_download(tensor);
}

void GlEngine::finish() {
  const Context::Visit visit(context());
  workspace_.device().wait();
}

}  // namespace lockstep::gl

std::shared_ptr<lockstep::Engine> lockstep::make_gl_engine(const std::shared_ptr<GlDevice>& device,
                                                           const GlOptions& options) {
  require(device != nullptr, "a GL engine needs a device");
  return std::make_shared<gl::GlEngine>(device, options);
}

lockstep::EngineFactory lockstep::gl_engine_factory(const std::shared_ptr<GlDevice>& device) {
  return [device](const Dict& settings) {
    return make_gl_engine(device, parse_fields<GlOptions>(settings));
  };
}
