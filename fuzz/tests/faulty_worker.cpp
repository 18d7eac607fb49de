// A worker for the tests, whose second engine has the fault that its argument names. Given the path
// of a file, it fails once, and deletes that.

#include <csignal>
#include <cstdio>

#include "fuzz/tests/support.h"
#include "fuzz/workers/worker.h"

int main(int count, char** words) {
  using namespace lockstep;
  const std::string fault = count > 1 ? words[1] : "";
  bool has_negated = false;
  int negations = 0;
  std::vector<std::string> hoard;
  fuzz::serve([&] {
    if (fault == "no device") throw DeviceError("there is no such device");
    return test::backends_with([&](const Call& call, const Tensor& y) {
      const bool long_relu = call.op.name == "relu" && y.shape().elements() > 2;
      if (fault == "crash" && long_relu) std::raise(SIGABRT);
      if (fault == "killed" && long_relu) std::raise(SIGKILL);
      if (fault == "hang" && long_relu) pause();
      if (fault == "hoard") {
        hoard.emplace_back(8 << 20, 'x');
        if (hoard.size() > 200) std::raise(SIGABRT);
      }
      if (fault == "worn" && call.op.name == "neg") ++negations;
      if (negations > 40 && call.op.name == "abs") return neg(y);
      if (fault.starts_with('/') && call.op.name == "abs" && std::remove(fault.c_str()) == 0)
        throw DeviceError("this happens only once");
      has_negated |= call.op.name == "neg";
      return fault == "stale cache" && has_negated && call.op.name == "abs" ? neg(y) : y;
    });
  });
}
