// Seeded properties: what is written is read back the same.

#include "fuzz/case/case_files.h"
#include "fuzz/generate/generator.h"
#include "fuzz/generate/values.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

/// Files keep every bit but a NaN's.
void expect_same(const HostTensor& got, const HostTensor& wanted) {
  ASSERT_EQ(got.spec(), wanted.spec());
  for (std::int64_t i = 0; i < got.elements(); ++i) {
    if (std::isnan(wanted.at(i)) && std::isnan(got.at(i))) continue;
    ASSERT_EQ(std::bit_cast<std::uint64_t>(got.at(i)), std::bit_cast<std::uint64_t>(wanted.at(i)));
  }
}

TEST(RoundTrip, KeepsGeneratedCases) {
  const GeneratorConfig config{builtin_ops().names(), {}, [](const Dict&) {
                                 return std::vector{make_cpu_engine()->info()};
                               }};
  std::vector<Case> cases(200);
  for (int i = 0; i < std::ssize(cases); ++i) cases[i] = generate_case(config, 6, i);
  const TemporaryFolder folder;
  for (const char* name : {"all.json", "all.jsonl"}) {
    save_cases(folder / name, cases);
    const LoadedCases loaded = load_cases({folder / name});
    ASSERT_THAT(loaded.errors, testing::IsEmpty());
    ASSERT_EQ(loaded.cases.size(), cases.size());
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const Case& back = loaded.cases[i].test_case;
      SCOPED_TRACE(back.name);
      EXPECT_EQ(compact_json(case_to_json(back)), compact_json(case_to_json(cases[i])));
      for (std::size_t k = 0; k < back.graph.inputs().size(); ++k)
        expect_same(*back.graph.inputs()[k].values(), *cases[i].graph.inputs().at(k).values());
    }
  }
}

TEST(RoundTrip, KeepsNpyFilesAndRefusesEveryTruncation) {
  ShapeRng draw(rc::Random(6));
  for (int i = 0; i < 500; ++i) {
    const TensorSpec spec{draw.shape(0, Shape::max_rank),
                          draw.pick({DType::float32, DType::int32, DType::boolean})};
    const HostTensor tensor = *draw_input(draw, spec, draw_value_mode(draw), {}).values();
    const std::string bytes = encode_npy(tensor);
    expect_same(decode_npy(bytes), tensor);
    EXPECT_THROW(decode_npy(bytes.substr(0, draw.between(0, std::ssize(bytes) - 1))),
                 InvalidArgument);
  }
}

}  // namespace
}  // namespace lockstep::test
