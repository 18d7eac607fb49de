// A worker in a process of its own, and what passes between it and its supervisor. Both ends are
// the same program, so this is no format that must last.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include <lockstep/npy.h>

#include "common/base/text.h"
#include "common/formats/json.h"
#include "common/tensor/read_only.h"
#include "fuzz/backends/process.h"
#include "fuzz/backends/tracing.h"
#include "fuzz/case/case_files.h"
#include "fuzz/generate/generator.h"
#include "fuzz/workers/worker.h"

namespace lockstep::fuzz {
namespace {

struct Message {
  Dict body;
  std::optional<Case> test_case;
};

/// Where a worker is, in memory that outlives it.
struct Heartbeat {
  /// Maps the memory behind `file`, which it gives its size.
  static std::shared_ptr<Heartbeat> in(const Descriptor& file) {
    void* memory =
        ftruncate(file.number(), sizeof(Heartbeat)) == 0
            ? mmap(nullptr, sizeof(Heartbeat), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0)
            : MAP_FAILED;
    if (memory == MAP_FAILED) throw DeviceError("cannot share memory with a worker");
    return {static_cast<Heartbeat*>(memory),
            [](Heartbeat* heartbeat) { munmap(heartbeat, sizeof(Heartbeat)); }};
  }

  std::atomic<std::int64_t> index;
  /// A position in the list of engines, or -1 while the harness itself is at work.
  std::atomic<std::int32_t> engine;
  std::atomic<std::int32_t> step;
  std::atomic<std::uint64_t> beats;
};

/// Sends a line of JSON, and then each listed input as a .npy file, which keeps every bit. The
/// other end maps a mapped input from its file.
bool send(Channel& channel, const Message& message) {
  Dict head{{"body", message.body}};
  std::string files;
  std::vector<Dict::Entry> lengths;
  ByName<FilePlace> places;
  const InputFiler filer = [&](const std::string& name, const HostTensor& values) {
    if (const std::optional<FilePlace> place = file_place_of(values)) {
      places[name] = *place;
    } else {
      const std::string file = encode_npy(values);
      files += file;
      lengths.emplace_back(name, file.size());
    }
    return Dict{{"fill", 0}};
  };
  if (const std::optional<Case>& test_case = message.test_case) {
    head.set("case", case_to_json(*test_case, filer));
    head.set("is_network", test_case->is_network);
  }
  head.set("places", encode(places));
  head.set("lengths", Dict(std::move(lengths)));
  return channel.send(compact_json(head) + "\n") && channel.send(files);
}

std::optional<Message> receive(Channel& channel, const Channel::Idle& idle = {}) {
  const std::optional<std::string> line = channel.receive_line(idle);
  if (!line) return std::nullopt;
  const Value json = parse_json(*line);
  const Dict& head = json.as_dict();
  Message message{head.at("body").as_dict()};
  if (head.find("case") == nullptr) return message;

  Graph& graph =
      message.test_case.emplace(case_from_json(head.at("case"), ".", SizeLimits::waived)).graph;
  message.test_case->is_network = head.at("is_network").as_bool();
  std::vector<Input> inputs = graph.inputs();
  for (const auto& [name, length] : head.at("lengths").as_dict()) {
    const std::optional<std::string> file = channel.receive(length.as_integer(), idle);
    if (!file) return std::nullopt;
    inputs.at(graph.id_of(name)).source =
        read_only(std::make_shared<const HostTensor>(decode_npy(*file)));
  }
  for (const auto& [name, place] : decode<ByName<FilePlace>>(head.at("places"))) {
    Input& input = inputs.at(graph.id_of(name));
    std::optional<HostTensor> values = map_tensor(input.spec, place);
    require(values.has_value(), "cannot map {} from {} again", quote(name), quote(place.path));
    input.source = std::make_shared<const HostTensor>(std::move(*values));
  }
  graph = {inputs, graph.steps(), graph.outputs()};
  if (auto& model = message.test_case->model)
    model = std::make_shared<StatedModel>(StatedModel{model->json, inputs});
  return message;
}

/// How a worker's process was lost.
struct WorkerLost : std::exception {
  WorkerLost(Fault fault, std::string how) : kind(fault), message(std::move(how)) {}

  /// No engine kills itself so: that is how the kernel takes memory back.
  bool is_for_memory() const { return message.ends_with(strsignal(SIGKILL)); }

  Fault kind;
  std::string message;
};

class RemoteWorker final : public Worker {
 public:
  explicit RemoteWorker(RemoteOptions options) : options_(std::move(options)) { start(); }

  std::vector<EngineSummary> engines() override { return engines_; }
  void forget() override { process_.reset(); }
  void set_deadline(const std::function<bool()>& is_late, double patience) override {
    std::tie(is_late_, patience_) = std::tie(is_late, patience);
  }

  Case generate(const Plan& plan, std::int64_t index) override {
    try {
      return ask({{{"plan", encode(plan)}, {"generate", index}}}).test_case.value();
    } catch (const WorkerLost& lost) {
      throw DeviceError(fmt::format("cannot generate case {}: {}", index, lost.message));
    }
  }

  Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) override {
    try {
      const Message request{{{"plan", encode(plan)}, {"fuzz", encode(indices)}}};
      Message reply = ask(request);
      // The process has retired to make room.
      if (reply.body.find("batch") == nullptr) reply = ask(request);
      return decode<Batch>(reply.body.at("batch"));
    } catch (const WorkerLost& lost) {
      const std::int64_t index = std::max<std::int64_t>(heartbeat_->index, indices.front());
      // What the batch had counted is lost with the process, so its other cases run again.
      Batch batch{.failed_index = index, .left = indices};
      std::erase(batch.left, index);
      const Verdict verdict = verdict_on(lost, batch.tally, [&] { return generate(plan, index); });
      if (verdict.findings.empty()) batch.tally.count(verdict);
      batch.findings = verdict.findings;
      return batch;
    }
  }

  Verdict check(const Case& test_case, Tally& tally) override {
    stop_if_interrupted();
    try {
      const Dict reply = ask({{}, test_case}).body;
      tally += decode<Tally>(reply.at("tally"));
      auto verdict = decode<Verdict>(reply.at("verdict"));
      verdict.findings = decode<std::vector<Finding>>(reply.at("findings"));
      verdict.measures = decode<decltype(verdict.measures)>(reply.at("measures"));
      return verdict;
    } catch (const WorkerLost& lost) {
      return verdict_on(lost, tally, [&] { return test_case; });
    }
  }

 private:
  void stop_if_interrupted() const {
    if (options_.interrupted != nullptr && *options_.interrupted) throw Interrupted();
    if (is_late_ && is_late_()) throw Interrupted();
  }

  void start() {
    heartbeat_->engine = 0;  // Opening a device can hang too.
    process_.emplace(Process::Options{options_.command, &heartbeat_file_});
    try {
      engines_ = decode<std::vector<EngineSummary>>(await(1).body.at("engines"));
    } catch (const WorkerLost& lost) {
      throw DeviceError("the engines could not start: " + lost.message);
    }
  }

  Message ask(const Message& request) {
    if (!process_) start();
    heartbeat_->index = -1;
    heartbeat_->engine = -1;
    heartbeat_->step = 0;
    send(process_->channel(), request);
    Message reply = await(patience_);
    if (reply.body.find("retire") != nullptr) process_.reset();
    return reply;
  }

  Message await(double patience) {
    const double limit = options_.timeout.count() * patience;
    auto watch = [&, beats = heartbeat_->beats.load(), quiet = Stopwatch()]() mutable {
      stop_if_interrupted();
      if (beats != heartbeat_->beats || heartbeat_->engine < 0) quiet = {};
      beats = heartbeat_->beats;
      if (const int engine = heartbeat_->engine; options_.on_waiting && heartbeat_->step > 0)
        options_.on_waiting(engine < 0 ? "" : engines_.at(engine).name, heartbeat_->step);
      if (quiet.seconds() > limit)
        throw WorkerLost(Fault::timeout, fmt::format("no progress for {:g} seconds", limit));
    };
    try {
      std::optional<Message> reply = receive(process_->channel(), watch);
      if (!reply) throw WorkerLost(Fault::crash, "the process died: " + process_->end());
      if (const Value* error = reply->body.find("error")) throw DeviceError(error->as_string());
      if (const Value* error = reply->body.find("invalid"))
        throw InvalidArgument(error->as_string());
      return std::move(*reply);
    } catch (...) {
      process_->end();
      process_.reset();
      throw;
    }
  }

  /// Blames the step at which the process was lost. `make_case` may start another process.
  Verdict verdict_on(const WorkerLost& lost, Tally& tally, const std::function<Case()>& make_case) {
    if (lost.is_for_memory()) return {Verdict::Status::skipped, Verdict::out_of_memory};
    const int engine = heartbeat_->engine;
    Finding finding{.kind = lost.kind,
                    .message = lost.message,
                    .engine = engine < 0 ? "harness" : engines_.at(engine).name,
                    .step = heartbeat_->step};
    const Case test_case = make_case();
    finding.op = test_case.label_of(finding.step).op;
    tally.steps += std::ssize(test_case.graph.steps());
    return {.status = Verdict::Status::failed, .findings = {finding}};
  }

  RemoteOptions options_;
  double patience_ = 1;
  std::function<bool()> is_late_;
  Descriptor heartbeat_file_{memfd_create("lockstep-heartbeat", MFD_CLOEXEC)};
  std::shared_ptr<Heartbeat> heartbeat_ = Heartbeat::in(heartbeat_file_);
  std::optional<Process> process_;
  std::vector<EngineSummary> engines_;
};

/// After a fault, a device may be lost for good, and would then fail every later case.
Message retiring_if_broken(Worker& worker, bool had_fault, Dict reply) {
  static const Case trivial{.graph = {{{"x", {}, Fill{1}}}, {}}};
  if (had_fault && !worker(trivial).findings.empty()) reply.set("retire", true);
  return {std::move(reply)};
}

std::int64_t resident_bytes() {
  std::int64_t all_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * getpagesize();
}

/// The driver's programs add up to more than a small board has. A new process loads those that it
/// needs from the disk's cache.
bool has_grown(std::int64_t bytes_at_start, std::int64_t most_growth) {
  if (resident_bytes() - bytes_at_start < most_growth) return false;
  malloc_trim(0);  // Large cases leave holes all over the heap.
  return resident_bytes() - bytes_at_start > most_growth * 19 / 20;
}

/// A driver that gets no memory mostly aborts, or follows a null pointer. The worker then ends as
/// if the kernel had taken its memory back, which blames no engine.
void die_of_memory_if_short() {
  constexpr std::array fatal{SIGSEGV, SIGABRT, SIGBUS};
  static std::array<struct sigaction, NSIG> earlier;
  struct sigaction action {};
  action.sa_handler = [](int signal) {
    sigaction(signal, &earlier[signal], nullptr);
    raise(has_room_for(64 << 20) ? signal : SIGKILL);
  };
  for (const int signal : fatal) sigaction(signal, &action, &earlier[signal]);
}

Message answer(Worker& worker, const Message& request, std::int64_t bytes_at_start) {
  if (request.test_case) {
    Tally tally;
    const Verdict verdict = worker.check(*request.test_case, tally);
    return retiring_if_broken(worker, !verdict.findings.empty(),
                              {{"verdict", encode(verdict)},
                               {"findings", encode(verdict.findings)},
                               {"measures", encode(verdict.measures)},
                               {"tally", encode(tally)}});
  }
  const auto plan = decode<Plan>(request.body.at("plan"));
  if (const Value* index = request.body.find("generate"))
    return {{}, worker.generate(plan, index->as_integer())};
  const auto indices = decode<Dims>(request.body.at("fuzz"));
  if (!plan.is_of_models() && is_huge_case(indices.front()) && has_grown(bytes_at_start, 40 << 20))
    return {{{"retire", true}}};
  const Batch batch = worker.fuzz(plan, indices);
  Dict reply{{"batch", encode(batch)}};
  // A finding may need what earlier cases have left in this process.
  if (batch.findings.empty() && has_grown(bytes_at_start, 340 << 20)) reply.set("retire", true);
  return retiring_if_broken(worker, !batch.findings.empty(), std::move(reply));
}

}  // namespace

std::unique_ptr<Worker> make_remote_worker(const RemoteOptions& options) {
  return std::make_unique<RemoteWorker>(options);
}

void serve(const std::function<Backends()>& open_backends, const Rules& rules) {
  // A worker that hangs must not outlive its supervisor, and shrinking a crash must not fill the
  // disk with cores. It is no foreground job, but may write to the terminal.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_cores{};
  setrlimit(RLIMIT_CORE, &no_cores);
  std::signal(SIGTTOU, SIG_IGN);
  die_of_memory_if_short();

  const std::shared_ptr<Heartbeat> heartbeat = Heartbeat::in(Descriptor(3));
  Channel channel{Descriptor(STDIN_FILENO)};
  try {
    const Backends backends = open_backends();
    const auto worker = make_local_worker(
        backends, rules, [&](std::int64_t index, const Backend* engine, int step) {
          const auto found = std::ranges::find_if(
              backends, [&](const auto& backend) { return backend.get() == engine; });
          heartbeat->index = index;
          heartbeat->engine =
              found == backends.end() ? -1 : static_cast<int>(found - backends.begin());
          heartbeat->step = step;
          ++heartbeat->beats;
        });
    send(channel, {{{"engines", encode(worker->engines())}}});
    const std::int64_t bytes_at_start = resident_bytes();
    while (const std::optional<Message> request = receive(channel))
      send(channel, answer(*worker, *request, bytes_at_start));
  } catch (const InvalidArgument& error) {
    send(channel, {{{"invalid", error.what()}}});
  } catch (const std::exception& error) {
    send(channel, {{{"error", error.what()}}});
  }
}

}  // namespace lockstep::fuzz
