#include "engine_gl/tuning/tuned_plan.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/formats/json.h"
#include "common/formats/json_object.h"

namespace lockstep::gl {
namespace {

constexpr std::string_view plan_key = "lockstep_tuned_plan";
constexpr int plan_format = 1;

Dict json_of(const Tunings& tunings) {
  Dict calls;
  for (const auto& [call, tuning] : tunings) calls.set(call, print_fields(tuning));
  return calls;
}

}  // namespace

TunedPlan read_plan(const std::string& path) {
  constexpr std::int64_t most_bytes = 64 << 20;
  const auto decode_plan = [](std::string bytes) {
    const Value json =
        contents_of(parse_json(decode_text(std::move(bytes))), plan_key, "tuned plan", plan_format);
    TunedPlan plan;
    JsonObject(json, {"drivers"})
        .for_each_named("drivers", [&](const std::string& driver, const Value& calls) {
          Tunings& tunings = plan[driver];
          for (const Dict::Entry& call : calls.as_dict()) {
            tunings[call.first] =
                within(quote(call.first), [&] { return decode<Tuning>(call.second); });
          }
        });
    return plan;
  };
  return decode_file(path, decode_plan, most_bytes);
}

std::string call_of(const GraphPlan& plan, const GraphPlan::Step& step, GlOptions options) {
  const auto spec_of = [&](GraphPlan::Id id) {
    return id == GraphPlan::none ? "_" : to_string(plan[id].spec);
  };
  std::vector<std::string> parts;
  if (step.op != nullptr) {
    auto arguments = collect<std::string>(step.operands, spec_of);
    // An op that only compiling makes has no attributes to print.
    const Dict attributes = step.op->print ? step.op->print(step.options) : Dict();
    if (!attributes.empty()) arguments.push_back(settings_text(attributes));
    parts.push_back(fmt::format("{}({})", step.op->name, join(arguments)));
  }
  for (const Chain::Link& link : step.chain.links) {
    std::vector<std::string> operands;
    for (const Chain::Source& source : link.sources) {
      if (source.kind == Chain::Source::Kind::operand)
        operands.push_back(spec_of(step.chained[source.index]));
    }
    parts.push_back(fmt::format("{}({})", link.op->name, join(operands)));
  }
  // These change no shader.
  options.pool_bytes = GlOptions().pool_bytes;
  options.poison = false;
  options.tuned_plan.clear();
  Dict settings = print_fields(options);
  if (plan.options.half_weights) settings.set("half_weights", true);
  if (!settings.empty()) parts.push_back("with " + settings_text(settings));
  return join(parts, " ");
}

std::string driver_of(const GlDeviceInfo& device) {
  return device.renderer + ", " + device.version;
}

std::string digest_of(const Tunings& tunings) {
  return fmt::format("{:016x}", std::hash<std::string>()(compact_json(json_of(tunings))));
}

TunedPlan earlier_plan(const std::string& path) {
  std::error_code error;
  const bool has_contents =
      std::filesystem::is_regular_file(path, error) && !std::filesystem::is_empty(path, error);
  return has_contents ? read_plan(path) : TunedPlan();
}

Tunings load_tunings(const std::string& path, const GlDeviceInfo& device) {
  const TunedPlan plan = read_plan(path);
  const std::string driver = driver_of(device);
  if (const auto found = plan.find(driver); found != plan.end()) return found->second;
  const auto others = collect<std::string>(
      plan, [](const auto& entry) { return '"' + printable(entry.first) + '"'; });
  throw Unsupported(fmt::format(
      R"({}: the plan has nothing for "{}"; run lockstep tune on this device. It is for {})",
      printable(path), driver, others.empty() ? "no driver" : join(others)));
}

void save_tunings(const std::string& path, const GlDeviceInfo& device, const Tunings& tunings) {
  const FolderLock lock(path);
  TunedPlan plan = earlier_plan(path);
  Tunings& kept = plan[driver_of(device)];
  for (const auto& [call, tuning] : tunings) kept[call] = tuning;
  Dict drivers;
  for (const auto& [driver, calls] : plan) drivers.set(driver, json_of(calls));
  constexpr std::size_t line_length = 400;
  write_file(path, pretty_json(Dict{{std::string(plan_key), plan_format}, {"drivers", drivers}},
                               line_length) +
                       "\n");
}

}  // namespace lockstep::gl
