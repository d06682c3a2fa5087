// Turns the statuses of CUDA and cuBLAS into errors.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "ragtag/core/error.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  fail("CUDA failed to ", action, ": ", cudaGetErrorString(status));
}

inline void check_cuda(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS failed to ", action, ": ", cublasGetStatusString(status));
}

/// Null if the failure is only that no memory is left.
inline void* allocated(cudaError_t status, void* data) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(status, "allocate memory");
  return data;
}

}  // namespace RAGTAG_NAMESPACE::detail
