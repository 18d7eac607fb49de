#include "common/base/codecs.h"

#include "common/base/text.h"

namespace lockstep {

void check_format(const Value& json, std::string_view key, std::string_view what, int format) {
  const Value* stated = json.is<Dict>() ? json.as_dict().find(key) : nullptr;
  require(stated != nullptr, R"(this is not a {}: it has no "{}": {})", what, key, format);
  require(*stated == Value(format), "the {} format is {}, but this program reads format {}", what,
          stated->describe(), format);
}

Dict contents_of(const Value& json, std::string_view key, std::string_view what, int format) {
  check_format(json, key, what, format);
  Dict contents = json.as_dict();
  contents.erase(key);
  return contents;
}

}  // namespace lockstep
