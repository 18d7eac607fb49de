#include <lockstep/model_graph.h>

#include "common/base/text.h"

namespace lockstep {

void ModelGraph::check_guards(const std::function<HostTensor(Graph::Id)>& read) const {
  for (const Graph::Id guard : guards)
    require(read(guard).at(0) != 0, "{}", guard_errors.at(guard));
}

}  // namespace lockstep
