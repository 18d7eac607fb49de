#include <lockstep/element_type.h>

namespace lockstep {
namespace {

std::vector<std::string_view> declarable_type_names() {
  std::vector<std::string_view> names;
  for (const ElementTypeInfo& row : element_types) {
    if (row.name != name_of(ElementType::tf32)) names.push_back(row.name);
  }
  return names;
}

}  // namespace

ElementType Codec<ElementType>::decode(const Value& value) {
  const auto index = static_cast<int>(index_of_name(value, declarable_type_names()));
  return static_cast<ElementType>(index < static_cast<int>(ElementType::tf32) ? index : index + 1);
}

std::string Codec<ElementType>::type() { return alternatives(declarable_type_names()); }

}  // namespace lockstep
