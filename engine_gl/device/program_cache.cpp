#include "engine_gl/device/program_cache.h"

#include "common/base/collect.h"

namespace lockstep::gl {

std::shared_ptr<const Program> ProgramCache::get(const ShaderSpec& spec) {
  if (const auto found = positions_.find(spec); found != positions_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().program;
  }
  entries_.push_front({spec, std::make_shared<Program>(context_, spec, store_)});
  positions_.emplace(spec, entries_.begin());
  ++compiled_;
  if (entries_.size() > capacity_) {
    positions_.erase(entries_.back().spec);
    entries_.pop_back();
  }
  return entries_.front().program;
}

std::vector<const ShaderSpec*> ProgramCache::specs() const {
  return collect<const ShaderSpec*>(entries_, [](const Entry& entry) { return &entry.spec; });
}

}  // namespace lockstep::gl
