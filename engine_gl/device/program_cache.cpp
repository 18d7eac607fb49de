#include "engine_gl/device/program_cache.h"

namespace lockstep::gl {

// Whatever this leaves out costs only a collision: equality compares the whole spec.
std::size_t ProgramCache::Hash::operator()(const ShaderSpec& spec) const {
  const std::hash<std::string_view> hash_text;
  std::size_t hash = hash_text(spec.kernel) + (spec.compute ? 1 : 0) + (spec.half_target ? 2 : 0);
  for (const Define& define : spec.defines) hash = hash * 31 + hash_text(define.text);
  return hash;
}

const Program& ProgramCache::get(const ShaderSpec& spec) {
  if (const auto found = positions_.find(spec); found != positions_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().program;
  }
  entries_.emplace_front(context_, spec);
  positions_.emplace(spec, entries_.begin());
  ++compiled_;
  if (entries_.size() > capacity_) {
    positions_.erase(entries_.back().spec);
    entries_.pop_back();
  }
  return entries_.front().program;
}

}  // namespace lockstep::gl
