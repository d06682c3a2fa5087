// A line for each op: see rt::check_op. Float on the CPU is left to the fixtures, which keeps the build short.
#include "support.hpp"

#define HOLDS(dims, ...)                   \
  if constexpr (!std::is_same_v<E, float>) \
  CHECK(holds<E>(dims, []<class T, class... Ds>(const Tensor<T, Ds...>& x) { return __VA_ARGS__; }))

namespace {

constexpr rt::Over<Time, B> sequences;
constexpr rt::Over<Time, Keys, C> pictures;

template <class E, class... Ds, class F>
rt::OpCheck holds(rt::Over<Ds...>, const F& f) {
  return rt::check_op<E, Ds...>(f, {.max_length = 5});
}

}  // namespace

TEST_CASE_TEMPLATE("functions keep sequences apart, in any order of dims", E, TEST_ELEMENTS) {
  HOLDS(sequences, rt::softmax<Time>(x));
  HOLDS(sequences, x - rt::mean<Time>(x));
  HOLDS(sequences, rt::dot<Time>(x, rt::rename<B, Any>(x)));
  HOLDS(sequences, rt::slice<Time>(x, {.start = -3, .step = 2}));
  HOLDS(sequences, rt::pad<Time>(rt::shift<Time>(x, -1), {2, 1, rt::PadMode::reflect}));
  HOLDS(sequences, rt::upsample<Time>(x, {2, rt::Upsampling::cubic}));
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
  HOLDS(pictures, rt::max_pool(x, rt::over<Time>, {.window = 3, .stride = 2, .padding = rt::same}));
  HOLDS(pictures, rt::mean_pool(x, rt::over<Time, Keys>));
}

TEST_CASE_TEMPLATE("layers keep sequences apart, in any order of dims", E, TEST_ELEMENTS) {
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
}
