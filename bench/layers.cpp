// Each kind of layer on a ragged batch, how some grow with it, and their steps in a stream.
#include <ragtag/benchmark.hpp>
#include <ragtag/profile.hpp>

#include "common.hpp"

namespace {

struct Bands : rt::Dim<10> {};
struct Channels : rt::Dim<32> {};

template <class Layer>
void add(const std::string& name, Layer layer, const auto&... arguments) {
  rt::add_benchmarks(name, rt::make(std::move(layer), rt::Seed{1}), arguments...);
}

using Transformer = rt::TransformerEncoderLayer<Hidden, Heads, Wide>;

struct FeedForward {
  rt::Linear<Hidden, Wide> fc1;
  rt::Linear<Wide, Hidden> fc2;
  RAGTAG_MODULE(fc1, fc2);
};

/// Three ways to write one block.
void add_feed_forward() {
  auto chain = rt::make(rt::Linear<Hidden, Wide>{} | rt::gelu | rt::Linear<Wide, Hidden>{}, rt::Seed{1});
  const auto block = std::make_shared<FeedForward>(rt::make(FeedForward{}, rt::Seed{1}));
  const auto applied = [block](const auto& x) { return rt::apply(x, block->fc1, rt::gelu, block->fc2); };
  const auto nested = [block](const auto& x) { return block->fc2(rt::gelu(block->fc1(x))); };
  const auto x = frames_of<Hidden>();
  rt::add_comparison("FeedForward", {{"chain", std::move(chain), x}, {"apply", applied, x}, {"nested", nested, x}});
}

void add_steps() {
  rt::add_streaming_benchmark("TransformerEncoderLayer", rt::make(Transformer{{.causal = true}}, rt::Seed{1}),
                              frames_of<Hidden>(rt::Lengths<Time>{8}), over_time);
  rt::add_real_time_benchmark("Lstm", rt::make(rt::Lstm<Bands, Channels>{}, rt::Seed{1}), rt::Frame<float, Bands>{1});
}

}  // namespace

void add_layers() {
  add_feed_forward();
  add_steps();
  rt::add_sweep<Time, 64, 256>("sweep/SelfAttention", []<class D>(D) { return rt::SelfAttention<D, Heads>{}; },
                               {.lengths = {4, 32, 256, 1024}, .batch_sizes = {1, 4}, .threads = {1}});

  const auto x = frames_of<Hidden>();
  add("LayerNorm", rt::LayerNorm<Hidden>{}, x);
  add("BatchNorm", rt::BatchNorm<Hidden>{}, x);
  add("GroupNorm", rt::GroupNorm<Hidden>{{.groups = 8}}, x);
  add("Dropout", rt::Dropout{0.1}, x);
  add("Embedding", rt::Embedding<Vocab, Hidden>{}, labels_for(batch_lengths(1, 4)));
  add("BiLstm", rt::BiLstm<Hidden, Hidden>{}, x, over_time);
  add("BiGru", rt::BiGru<Hidden, Hidden>{}, x, over_time);
  add("Conv1d", rt::Conv1d<Hidden, Hidden>{{.kernel = 3, .padding = rt::same}}, x, over_time);
  add("Conv1d/depthwise", rt::Conv1d<Hidden, Hidden>{{.kernel = 31, .padding = rt::same, .groups = rt::depthwise}}, x,
      over_time);
  rt::Rng rng{rt::Seed{1}};
  add("Conv2d", rt::Conv2d<Channels, Channels>{{.kernel = 3, .padding = rt::same}},
      rt::randn<float, Batch, Time, Bands, Channels>(rng, batch_lengths()), rt::over<Time, Bands>);
  add("SelfAttention", rt::SelfAttention<Hidden, Heads>{}, x, over_time);
  add("TransformerEncoderLayer", Transformer{}, x, over_time);
  add("ConformerLayer", rt::ConformerLayer<Hidden, Heads, Wide>{}, x, over_time);

  for (const auto& [name, lengths] :
       {std::pair{"/10x_batch", batch_lengths(10, 1)}, {"/10x_length", batch_lengths(1, 10)}}) {
    add(std::string("BiLstm") + name, rt::BiLstm<Hidden, Hidden>{}, frames_of<Hidden>(lengths), over_time);
    add(std::string("TransformerEncoderLayer") + name, Transformer{}, frames_of<Hidden>(lengths), over_time);
  }
}

std::string profile_of_a_step(const char* trace_path) {
  auto model = rt::make(rt::repeat(6, Transformer{}), rt::Seed{1});
  const auto x = frames_of<Hidden>();
  rt::Adam optimizer{{.learning_rate = 1e-4}};
  rt::Rng rng{rt::Seed{1}};
  const auto train = [&] {
    rt::TrainStep step{rng};
    optimizer.update(model, step.gradients(rt::sum(model(x, over_time) * x)));
  };
  for (int i = 0; i < 3; ++i) train();
  const rt::ModelProfile profile(model);
  train();
  std::string tables = profile.table() + "\n" + profile.member_table();
  if (trace_path != nullptr) profile.save_trace(trace_path);
  return tables;
}
