// The form of a pretrained model's weights in a workload.
#pragma once

#include <ragtag/models/loading.hpp>

#include "workloads.hpp"

inline rt::models::Weights weights_of(const Job& job) {
  return job.settings.at("precision") == "int8" ? rt::models::Weights::int8 : rt::models::Weights::compact;
}
