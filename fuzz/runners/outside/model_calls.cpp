#include "fuzz/runners/outside/model_calls.h"

namespace lockstep::fuzz {
namespace {

Dict head_of(const RawTensor& tensor) {
  return {{"name", tensor.name}, {"dtype", tensor.type}, {"shape", Value::list_of(tensor.shape)}};
}

Value whole_of(const RawTensor& tensor) {
  return head_of(tensor).overlaid({{"data", to_base64(tensor.bytes)}});
}

}  // namespace

void ModelCalls::ask(Dict request, const ModelCall& call,
                     const std::function<void(const Dict&)>& read) {
  try {
    request.set("settings", declared_.settings_from(settings_.overlaid(call.settings)));
  } catch (const InvalidArgument& error) {
    throw Refused(Refusal::Reason::unsupported, error.what());  // It may be another adapter's case.
  }
  request.set("inputs", collect<Value>(call.inputs, whole_of));
  request.set("outputs", collect<Value>(call.outputs, head_of));
  request.set("optimise", call.optimises);
  std::int64_t reply_bytes = 0;
  for (const RawTensor& output : call.outputs) reply_bytes += 8 * Shape(output.shape).elements();

  if (!adapter_.is_running()) restart_();
  const Dict reply = adapter_.ask(request, reply_bytes);
  try {
    if (const Value* error = reply.find("error")) {
      const auto [reason, message] = refusal_from(error->as_dict());
      throw Refused(reason, message);
    }
    read(reply);
  } catch (const InvalidArgument& error) {
    adapter_.give_up(fmt::format("the adapter's reply to {} is garbled: {}",
                                 request.at("call").as_string(), error.what()));
  }
}

ModelReply ModelCalls::run(const ModelCall& call) {
  Dict request{{"call", "model"}, {"seconds", call.seconds}};
  request.set(call.file.empty() ? "model" : "file",
              call.file.empty() ? to_base64(call.bytes) : call.file);
  ModelReply reply;
  reply.refusal = attempt([&] {
    ask(std::move(request), call, [&](const Dict& json) {
      const List& outputs = json.at("outputs").as_list();
      require(outputs.size() == call.outputs.size(), "it has {} outputs, not {}", outputs.size(),
              call.outputs.size());
      for (const RawTensor& wanted : call.outputs) {
        const Dict& output = outputs[reply.outputs.size()].as_dict();
        reply.outputs.push_back({wanted.name, output.at("dtype").as_string(),
                                 decode<Dims>(output.at("shape")),
                                 from_base64(output.at("data").as_string())});
      }
      if (call.seconds == 0) return;
      reply.milliseconds = decode<std::vector<double>>(json.at("milliseconds"));
      require(reply.milliseconds.size() >= 2, "it has fewer than two times");
    });
  });
  return reply;
}

std::string ModelCalls::script(const ModelCall& call, const std::string& comment) {
  std::string code;
  if (declared_.language.empty()) return code;
  attempt([&] {
    ask({{"call", "script"}, {"comment", comment}}, call,
        [&](const Dict& json) { code = json.at("code").as_string(); });
  });
  return code;
}

}  // namespace lockstep::fuzz
