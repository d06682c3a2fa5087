// The form of a pretrained model's weights in a workload.
#pragma once

#include <ragtag/models/loading.hpp>

#include "workloads.hpp"

inline rt::Weights weights_of(const Job& job) {
  if (job.settings.at("precision") == "int4") return rt::Weights::int4;
  return job.settings.at("precision") == "int8" ? rt::Weights::int8 : rt::Weights::compact;
}
