// The peers that are C++ libraries: Eigen, OpenBLAS, xtensor, and loops in xsimd.
#include <dlfcn.h>
#include <sys/mman.h>

#include <Eigen/Dense>
#include <numeric>
#include <xsimd/xsimd.hpp>
#define XTENSOR_USE_XSIMD
#if __has_include(<xtensor/xtensor.hpp>)
#include <xtensor/xnoalias.hpp>
#include <xtensor/xtensor.hpp>
#else
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xnoalias.hpp>
#endif

#include "worker.hpp"

namespace {

using Aligned = std::vector<float, xsimd::aligned_allocator<float, 64>>;

Aligned aligned(const std::vector<float>& values) { return {values.begin(), values.end()}; }

void compete(const Job& job, const std::function<void()>& work, std::span<const float> result) {
  work();
  job.write_output(result);
  take_turns(job, work);
}

/// One product gives all gates, from the input, the state and a one for the biases.
void eigen_step(const Job& job) {
  constexpr int units = 40, gates = 4 * units;
  using Gates = Eigen::Matrix<float, gates, 1>;
  using Units = Eigen::Matrix<float, units, 1>;
  const std::vector<float> stored = job.read("weights");
  const std::vector<float> x = job.read("x");
  const float* next = stored.data();
  const auto take = [&](int count) { return std::exchange(next, next + count); };
  Eigen::Matrix<float, gates, units + 2> weights;
  weights.col(units) = Gates::Map(take(gates));
  weights.leftCols<units>() = Eigen::Matrix<float, gates, units, Eigen::RowMajor>::Map(take(gates * units));
  weights.col(units + 1) = Gates::Map(take(gates));
  weights.col(units + 1) += Gates::Map(take(gates));
  const Units output = Units::Map(take(units));
  const float bias = *take(1);

  Eigen::Matrix<float, units + 2, 1> state = Eigen::Matrix<float, units + 2, 1>::Unit(units + 1);
  Eigen::Array<float, units, 1> cell = Units::Zero();
  std::vector<float> y(x.size());
  const auto play = [&] {
    for (std::size_t i = 0; i < x.size(); ++i) {
      state[units] = x[i];
      Gates sums;
      sums.noalias() = weights * state;
      const Eigen::Array<float, gates, 1> open = 1 / (1 + (-sums.array()).exp());
      cell = open.segment<units>(units) * cell + open.head<units>() * sums.segment<units>(2 * units).array().tanh();
      state.head<units>() = open.tail<units>() * cell.tanh();
      y[i] = output.dot(state.head<units>()) + bias;
    }
  };
  compete(job, play, y);
}

/// The current release, from PyPI's scipy-openblas32, which knows newer processors than Debian's.
void openblas(Job job) {
  void* const library = dlopen(job.settings.at("openblas").c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    return [=, f = reinterpret_cast<void (*)(Arguments...)>(dlsym(library, name))] { f(arguments...); };
  };
  job.set_threads = [&](int count) { call("scipy_openblas_set_num_threads", count)(); };
  job.set_threads(job.threads);
  const int rows = static_cast<int>(job.number("rows"));
  const int columns = static_cast<int>(job.number("outputs"));
  const int depth = static_cast<int>(job.number("inputs"));
  Aligned x = aligned(job.read("x"));
  Aligned w = aligned(job.read("weights"));
  Aligned y(x.size() / std::size_t(depth) * std::size_t(columns));
  const bool turned = job.contestant.ends_with("transposed");
  if (turned)
    Eigen::MatrixXf::Map(w.data(), columns, depth) = Eigen::MatrixXf::Map(w.data(), depth, columns).transpose().eval();
  constexpr int row_major = 101, plain = 111, transposed = 112;
  const int stride = turned ? columns : depth;
  if (rows == 1)
    compete(job,
            call("scipy_cblas_sgemv", row_major, turned ? transposed : plain, turned ? depth : columns, stride, 1.0F,
                 w.data(), stride, x.data(), 1, 0.0F, y.data(), 1),
            y);
  else
    compete(job,
            call("scipy_cblas_sgemm", row_major, plain, turned ? plain : transposed, rows, columns, depth, 1.0F,
                 x.data(), depth, w.data(), stride, 0.0F, y.data(), columns),
            y);
}

void with_xtensor(const Job& job) {
  const auto read = [&](const char* name) {
    const std::vector<float> values = job.read(name);
    xt::xtensor<float, 1> x = xt::xtensor<float, 1>::from_shape({values.size()});
    std::ranges::copy(values, x.data());
    return x;
  };
  const auto a = read("a"), b = read("b"), c = read("c");
  auto y = a;
  compete(job, [&] { xt::noalias(y) = a / (1.0F + xt::exp(-b)) + c; }, {y.data(), y.size()});
}

void by_hand(const Job& job) {
  using Vector = xsimd::batch<float>;
  const Aligned as = aligned(job.read("a")), bs = aligned(job.read("b")), cs = aligned(job.read("c"));
  Aligned ys(as.size());
  const auto loop = [a = as.data(), b = bs.data(), c = cs.data(), y = ys.data(), count = ys.size()] {
    for (std::size_t i = 0; i < count; i += Vector::size) {
      const Vector gate = 1.0F / (1.0F + xsimd::exp(-Vector::load_aligned(b + i)));
      (Vector::load_aligned(a + i) * gate + Vector::load_aligned(c + i)).store_aligned(y + i);
    }
  };
  compete(job, loop, ys);
}

/// Several streams keep more cache lines on their way than one does.
float sum_of(std::span<const float> values) {
  using Vector = xsimd::batch<float>;
  constexpr std::size_t streams = 4;
  const std::size_t length = values.size() / streams;
  std::array<Vector, streams> sums{};
  for (std::size_t i = 0; i < length; i += Vector::size) {
    for (std::size_t stream = 0; stream < streams; ++stream)
      sums[stream] += Vector::load_aligned(&values[stream * length + i]);
  }
  std::array<float, xsimd::batch<float>::size> lanes{};
  (sums[0] + sums[1] + sums[2] + sums[3]).store_unaligned(lanes.data());
  return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
}

/// Only reads as many bytes as a model's weights have, from huge pages if the system gives them.
void reading(Job job) {
  constexpr std::size_t huge_page = 1 << 21;
  const std::size_t count = static_cast<std::size_t>(job.number("bytes")) / 4096 * 1024;
  std::vector<float, xsimd::aligned_allocator<float, huge_page>> values;
  values.reserve(count);
  madvise(values.data(), count * sizeof(float), MADV_HUGEPAGE);
  values.resize(count, 1);
  job.set_threads = [&](int threads) { job.threads = threads; };
  take_turns(job, [&] {
    const std::size_t share = count / static_cast<std::size_t>(job.threads);
    float total = 0;
#pragma omp parallel for num_threads(job.threads) reduction(+ : total)
    for (int part = 0; part < job.threads; ++part)
      total += sum_of(std::span(values).subspan(static_cast<std::size_t>(part) * share, share));
    if (total != static_cast<float>(count)) throw std::runtime_error("the loop did not read every value");
  });
}

void run(Job job) {
  if (job.workload == "step") eigen_step(job);
  else if (job.workload == "gemm") openblas(std::move(job));
  else if (job.workload == "decode") reading(std::move(job));
  else if (job.contestant == "xtensor") with_xtensor(job);
  else by_hand(job);
}

}  // namespace

int main(int argc, char** argv) { return serve(argc, argv, run); }
