#pragma once

#include "fuzz/runners/outside/adapter.h"
#include "fuzz/runners/outside/declaration.h"

namespace lockstep::fuzz {

/// The calls of protocol 2. Its arguments must outlive it.
class ModelCalls final : public ModelEngine {
 public:
  ModelCalls(Adapter& adapter, const Declaration& declared, const Dict& settings,
             std::function<void()> restart)
      : adapter_(adapter), declared_(declared), settings_(settings), restart_(std::move(restart)) {}

  const ModelSupport& support() const override { return declared_.models.value(); }
  ModelReply run(const ModelCall& call) override;
  std::string script(const ModelCall& call, const std::string& comment) override;

 private:
  /// Adds the members that both calls have, and hands the reply to `read`. Throws Refused.
  void ask(Dict request, const ModelCall& call, const std::function<void(const Dict&)>& read);

  Adapter& adapter_;
  const Declaration& declared_;
  const Dict& settings_;
  std::function<void()> restart_;
};

}  // namespace lockstep::fuzz
