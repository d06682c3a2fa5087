// LSTMs: in training, and one sample at a time.
#include "workloads.hpp"

namespace ours {
namespace {

struct Sample : rt::Dim<1> {};
struct Units : rt::Dim<40> {};

struct Blstm {
  rt::BiLstm<In, Hidden> first;
  rt::BiLstm<Hidden, Hidden> second;
  RAGTAG_MODULE(first, second);

  auto operator()(const rt::Tensor<float, Batch, Time, In>& x) const { return second(first(x, over_time), over_time); }
};

struct Lstm {
  rt::Lstm<In, Hidden> first;
  RAGTAG_MODULE(first);

  auto operator()(const rt::Tensor<float, Batch, Time, In>& x) const { return first(x, over_time); }
};

struct Effect {
  rt::Lstm<Sample, Units> rec;
  rt::Linear<Units, Sample> lin;
  RAGTAG_MODULE(rec, lin);
};

template <class Model>
void train_recurrent(const Job& job, int directions) {
  const auto inputs = size_of<In>(job, "inputs");
  auto model = saved(job, Model{}, inputs, rt::Size<Hidden>{directions * job.number("units")});
  const auto x = input<Batch, Time, In>(job, "x", lengths_of(job), inputs);
  const auto forward = [&](rt::Tape&) { return model(x); };
  const auto loss_of = [](const auto& y) { return rt::sum(rt::square(y)); };
  compete_in_training(job, model, model.first.weight_ih_l0, forward, loss_of);
}

}  // namespace

void blstm(const Job& job) { train_recurrent<Blstm>(job, /*directions=*/2); }

void lstm(const Job& job) { train_recurrent<Lstm>(job, /*directions=*/1); }

void step(const Job& job) {
  const auto model = saved(job, Effect{});
  const auto& rec = model.rec;
  if (writes_inputs(job)) {
    job.write("weights", {rec.weight_ih_l0.values(), rec.weight_hh_l0.values(), rec.bias_ih_l0.values(),
                          rec.bias_hh_l0.values(), model.lin.weight.values(), model.lin.bias->values()});
  }
  const auto x = input<In>(job, "x", size_of<In>(job, "samples"));
  auto memory = rec.initial_state(rt::frame);
  auto output = model.lin.initial_state(rt::frame);
  std::vector<float> y(x.values().size());
  const auto play = [&, samples = x.values()] {
    for (std::size_t i = 0; i < y.size(); ++i)
      y[i] = model.lin.step(rec.step(rt::Frame<float, Sample>{samples[i]}, memory), output)[0];
  };
  play();
  job.write_output(y);
  take_turns(job, play);
}

}  // namespace ours
