// The code blocks of the docs that are compiled but not run, each among the names that it takes for granted.
// See CMakeLists.txt.
#include <iostream>
#include <ragtag/audio.hpp>
#include <ragtag/benchmark.hpp>
#include <ragtag/device.hpp>
#include <ragtag/dlpack.hpp>
#include <ragtag/models/text_generator.hpp>
#include <ragtag/mpi.hpp>
#include <ragtag/netdict.hpp>
#include <ragtag/ngram.hpp>
#include <ragtag/profile.hpp>
#include <ragtag/subwords.hpp>
#include <ragtag/thrust.hpp>
#include <ragtag/train.hpp>

// After ragtag's headers, which choose its device system.
#include <thrust/transform.h>

RAGTAG_NET(extern, float);

// With every `main` unused, no code is emitted.
namespace {
namespace docs {

#include "README.1"

struct Classes : rt::Dim<2> {};
using Frames = rt::Tensor<float, Batch, Time, Mel>;

inline void audio_files() {
#include "audio.1"
#include "text.1"
#include "text.2"
#include "text.3"
}

inline void knowledge(const rt::Vocabulary& vocabulary,
                      const rt::Tensor<float, Batch, Time, rt::WithBlank<Vocab>>& logits) {
#include "language-models.1"
#include "language-models.2"
}

#include "arrays.4"
#include "gpu.2"
inline void own_device_op(const Frames& audio) { softsign(rt::to<rt::Omp<float>>(audio)); }

inline void in_a_host() {
#include "hosts.1"
}

inline void language_models() {
#include "tokenizers.1"
#include "tokenizers.2"
  {
#include "generation.1"
#include "generation.2"
  }
  {
#include "fine-tuning.1"
  }
}

inline void from_pytorch() {
#include "from-pytorch.1"
}

inline void training(Recognizer<>& model, rt::Adam& optimizer) {
#include "training.2"
  {
#include "distributed.1"
  }
}

inline void net_dicts(const Frames& x, rt::Adam& optimizer, const rt::Corpus& corpus) {
#include "netdict.1"
}

namespace without_nvcc {
namespace rt {
using namespace ragtag;
template <class T>
using Cuda = Omp<T>;
}  // namespace rt

inline void gpu(const Frames& audio) {
#include "gpu.1"
}
}  // namespace without_nvcc

inline void benchmarks(const Recognizer<>& model, const Frames& audio, const Frames& chunk, int argc, char** argv) {
#include "benchmarks.1"
#include "benchmarks.2"
#include "benchmarks.3"
#include "benchmarks.4"
}

inline void profile(const Recognizer<>& model, const std::function<void()>& training_step) {
#include "benchmarks.5"
  {
#include "benchmarks.6"
  }
}

#include "benchmarks.7"

}  // namespace docs
}  // namespace
