// Weights that stay in their files, and the checking of them.

#include <fstream>

#include "common/formats/graph_json.h"
#include "common/onnx/export/files.h"
#include "common/tensor/read_only.h"
#include "fuzz/reference/error_bound.h"
#include "fuzz/tests/support.h"
#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

using LargeModels = Cli;

HostTensor random_values(const Shape& shape, std::int64_t seed = 1) {
  return *Graph::Input{"", {shape}, Graph::Random{seed, -0.05, 0.05}}.values();
}

std::string bytes_in(const HostTensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

std::string square_in_file(const std::string& name, std::int64_t size, std::int64_t offset = 0) {
  return fmt::format(
      "initializer {{name: '{0}' data_type: 1 dims: [{1}, {1}] data_location: EXTERNAL "
      "external_data {{key: 'location' value: 'w.data'}} "
      "external_data {{key: 'offset' value: '{2}'}}}} ",
      name, size, offset);
}

/// Multiplies x by the matrix in w.data so many times. Each layer has a weight of its own.
std::string products(int layers, std::int64_t size, std::int64_t offset = 0) {
  std::string graph = port("input", "v0", FLOAT, {-1, size}) +
                      port("output", fmt::format("v{}", layers), FLOAT, {-1, size});
  for (int i = 0; i < layers; ++i) {
    const std::string weight = fmt::format("w{}", i);
    graph += square_in_file(weight, size, offset) +
             node("MatMul", {fmt::format("v{}", i), weight}, fmt::format("v{}", i + 1));
  }
  return model_bytes(graph);
}

TEST(SharedBytes, AreCopiedBeforeAWrite) {
  const Graph::Listed original = read_only(std::make_shared<HostTensor>(counting({512, 512})));
  ASSERT_NE(original->shared_bytes(), nullptr);
  HostTensor copy = *original;
  EXPECT_EQ(copy.shared_bytes(), original->shared_bytes());
  copy.set(1, -5);
  copy.values<float>()[2] = -6;
  EXPECT_EQ(copy.shared_bytes(), nullptr);
  EXPECT_THAT((Numbers{copy.at(0), copy.at(1), copy.at(2)}), ElementsAre(1, -5, -6));
  EXPECT_EQ(*original, counting({512, 512}));
  EXPECT_NE(*original, copy);
}

TEST(SharedBytes, AreReadInPlaceByTheCpuEngineAndNeverPooled) {
  const auto engine = make_cpu_engine();
  const Graph::Listed weight = read_only(std::make_shared<HostTensor>(counting({512, 512})));
  {
    const Tensor x = engine->upload(*weight);
    EXPECT_EQ(x.read().shared_bytes(), weight->shared_bytes());
    EXPECT_EQ(engine->memory().live, (Usage{1, 1 << 20}));
  }
  EXPECT_EQ(engine->memory().live, Usage());
  EXPECT_EQ(engine->memory().pooled, Usage());
  EXPECT_EQ(neg(engine->upload(*weight)).read().at(2), -3);
}

TEST(PackedBytes, BoundWhatACompiledGraphKeepsAndChangeNoBit) {
  Graph graph;
  Graph::Id value = graph.add_input(Graph::Input::holding("x", random_values({3, 512})));
  for (int seed = 2; seed < 8; ++seed) {
    const Graph::Listed weight =
        read_only(std::make_shared<HostTensor>(random_values({512, 512}, seed)));
    value =
        graph.add_step({"matmul", {value, graph.add_input(Graph::Input::constant("", *weight))}});
  }
  graph.add_output(value);
  const auto engine = make_cpu_engine();
  const Compiled whole = compile(graph, engine);
  const Compiled partly = compile(graph, engine, {.packed_bytes = 2 << 20});
  EXPECT_EQ(whole.passes().at("pack_weights"), 6);
  EXPECT_EQ(partly.passes().at("pack_weights"), 2);
  EXPECT_EQ(partly().begin()->second.read(), whole().begin()->second.read());
}

TEST(ProductPanels, GiveTheSumsOfALargeMatrix) {
  constexpr std::int64_t rows = 7;
  constexpr std::int64_t depth = 2100;
  constexpr std::int64_t columns = 2003;
  const HostTensor a = random_values({rows, depth});
  for (const bool is_transposed : {false, true}) {
    const Graph::Listed b = read_only(std::make_shared<HostTensor>(
        random_values(is_transposed ? Shape{columns, depth} : Shape{depth, columns}, 2)));
    const std::any options = MatmulOptions{.transpose_b = is_transposed};
    const fuzz::Evaluation step(fuzz::builtin_entries().at("matmul"), options, {{&a, b.get()}, 0});
    const std::span<const float> left = a.values<float>();
    const std::span<const float> right = b->values<float>();
    for (std::int64_t column = 0; column < columns; ++column) {
      const std::int64_t row = column % rows;
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += double{left[row * depth + k]} *
               right[is_transposed ? column * depth + k : k * columns + column];
      }
      const fuzz::Allowed allowed = step.expected().at({row, column});
      ASSERT_NEAR(allowed.value, sum, 1e-13) << column;
      ASSERT_LT(allowed.radius(), 1e-3) << column;
    }
  }
}

TEST_F(LargeModels, LoadWeightsAtAnyOffsetAndMapTheAlignedOnes) {
  const HostTensor weight = random_values({128, 128});
  // The holes in these files take no room on the disk.
  for (const std::int64_t offset :
       {std::int64_t{0}, std::int64_t{6}, (std::int64_t{5} << 30) + 12}) {
    std::ofstream(folder / "w.data", std::ios::binary).seekp(offset) << bytes_in(weight);
    const ModelGraph model = Model(folder.write("m.onnx", products(1, 128, offset)))
                                 .import(make_cpu_engine(), {{"v0", {{1, 128}}}});
    const Graph::Listed loaded =
        std::ranges::find_if(model.graph.inputs(), &Graph::Input::is_constant)->values();
    EXPECT_EQ(*loaded, weight) << offset;
    EXPECT_EQ(file_place_of(*loaded).has_value(), offset % 4 == 0) << offset;
  }
  folder.write("w.data", bytes_in(weight).substr(4));
  EXPECT_THAT(message_of<FileError>([&] { Model(folder.write("m.onnx", products(1, 128))); }),
              HasSubstr("too few for 65536"));
}

TEST_F(LargeModels, CountNoMappedWeightTowardTheLimitsOnElements) {
  std::ofstream(folder / "w.data", std::ios::binary).seekp((1 << 28) - 1).put(0);
  const Model model(folder.write("m.onnx", products(17, 8192)));
  EXPECT_NO_THROW(check_size(model.import(make_cpu_engine(), {{"v0", {{1, 8192}}}}).graph));
}

TEST_F(LargeModels, AreCheckedInLessMemoryThanTheirWeightsTake) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's own memory is above the limit";
#endif
  folder.write("w.data", bytes_in(random_values({2304, 2304})));
  folder.write("m.onnx", products(8, 2304));
  // The weights are 170 MB.
  EXPECT_EQ(lockstep("check m.onnx --shape N=2 --engines cpu --strict --set threads=1 --set "
                     "pack_weights=false",
                     "ulimit -d 120000;"),
            0)
      << out << err;
}

TEST_F(LargeModels, HaveAWrongResultInTheLastPanelBlamed) {
  folder.write("w.data", bytes_in(random_values({2100, 2100})));
  const Model model(folder.write("m.onnx", products(1, 2100)));
  const Graph graph =
      model.import(make_cpu_engine(), {Graph::Input::holding("v0", random_values({2, 2100}))})
          .graph;
  const auto verdict_with = [&](float error) {
    const EngineFactory engine = [=](const Dict&) {
      return std::make_shared<TamperedEngine>([=](const Call&, const Tensor& y) {
        HostTensor result = y.read();
        result.values<float>().back() += error;
        return y.engine().upload(result);
      });
    };
    return fuzz::Checker({fuzz::make_engine_backend(engine)})(
        {.graph = {graph.inputs(), graph.steps()}});
  };
  EXPECT_TRUE(verdict_with(0).passed());
  const fuzz::Verdict wrong = verdict_with(0.01F);
  ASSERT_EQ(wrong.findings.size(), 1);
  EXPECT_THAT(wrong.findings[0].message, HasSubstr("at [1,2099]"));
}

TEST_F(LargeModels, ReachAWorkerByTheirPlaceInTheFile) {
  const HostTensor weight = random_values({128, 128});
  folder.write("w.data", "lead" + bytes_in(weight));
  // To confirm a finding before the last step, the worker gets a prefix with its weights.
  folder.write("m.onnx", model_bytes(port("input", "x", FLOAT, {1, 128}) +
                                     port("output", "y", FLOAT, {1, 128}) +
                                     square_in_file("w", 128, 4) + node("MatMul", {"x", "w"}, "a") +
                                     node("Relu", {"a"}, "b") + node("Neg", {"b"}, "y")));
  ASSERT_EQ(lockstep("check m.onnx --json r.json --engines 'exec:" LOCKSTEP_PYTHON
                     " " LOCKSTEP_SOURCE "/tools/tests/faulty_adapter.py wrong'"),
            1)
      << out << err;
  const Dict failure = json("r.json").at("failures").as_list().at(0).as_dict();
  EXPECT_EQ(failure.at("node"), Value("b_node"));
  EXPECT_THAT(out,
              testing::Not(testing::AnyOf(HasSubstr("did not recur"), HasSubstr("it spoils"))));
}

TEST_F(LargeModels, KeepTheirDataInItsFileWhenValuesAreExposed) {
  const std::string weight = bytes_in(random_values({128, 128}));
  create_folder(folder / "blobs");
  create_folder(folder / "snapshot");
  std::filesystem::create_symlink(folder.write("blobs/12", weight), folder / "snapshot/w.data");
  const std::string path = folder / "snapshot/m.onnx";
  std::filesystem::create_symlink(folder.write("blobs/34", products(2, 128)), path);

  using enum exporting::ExternalData;
  const exporting::EditedModel small = exporting::with_outputs(path, {{"v1"}}, left_in_files);
  EXPECT_LT(small.bytes.size(), 1000);
  EXPECT_EQ(Model::from_bytes(small.bytes, small.data_folder).files(),
            std::vector{std::filesystem::canonical(folder / "blobs/12").string()});
  const exporting::EditedModel whole = exporting::with_outputs(path, {{"v1"}}, taken_in);
  EXPECT_EQ(whole.data_folder, "");
  EXPECT_NE(whole.bytes.find(weight), std::string::npos);
}

}  // namespace
}  // namespace lockstep::test
