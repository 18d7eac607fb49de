#include <lockstep/element_type.h>

namespace lockstep {
namespace {

std::vector<std::string_view> declarable_type_names() {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i <= static_cast<std::size_t>(ElementType::boolean); ++i)
    names.push_back(element_types[i].name);
  return names;
}

}  // namespace

ElementType Codec<ElementType>::decode(const Value& value) {
  return static_cast<ElementType>(index_of_name(value, declarable_type_names()));
}

std::string Codec<ElementType>::type() { return alternatives(declarable_type_names()); }

}  // namespace lockstep
