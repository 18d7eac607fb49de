#include "fuzz/workers/remote_worker.h"

#include <sys/mman.h>

#include <csignal>
#include <cstring>

#include "common/base/codecs.h"
#include "common/base/text.h"
#include "fuzz/workers/protocol.h"

namespace lockstep::fuzz {
namespace {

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
  void set_patience(double share) override { patience_ = share; }
  void set_deadline(const std::function<bool()>& is_late) override { is_late_ = is_late; }

  Case generate(const Plan& plan, std::int64_t index) override {
    try {
      return ask({{{"plan", encode(plan)}, {"generate", index}}}).test_case.value();
    } catch (const WorkerLost& lost) {
      throw DeviceError(fmt::format("cannot generate case {}: {}", index, lost.message));
    }
  }

  Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) override {
    try {
      return decode<Batch>(
          ask({{{"plan", encode(plan)}, {"fuzz", encode(indices)}}}).body.at("batch"));
    } catch (const WorkerLost& lost) {
      const std::int64_t index = std::max<std::int64_t>(heartbeat_->index, indices.front());
      const Finding finding = finding_of(lost);
      // What the batch had counted is lost with the process, so its other cases run again.
      Batch batch{.failed_index = index, .left = indices};
      std::erase(batch.left, index);
      if (lost.is_for_memory()) {
        batch.tally.count({Verdict::Status::skipped, Verdict::out_of_memory});
      } else {
        batch.findings = {placed(finding, generate(plan, index), batch.tally)};
      }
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
      if (lost.is_for_memory()) return {Verdict::Status::skipped, Verdict::out_of_memory};
      return {.status = Verdict::Status::failed,
              .findings = {placed(finding_of(lost), test_case, tally)}};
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

  Finding finding_of(const WorkerLost& lost) const {
    const int engine = heartbeat_->engine;
    return {.kind = lost.kind,
            .message = lost.message,
            .engine = engine < 0 ? "harness" : engines_.at(engine).name,
            .step = heartbeat_->step};
  }

  static Finding placed(Finding finding, const Case& test_case, Tally& tally) {
    finding.op = test_case.label_of(finding.step).op;
    tally.steps += std::ssize(test_case.graph.steps());
    return finding;
  }

  RemoteOptions options_;
  double patience_ = 1;
  std::function<bool()> is_late_;
  Descriptor heartbeat_file_{memfd_create("lockstep-heartbeat", MFD_CLOEXEC)};
  std::shared_ptr<Heartbeat> heartbeat_ = Heartbeat::in(heartbeat_file_);
  std::optional<Process> process_;
  std::vector<EngineSummary> engines_;
};

}  // namespace

std::unique_ptr<Worker> make_remote_worker(const RemoteOptions& options) {
  return std::make_unique<RemoteWorker>(options);
}

}  // namespace lockstep::fuzz
