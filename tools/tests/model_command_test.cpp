// Models on the command line.

#include "fuzz/report/render.h"
#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

using ModelCli = Cli;

const std::string faulty_engine =
    " --engines 'exec:" LOCKSTEP_PYTHON " " LOCKSTEP_SOURCE "/tools/tests/faulty_adapter.py wrong'";

TEST_F(ModelCli, PassesOnnxsOwnTestsOnBothEngines) {
  // Some are refused, which makes the status 2.
  lockstep(
      "check /usr/share/libonnx-testdata/data/node "
      "/usr/share/libonnx-testdata/data/pytorch-converted --json r.json");
  const Dict report = json("r.json");
  EXPECT_GE(report.at("summary").as_dict().at("passed").as_integer(), 794);
  EXPECT_THAT(report.at("failures").as_list(), testing::IsEmpty()) << out;
  // This version's files for bfloat16 hold uint16.
  for (const Value& error : report.at("errors").as_list())
    EXPECT_THAT(
        error.as_string(),
        testing::ContainsRegex("lockstep lacks|needs float64|rank 7|must be bfloat16|is random"));
}

TEST_F(ModelCli, HoldsAModelToTheOutputsBesideIt) {
  ASSERT_EQ(shell("cp -r /usr/share/libonnx-testdata/data/node/test_relu t"), 0);
  EXPECT_EQ(lockstep("check t --engines cpu"), 0) << out << err;
  ASSERT_EQ(shell("cp t/test_data_set_0/input_0.pb t/test_data_set_0/output_0.pb"), 0);
  EXPECT_EQ(lockstep("check t --engines cpu"), 1);
  EXPECT_THAT(out, HasSubstr("differ from the known answer"));
}

TEST_F(ModelCli, NamesEveryWrongNodeAndShrinksToTheFirst) {
  folder.write("m.onnx",
               model_bytes(on_vectors(node("Abs", {"x"}, "a") + node("Relu", {"a"}, "<b>") +
                                      node("Neg", {"<b>"}, "c") + node("Relu", {"c"}, "y"))));
  ASSERT_EQ(
      lockstep("check m.onnx --shape x=40 --verbose --json r.json --html r.html" + faulty_engine),
      1)
      << out << err;
  const auto nodes = collect<std::string>(
      json("r.json").at("failures").as_list(),
      [](const Value& failure) { return failure.as_dict().at("node").as_string(); });
  EXPECT_THAT(nodes, ElementsAre("<b>_node", "y_node"));
  EXPECT_THAT(out, testing::AllOf(HasSubstr("replay: lockstep check m.onnx"),
                                  HasSubstr("--shape=x=40"), HasSubstr("WRONG")));
  EXPECT_THAT(read_file(folder / "r.html"), testing::AllOf(HasSubstr(fuzz::escaped("<b>_node")),
                                                           testing::Not(HasSubstr("<b>_"))));
  EXPECT_EQ(lockstep("check m.onnx --shape x=40 --known r.json" + faulty_engine), 0) << out;

  ASSERT_EQ(lockstep("shrink m.onnx --shape x=40 --out s.onnx" + faulty_engine), 1) << err;
  EXPECT_THAT(out,
              testing::AllOf(HasSubstr("of the node \"<b>_node\""), HasSubstr("4 steps became 1")));
  EXPECT_EQ(lockstep("check s.onnx --input s.onnx.inputs/0.npy" + faulty_engine), 1) << err;
  EXPECT_EQ(lockstep("check s.onnx --input s.onnx.inputs/0.npy --engines cpu"), 0);
}

TEST_F(ModelCli, SaysWhatToTypeForADynamicAxisAndAllThatItLacks) {
  folder.write("m.onnx", model_bytes(on_vectors(node("Neg", {"x"}, "y"))));
  EXPECT_EQ(lockstep("check m.onnx"), 2);
  EXPECT_THAT(
      err,
      HasSubstr(
          "\"x\" is float32[N]; give --input, or the sizes that you want, as in: --shape x=1"));
  EXPECT_EQ(lockstep("check m.onnx --shape x=3 --engines cpu --baseline b.json --update-baseline"),
            0);
  EXPECT_THAT(err, HasSubstr("random values of --seed 1"));
  EXPECT_EQ(lockstep("check m.onnx --shape x=3 --engines cpu --baseline b.json"), 0);

  folder.write("odd.onnx", model_bytes(on_vectors(
                               node("Det", {"x"}, "a") + node("RegexFullMatch", {"a"}, "y"), 8)));
  EXPECT_EQ(lockstep("run odd.onnx --engine cpu --out o"), 2);
  EXPECT_THAT(err, HasSubstr("lacks: Det, RegexFullMatch, the type string"));
  EXPECT_EQ(lockstep("info odd.onnx"), 0);
  EXPECT_THAT(out, HasSubstr("RegexFullMatch"));
}

TEST_F(ModelCli, BindsANamedAxisInAllInputs) {
  folder.write("m.onnx",
               model_bytes(port("input", "a", FLOAT, {-1, 2}) + port("input", "b", FLOAT, {-1, 1}) +
                           port("output", "y", FLOAT, {-1, 2}) + node("Add", {"a", "b"}, "y")));
  const std::string run = "run m.onnx --engine cpu --out o ";
  ASSERT_EQ(lockstep(run + "--shape N=5"), 0) << err;
  EXPECT_EQ(load_npy(folder / "o/output_0.npy").shape(), (Shape{5, 2}));
  save_npy(folder / "a.npy", counting({3, 2}));
  EXPECT_EQ(lockstep(run + "--shape N=3 --input a=a.npy"), 0) << err;

  for (const auto& [options, message] : std::map<std::string, std::string>{
           {"", "as in: --shape N=1"},
           {"--shape N=4 --input a=a.npy", R"(the axis "N" the size 4, but the input "a" has 3)"},
           {"--shape N=4 --shape b=1,1", R"(the input "b" has 1)"},
           {"--shape N=4 --shape N=5", "two sizes"},
           {"--shape N=4,2", "gives it one size"},
           {"--shape N=-1", "-1"},
           {"--shape batch=1", "the named axes are N"}}) {
    EXPECT_EQ(lockstep(run + options), 2) << options;
    EXPECT_THAT(err, HasSubstr(message));
  }
}

TEST_F(ModelCli, SaysWhatAModelInAnotherFormatIs) {
  using namespace std::string_literals;
  const std::string tflite = "\x1c\0\0\0TFL3\0\0\x12\0"s;
  folder.write("m.tflite", tflite);
  for (const char* command : {"check", "info", "bench", "run --engine cpu --out o", "precision",
                              "shrink --out s.json", "diff m.tflite"}) {
    EXPECT_EQ(lockstep(command + " m.tflite"s), 2) << command;
    EXPECT_THAT(err, HasSubstr("m.tflite: this is a TensorFlow Lite model")) << command;
  }
  for (const auto& [file, bytes, message] : std::vector<std::array<std::string, 3>>{
           {"renamed.onnx", tflite, "this is a TensorFlow Lite model"},
           {"m.ort", "\x14\0\0\0ORTM\0\0"s, "this is a model in ONNX Runtime's own ORT format"},
           {"m.bin", "PK\3\4\0\0m/data.pkl"s, "this is a PyTorch file"},
           {"m.pt", "\x80\x04\0\0"s, "by its name this is a PyTorch file"}}) {
    folder.write(file, bytes);
    EXPECT_EQ(lockstep("check --engines cpu " + file), 2);
    EXPECT_THAT(err, HasSubstr(message));
  }
  write_case("case.pt");
  EXPECT_EQ(lockstep("check case.pt --engines cpu"), 0) << err;
}

TEST_F(ModelCli, WritesOutputsInTheirDeclaredTypes) {
  folder.write("m.onnx",
               model_bytes(port("input", "x", HALF, {2}) + port("output", "at", INT64, {1}) +
                           port("output", "y", HALF, {2}) + node("ArgMax", {"x"}, "at") +
                           node("Neg", {"x"}, "y")));
  folder.write("in.safetensors",
               encode_safetensors({{{"x", counting({2})}, {"other", counting({1})}}}));
  ASSERT_EQ(lockstep("run m.onnx --input in.safetensors --engine gl --out o"), 0) << err;
  EXPECT_THAT(read_file(folder / "o/output_0.npy"), HasSubstr("'<i8'"));
  EXPECT_THAT(read_file(folder / "o/output_1.npy"), HasSubstr("'<f2'"));
  EXPECT_THAT(numbers_of(load_npy(folder / "o/output_0.npy")), ElementsAre(1));
  EXPECT_THAT(numbers_of(load_npy(folder / "o/output_1.npy")), ElementsAre(-1, -2));
}

TEST_F(ModelCli, TakesAPictureAndDescribesAndTimesTheExample) {
  const std::string example =
      LOCKSTEP_SOURCE "/examples/colours.onnx --input " LOCKSTEP_SOURCE "/examples/sky.png";
  ASSERT_EQ(lockstep("run " + example + " --engine cpu --out o --pixel-mean 0,0,255"), 0) << err;
  const Numbers scores = numbers_of(load_npy(folder / "o/output_0.npy"));
  EXPECT_EQ(std::ranges::max_element(scores) - scores.begin(), 1)
      << "green, with the blue taken out";
  EXPECT_EQ(lockstep("check --strict " + example), 0) << out;
  ASSERT_EQ(lockstep("info " + example + " --json i.json"), 0);
  EXPECT_EQ(json("i.json").at("texture_size").as_integer(), 256);
  ASSERT_EQ(lockstep("bench " + example + " --engines cpu --seconds 0.01 --json b.json"), 0)
      << out << err;
  EXPECT_EQ(json("b.json").at("workloads").as_list().at(0).as_dict().at("name"), Value("colours"));
}

}  // namespace
}  // namespace lockstep::test
