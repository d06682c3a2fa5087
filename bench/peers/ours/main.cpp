// ragtag's side of each workload.
#include "workloads.hpp"

namespace {

void run(Job job) {
  const std::map<std::string, void (*)(const Job&)> workloads{{"blstm", ours::blstm},
                                                              {"lstm", ours::lstm},
                                                              {"step", ours::step},
                                                              {"transformer", ours::transformer},
                                                              {"conformer", ours::conformer},
                                                              {"conv", ours::conv},
                                                              {"resnet", ours::resnet},
                                                              {"ctc", ours::ctc},
                                                              {"head", ours::head},
                                                              {"gemm", ours::gemm},
                                                              {"decode", ours::decode},
                                                              {"fuse", ours::fuse},
                                                              {"transcribe", ours::transcribe},
                                                              {"language", ours::language},
                                                              {"lora", ours::lora},
                                                              {"embed", ours::embed}};
  job.set_threads = rt::set_threads;
  rt::set_threads(job.threads);
  const rt::MixedPrecision mixed{job.settings.at("precision") == "bfloat16"};
  workloads.at(job.workload)(job);
}

}  // namespace

int main(int argc, char** argv) { return serve(argc, argv, run); }
