// A line for each op: see rt::check_op.
#include "support.hpp"

#define HOLDS(dims, ...) \
  CHECK(holds<E>(dims, []<class T, class... Ds>(const Tensor<T, Ds...>& x) { return __VA_ARGS__; }))

namespace {

constexpr rt::Over<Time, B> sequences;
constexpr rt::Over<Time, Keys, C> pictures;

template <class E, class... Ds, class F>
rt::OpCheck holds(rt::Over<Ds...>, const F& f) {
  return rt::check_op<E, Ds...>(f, {.max_length = 5});
}

/// Labels for the first half of a sequence, which follow from its own values.
template <class X>
Tensor<rt::Index<B>, Batch, Words> labels_from(const X& x) {
  return rt::rename<Time, Words>(rt::slice<Time>(rt::argmax<B>(x), {.start = 1, .step = 2}));
}

template <class X>
auto hmm_loss(const X& x) {
  std::vector<rt::Automaton> automata;
  for (const auto& labels : lists_of(labels_from(x))) automata.push_back(rt::ctc_automaton(labels, B::extent));
  return rt::forward_backward<rt::WithBlank<B>>(rt::pad<rt::To<B, rt::WithBlank<B>>>(x, {.right = 1}), automata).loss;
}

}  // namespace

TEST_CASE_TEMPLATE("functions keep sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(sequences, rt::softmax<Time>(x));
  HOLDS(sequences, x - rt::mean<Time>(x));
  HOLDS(sequences, rt::dot<Time>(x, rt::rename<B, Any>(x)));
  HOLDS(sequences, rt::slice<Time>(x, {.start = -3, .step = 2}));
  HOLDS(sequences, rt::pad<Time>(rt::shift<Time>(x, -1), {2, 1, rt::PadMode::reflect}));
  HOLDS(sequences, rt::upsample<Time>(x, {2, rt::UpsampleMode::cubic}));
  HOLDS(sequences, rt::cumsum<Time>(x, {.reverse = true}));
  HOLDS(sequences, rt::windows<A>(x, rt::over<Time>));
  HOLDS(sequences, rt::where(x > 0, rt::tanh(x), x * rt::sum<Time>(x)));
  HOLDS(sequences, rt::log_softmax<B>(x) + rt::logsumexp<B>(x) + rt::max<B>(x));
  HOLDS(sequences, rt::glu<C, B>(rt::concat<Time, Time, Time>(x, rt::flip<Time>(x))));
  HOLDS(sequences, rt::split<Words, Keys, C>(rt::merge<Words, Time, B>(rt::expand<A>(x))));
  HOLDS(sequences, rt::stack_frames<Eight, B>(rt::add_sinusoidal_positions<B>(x, rt::over<Time>), rt::over<Time>, 2));
  HOLDS(sequences, rt::gather(x, rt::argmax<B>(x)));
  HOLDS(sequences, rt::attend<B>(x, x, x, rt::over<Time, Time>, {.heads = 2, .causal = true}));
  HOLDS(sequences, rt::top_k<C, B>(x).values);
  HOLDS(sequences, rt::rotate_by_position<B>(x, rt::over<Time>));
  HOLDS(sequences, rt::slice_at<A, Time>(x, rt::lengths<Time>(rt::slice<Time>(x, {.step = 2}))));
  HOLDS(sequences, rt::mask_select<Keys>(x, rt::sum<B>(x) > 0));
  HOLDS(sequences, rt::scatter_add(x, rt::rename<B, Any>(rt::argmax<B>(x))));
  HOLDS(sequences, rt::log_mel<C>(rt::sum<B>(x), rt::over<Time>, {.window = 4, .hop = 2, .offset = 0.1}));
  HOLDS(sequences, rt::scan<Time>(x, rt::mean<Time>(x), [](const auto& frame, auto& state) {
                     return state = rt::tanh(state * frame);
                   }).outputs);
  HOLDS(pictures, rt::max_pool(x, rt::over<Time>, {.kernel = 3, .stride = 2, .padding = rt::same}));
  HOLDS(pictures, rt::mean_pool(x, rt::over<Time, Keys>));
}

TEST_CASE_TEMPLATE("layers keep sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(sequences, rt::make(rt::Linear<B, A, T>{} | rt::RmsNorm<A, T>{}, seed)(x));
  HOLDS(sequences, rt::make(rt::GroupNorm<B, T>{{.epsilon = 0.1}}, seed)(x));
  HOLDS(sequences, rt::make(rt::BiRnn<B, C, T>{}, seed)(x, rt::over<Time>));
  HOLDS(sequences, rt::make(rt::ConvTranspose1d<B, A, T>{{.kernel = 3, .stride = 2, .padding = rt::same}}, seed)(
                       x, rt::over<Time>));
  HOLDS(sequences, rt::make(rt::ConformerLayer<B, C, A, T>{{.kernel = 3, .causal = true}}, seed)(x, rt::over<Time>));
  HOLDS(sequences, rt::make(rt::Lstm<B, A, T>{{.reverse = true}} | rt::BiGru<A, C, T>{}, seed)(x, rt::over<Time>));
  HOLDS(sequences, rt::make(rt::WeightNorm{rt::Conv1d<B, B, T>{{.kernel = 3, .groups = 2}}}, seed)(x, rt::over<Time>));
  HOLDS(sequences, rt::make(rt::TransformerDecoderLayer<B, C, A, T>{}, seed)(x, x, rt::over<Time, Time>));
  HOLDS(sequences, rt::make(rt::ConvSubsampling<B, B, T>{{2}} | rt::TransformerEncoderLayer<B, C, A, T>{}, seed)(
                       x, rt::over<Time>));
  HOLDS(pictures,
        rt::make(rt::Conv2d<C, A, T>{{.kernel = 3, .stride = {2, 1}}} | rt::tanh, seed)(x, rt::over<Time, Keys>));
  HOLDS(sequences,
        rt::make(rt::Embedding<rt::Twin<B>, B, T>{}, seed)(rt::rename<B, rt::Twin<B>>(rt::argmax<B>(x))) * x);
  HOLDS(pictures,
        rt::make(rt::ResNet<C, A, T>{{.blocks = {1}, .strides = {2}, .first_kernel = 3, .first_pool_stride = {}}},
                 seed)(x, rt::over<Time, Keys>));
}

TEST_CASE_TEMPLATE("losses keep sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(sequences, rt::cross_entropy(x, rt::argmin<B>(x)));
  HOLDS(sequences, rt::cross_entropy(x, rt::argmin<B>(x), {.label_smoothing = 0.1, .focal = 2}) + rt::entropy<B>(x));
  HOLDS(sequences, rt::mse_loss<B>(x, rt::flip<Time>(x)) + rt::cross_entropy<B>(x, x));
  HOLDS(sequences, rt::deep_clustering_loss<B, Any>(x, rt::rename<B, Any>(rt::flip<Time>(x) + 1)));
  HOLDS(sequences, rt::ctc_loss(rt::pad<rt::To<B, rt::WithBlank<B>>>(x, {.right = 1}), labels_from(x)));
  HOLDS(sequences, hmm_loss(x));
  HOLDS(sequences,
        rt::transducer_loss(rt::expand<Words>(rt::pad<rt::To<B, rt::WithBlank<B>>>(x, {.right = 1}),
                                              rt::lengths<Words>(rt::pad<Words>(labels_from(x), {.left = 1}))),
                            labels_from(x)));
}
