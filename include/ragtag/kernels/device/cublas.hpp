// Matrix products through cuBLAS, and with a bias through cuBLASLt.
#pragma once

#include <cublasLt.h>
#include <dlfcn.h>

#include <memory>
#include <mutex>

#include "ragtag/kernels/device/cuda_status.hpp"
#include "ragtag/kernels/device/gemm_call.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// cuBLAS loads cuBLASLt, so these are looked up by name, and a program links only the first. Static links have none.
struct LtFunctions {
#define RAGTAG_DETAIL_LOOK_UP(member, name) \
  decltype(&name) member = reinterpret_cast<decltype(&name)>(dlsym(RTLD_DEFAULT, #name))
  RAGTAG_DETAIL_LOOK_UP(create_operation, cublasLtMatmulDescCreate);
  RAGTAG_DETAIL_LOOK_UP(destroy_operation, cublasLtMatmulDescDestroy);
  RAGTAG_DETAIL_LOOK_UP(set_attribute, cublasLtMatmulDescSetAttribute);
  RAGTAG_DETAIL_LOOK_UP(create_layout, cublasLtMatrixLayoutCreate);
  RAGTAG_DETAIL_LOOK_UP(destroy_layout, cublasLtMatrixLayoutDestroy);
  RAGTAG_DETAIL_LOOK_UP(multiply, cublasLtMatmul);
#undef RAGTAG_DETAIL_LOOK_UP
};

class Cublas {
 public:
  explicit Cublas(cudaStream_t stream) : stream_(stream) {
    check_cuda(cublasCreate(&handle_), "start");
    check_cuda(cublasSetStream(handle_, stream), "take the stream");
    check_cuda(cudaMalloc(&workspace_, workspace_bytes), "allocate memory for cuBLAS");
  }

  void set_tf32(bool allowed) { tf32_ = allowed; }

  template <class T>
  void gemm(const GemmCall<T>& call) {
    const T one = 1;
    const cudaDataType_t factors = type_of_factors(call);
    const std::lock_guard lock(mutex_);
    check_cuda(cublasGemmStridedBatchedEx(handle_, operation(call.transpose_a), operation(call.transpose_b), call.m,
                                          call.n, call.k, &one, call.a, factors, call.lda, call.a_step, call.b, factors,
                                          call.ldb, call.b_step, &call.beta, call.c, type_of<T>, call.ldc, call.c_step,
                                          call.count, precision_of(call), CUBLAS_GEMM_DEFAULT),
               "multiply matrices");
  }

  /// False, with nothing done, if cuBLASLt has no kernel for it.
  template <class T>
  bool gemm_with_bias(const GemmCall<T>& call, const T* bias) {
    if (lt_.multiply == nullptr || !is_aligned(call.a) || !is_aligned(call.b) || !is_aligned(call.c) ||
        !is_aligned(bias))
      return false;
    cublasLtMatmulDesc_t described = nullptr;
    check_cuda(lt_.create_operation(&described, precision_of(call), type_of<T>), "describe a product");
    const std::unique_ptr<cublasLtMatmulDescOpaque_t, decltype(lt_.destroy_operation)> owner(described,
                                                                                             lt_.destroy_operation);
    set(described, CUBLASLT_MATMUL_DESC_TRANSA, operation(call.transpose_a));
    set(described, CUBLASLT_MATMUL_DESC_TRANSB, operation(call.transpose_b));
    set(described, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(described, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    const Layout a = layout(type_of_factors(call), call.m, call.k, call.transpose_a, call.lda);
    const Layout b = layout(type_of_factors(call), call.k, call.n, call.transpose_b, call.ldb);
    const Layout c = layout(type_of<T>, call.m, call.n, false, call.ldc);
    const T one = 1;
    const std::lock_guard lock(mutex_);
    // A handle of cuBLAS is also one of cuBLASLt.
    const cublasStatus_t status =
        lt_.multiply(reinterpret_cast<cublasLtHandle_t>(handle_), described, &one, call.a, a.get(), call.b, b.get(),
                     &call.beta, call.c, c.get(), call.c, c.get(), nullptr, workspace_, workspace_bytes, stream_);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check_cuda(status, "multiply matrices");
    return true;
  }

  template <class T>
  void gemm(const List<GemmCall<T>>& calls, [[maybe_unused]] const GemmPointers<T>& pointers) {
#if CUBLAS_VERSION >= 120500
    grouped_gemm(calls, pointers);
#else
    for (const GemmCall<T>& call : calls) gemm(call);
#endif
  }

 private:
  using Layout = std::unique_ptr<cublasLtMatrixLayoutOpaque_t, decltype(LtFunctions::destroy_layout)>;

  /// What cuBLAS's manual recommends for Hopper, which asks for the most.
  static constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

  template <class T>
  static constexpr cudaDataType_t type_of = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;

  template <class T>
  static cudaDataType_t type_of_factors(const GemmCall<T>& call) {
    return call.operands == GemmOperands::bfloat16 ? CUDA_R_16BF : type_of<T>;
  }

  template <class T>
  cublasComputeType_t precision_of(const GemmCall<T>& call) const {
    if (!std::is_same_v<T, float>) return CUBLAS_COMPUTE_64F;
    if (call.operands == GemmOperands::may_be_rounded) return CUBLAS_COMPUTE_32F_FAST_16BF;
    return call.operands == GemmOperands::plain && tf32_ ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }

  /// cuBLASLt's default choice of a kernel takes this for granted.
  static bool is_aligned(const void* data) { return reinterpret_cast<std::uintptr_t>(data) % 256 == 0; }

  template <class Value>
  void set(cublasLtMatmulDesc_t described, cublasLtMatmulDescAttributes_t attribute, Value value) const {
    check_cuda(lt_.set_attribute(described, attribute, &value, sizeof value), "describe a product");
  }

  Layout layout(cudaDataType_t type, int rows, int columns, bool is_transposed, int stride) const {
    if (is_transposed) std::swap(rows, columns);
    cublasLtMatrixLayout_t described = nullptr;
    check_cuda(lt_.create_layout(&described, type, static_cast<std::uint64_t>(rows),
                                 static_cast<std::uint64_t>(columns), stride),
               "describe a matrix");
    return Layout(described, lt_.destroy_layout);
  }

  static cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

  template <class T, class ForFloat, class ForDouble>
  static auto for_type(ForFloat for_float, ForDouble for_double) {
    if constexpr (std::is_same_v<T, float>) return for_float;
    else return for_double;
  }

#if CUBLAS_VERSION >= 120500
  /// The handle stays in its default math mode. A faster one would need every matrix aligned to 16 bytes.
  template <class T>
  void grouped_gemm(const List<GemmCall<T>>& calls, const GemmPointers<T>& pointers) {
    using Call = GemmCall<T>;
    const auto each = [&]<class Field>(Field Call::* field) {
      List<Field> values;
      for (const Call& call : calls) values.push_back(call.*field);
      return values;
    };
    List<cublasOperation_t> a_operations, b_operations;
    for (const Call& call : calls) {
      a_operations.push_back(operation(call.transpose_a));
      b_operations.push_back(operation(call.transpose_b));
    }
    const List<T> ones(calls.size(), 1);
    const auto run = for_type<T>(cublasSgemmGroupedBatched, cublasDgemmGroupedBatched);
    const std::lock_guard lock(mutex_);
    check_cuda(run(handle_, a_operations.data(), b_operations.data(), each(&Call::m).data(), each(&Call::n).data(),
                   each(&Call::k).data(), ones.data(), pointers.a, each(&Call::lda).data(), pointers.b,
                   each(&Call::ldb).data(), each(&Call::beta).data(), pointers.c, each(&Call::ldc).data(),
                   static_cast<int>(calls.size()), each(&Call::count).data()),
               "multiply groups of matrices");
  }
#endif

  cudaStream_t stream_;
  cublasHandle_t handle_ = nullptr;
  void* workspace_ = nullptr;
  LtFunctions lt_;
  std::mutex mutex_;
  std::atomic<bool> tf32_{false};
};

}  // namespace RAGTAG_NAMESPACE::detail
