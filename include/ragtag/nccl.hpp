// `rt::Nccl`: MPI's ranks, each on a GPU of its own, with gradients summed by NCCL. Compile with nvcc, and link NCCL
// and MPI: the target `ragtag::nccl`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include <nccl.h>

#include "ragtag/device.hpp"
#include "ragtag/mpi.hpp"

namespace RAGTAG_NAMESPACE {

/// MPI's ranks, each on a GPU of its machine, with gradients summed by NCCL. Construct it before the first tensor on
/// the GPU, since it chooses this rank's GPU.
class Nccl : public Mpi {
 public:
  /// Chooses the GPU by the rank's number on its machine, and joins the other ranks.
  Nccl() {
    // A launcher may show each rank only its own GPU.
    const int wanted = local_rank() % detail::Gpu::count();
    detail::check_cuda(cudaSetDevice(wanted), "choose a GPU");
    if (detail::CudaSystem::device() != wanted)
      detail::fail("rt::Nccl comes too late: tensors are on GPU ", detail::CudaSystem::device(), " already, and rank ",
                   rank(), " needs GPU ", wanted);
    check_gpus_differ(wanted);
    ncclUniqueId id{};
    if (rank() == 0) check(ncclGetUniqueId(&id), "start");
    std::string bytes(id.internal, sizeof id.internal);
    broadcast(bytes);
    bytes.copy(id.internal, sizeof id.internal);
    check(ncclCommInitRank(&gpus_, size(), id, rank()), "join the ranks");
  }

  /// During an exception it aborts the communicator, since the other ranks may never answer.
  ~Nccl() override {
    if (leave()) ncclCommDestroy(gpus_);
    else ncclCommAbort(gpus_);
  }

  /// An all-reduce of `count` floats or doubles in the GPU's memory, on the library's stream.
  bool sum_on_gpu(void* values, std::size_t count, bool doubles) override {
    meet();
    check(ncclAllReduce(values, values, count, doubles ? ncclDouble : ncclFloat, ncclSum, gpus_,
                        detail::CudaSystem::stream()),
          "sum over the ranks");
    return true;
  }

 private:
  /// NCCL would refuse two ranks on one GPU too, but only as an "invalid usage".
  void check_gpus_differ(int own) {
    cudaDeviceProp properties{};
    detail::check_cuda(cudaGetDeviceProperties(&properties, own), "describe its GPU");
    std::vector<std::string> identities;
    for (int other = 0; other < size(); ++other) {
      std::vector<double> bytes(sizeof properties.uuid.bytes);
      if (other == rank()) std::copy(std::begin(properties.uuid.bytes), std::end(properties.uuid.bytes), bytes.begin());
      sum(bytes);
      const auto same = std::find(identities.begin(), identities.end(), std::string(bytes.begin(), bytes.end()));
      if (same != identities.end())
        detail::fail("there are more ranks than GPUs: ranks ", same - identities.begin(), " and ", other,
                     " would share one; start one rank for each GPU");
      identities.emplace_back(bytes.begin(), bytes.end());
    }
  }

  static void check(ncclResult_t status, const char* action) {
    if (status != ncclSuccess) detail::fail("NCCL could not ", action, ": ", ncclGetErrorString(status));
  }

  ncclComm_t gpus_ = nullptr;
};

}  // namespace RAGTAG_NAMESPACE

#include "ragtag/core/restore_macros.hpp"
