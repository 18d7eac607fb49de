#include "common/tests/fork.h"
#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

TEST(AfterAFork, EachUseOfGlIsAnErrorAndTheParentIsUnharmed) {
  for (const char* name : {"", "hostile"}) {
    std::shared_ptr<Engine> engine = make_gl_engine(open_gl_device({name}));
    Tensor x = neg(engine->upload(counting({2})));
    std::optional<Readback> pending = x.read_async();
    const auto in_child = [&] {
      const std::vector<std::function<void()>> uses{
          [&] { x.read(); },        [&] { relu(x); },
          [&] { pending->get(); },  [&] { engine->upload(counting({2})); },
          [] { make_gl_engine(); }, [] { list_gl_devices(); }};
      for (const auto& use : uses)
        EXPECT_THAT(message_of<DeviceError>(use), HasSubstr("after a fork"));
      pending.reset();
      x = {};
      engine.reset();
    };
    EXPECT_TRUE(passes_in_a_child(in_child)) << name;
    EXPECT_THAT(numbers_of(pending->get()), ElementsAre(-1, -2));
    EXPECT_THAT(numbers_of(abs(x)), ElementsAre(1, 2));
  }
}

}  // namespace
}  // namespace lockstep::test
