// Typical mistakes. Each must fail to compile in at most 15 lines, with the words after its name in the first error.
// One that is found in a part of a part, and is called nested_, may take 30. check.cmake compiles them one at a time;
// with no case chosen, the file must compile.
#include <ragtag/ragtag.hpp>

namespace rt = ragtag;
using rt::Batch;
using rt::Tensor;

namespace {

struct Time : rt::Ragged {};
struct Words : rt::Ragged {};
struct A : rt::Dim<3> {};
struct B : rt::Dim<4> {};
struct C : rt::Dim<2> {};
struct Wide : rt::Dim<19> {};
struct Any : rt::Dim<> {};
struct Keys : rt::Ragged {};

struct Model {
  rt::Linear<A, B> layer;
  RAGTAG_MODULE(layer);

  [[maybe_unused]] auto operator()(const Tensor<float, Batch, Time, A>& x) const { return layer(x); }
};

/// A user's layer with a dim rule.
struct Ruled {
  rt::Linear<A, B> layer;
  RAGTAG_MODULE(layer);

  template <rt::AnyTensor X>
  typename rt::FeatureRule<A, B, float, X>::Result operator()(const X& x) const {
    return layer(x);
  }
  template <rt::AnyTensor X>
  typename rt::FeatureRule<A, B, float, X>::Error operator()(const X&) const;
};

/// One that declares nothing.
struct Bare {
  rt::Linear<A, B> up;
  rt::Linear<B, A> down;
  RAGTAG_MODULE(up, down);

  auto operator()(const auto& x) const { return down(rt::relu(up(x))); }
};

/// One that only declares its dims.
struct Declared {
  using Input = A;
  using Output = A;
  rt::Linear<A, B> up;
  rt::Linear<B, A> down;
  RAGTAG_MODULE(up, down);

  auto operator()(const auto& x) const { return down(rt::relu(up(x))); }
};

// clang-format off
// NOLINTBEGIN
[[maybe_unused]] void mistakes([[maybe_unused]] Tensor<float, Batch, Time, A> a, [[maybe_unused]] Tensor<float, Batch, Time, B> b,
              [[maybe_unused]] Tensor<rt::Index<B>, Batch, Words> words, [[maybe_unused]] rt::Linear<B, C>& linear,
              [[maybe_unused]] rt::Lstm<A, B>& lstm, [[maybe_unused]] rt::Tape& tape,
              [[maybe_unused]] Tensor<float, Batch, Keys, A> keys, [[maybe_unused]] Tensor<rt::Index<B>, Batch> start) {
#if defined(linear_input)  // layer_needs_dim<B but_input_has< Time A>
  auto y = linear(a);
#elif defined(lstm_input)  // layer_needs_dim<A but_input_has< B>
  auto y = lstm(b, rt::over<Time>);
#elif defined(lstm_without_over)  // layer_needs_over< Time
  auto y = lstm(a);
#elif defined(lstm_over_absent_dim)  // layer_needs_dim<Words Time
  auto y = lstm(a, rt::over<Words>);
#elif defined(norm_input)  // layer_needs_dim<Wide A>
  auto y = rt::LayerNorm<Wide>{}(a);
#elif defined(embedding_of_numbers)  // expected_element< Index<B> but_got<float>
  auto y = rt::Embedding<B, A>{}(a);
#elif defined(model_input)  // Tensor< A B
  auto y = Model{}(b);
#elif defined(assigned_dims)  // Tensor< A B
  Tensor<float, Batch, Time, A> y = b;
#elif defined(outer_product)  // no_operand_has_every_dim< A> B>
  auto y = a + b;
#elif defined(fused_outer_product)  // no_operand_has_every_dim< A> B>
  auto y = rt::fuse([](auto x, auto z) { return x * z; }, a, b);
#elif defined(mixed_precision)  // expected_element<float but_got<double>
  auto y = a * rt::to<double>(a);
#elif defined(arithmetic_on_labels)  // expected_numbers< Index<B>
  auto y = words + 1;
#elif defined(sum_absent_dim)  // op_needs_dim<B but_input_has< A>
  auto y = rt::sum<B>(a);
#elif defined(sum_batch_alone)  // ragged_dim_needs_batch_first<Time A>
  auto y = rt::sum<Batch>(a);
#elif defined(softmax_absent_dim)  // op_needs_dim<B A>
  auto y = rt::softmax<B>(a);
#elif defined(dot_absent_dim)  // op_needs_dim<A B>
  auto y = rt::dot<A>(a, b);
#elif defined(concat_size)  // sizes_differ<Wide dims<A B>
  auto y = rt::concat<Wide, A, B>(a, b);
#elif defined(rename_size)  // sizes_differ<A B>
  auto y = rt::rename<A, B>(a);
#elif defined(size_of_ragged_dim)  // dim_must_not_be_ragged<Time>
  auto y = rt::size<Time>(a);
#elif defined(repeated_dim)  // dim_occurs_twice<A
  Tensor<float, A, A> y;
#elif defined(batch_not_first)  // ragged_dim_needs_batch_first<Time
  Tensor<float, Time, Batch, A> y;
#elif defined(missing_lengths)  // dim_needs_lengths<Time>
  Tensor<float, Batch, Time> y{std::vector<float>{}, rt::Size<Batch>{1}};
#elif defined(missing_size)  // dim_needs_a_size<Any>
  auto y = rt::make(rt::Linear<A, rt::WithBlank<Any>>{}, rt::Seed{1});
#elif defined(odd_bidirectional)  // size_must_be_even<Wide>
  rt::BiLstm<A, Wide> y;
#elif defined(chain_link)  // stage_gives_dim<B but_next_stage_needs<C>
  auto y = rt::Linear<A, B>{} | rt::relu | rt::Linear<C, A>{};
#elif defined(chain_input)  // layer_needs_dim<B A>
  auto y = (rt::relu | rt::Linear<B, C>{} | rt::relu)(a);
#elif defined(chain_copy)  // stage_must_be_moved_or_cloned< Linear<B
  auto y = linear | rt::relu;
#elif defined(residual_changes_dim)  // stage_gives_dim<B but_next_stage_needs<A>
  auto y = rt::residual(rt::Linear<A, B>{});
#elif defined(ctc_without_blank)  // ctc_needs_a_blank< WithBlank<B>
  auto y = rt::ctc_loss(b, words);
#elif defined(cross_entropy_alignment)  // expected_dims< Time> but_got< Words>
  auto y = rt::cross_entropy(b, words);
#elif defined(unreduced_loss)  // expected_dims< but_got< Batch>
  auto y = tape.gradients(rt::sum<Time, A>(a));
#elif defined(heads_do_not_divide)  // size_must_be_a_multiple<B A>
  rt::SelfAttention<B, A> y;
#elif defined(conv_over_too_few)  // cannot_run_over<Time>
  auto y = rt::Conv2d<A, B>{}(a, rt::over<Time>);
#elif defined(merge_size)  // sizes_differ<Wide dims<A C>
  auto y = rt::merge<Wide, A, C>(rt::expand<C>(a));
#elif defined(unexpected_dims)  // expected_dims< B> but_got< A>
  rt::expect_dims<Batch, Time, B>(a);
#elif defined(stream_both_ways)  // layer_cannot_stream< BiLstm<A
  rt::RecurrentState<float, Batch, B> state; auto y = rt::BiLstm<A, B>{}(a, rt::over<Time>, state);
#elif defined(stream_group_norm)  // layer_cannot_stream< GroupNorm<
  auto net = rt::GroupNorm<A>{} | rt::relu; auto state = net.initial_state(); auto y = net(a, rt::over<Time>, state);
#elif defined(scan_absent_dim)  // layer_needs_dim<Words Time
  auto y = rt::scan<Words>(a, 0, [](auto x, int) { return x; });
#elif defined(transducer_without_lattice)  // op_needs_dim<Words Time
  auto y = rt::transducer_loss(b, words, {.blank = 0});
#elif defined(gather_ragged_sequences)  // ragged_dim_needs_batch_first<Time
  auto y = rt::gather(a, Tensor<rt::Index<Batch>, Batch>{});
#elif defined(take_without_batch)  // op_needs_dim< Batch A
  auto y = rt::take(Tensor<float, A>{}, std::array{0});
#elif defined(too_few_names)  // as many names as members
  struct Short { rt::Linear<A, B> first, second; RAGTAG_MODULE_AS("first", first, second); };
#elif defined(pointer_to_layer)  // member_hides_layers< Linear<
  struct Pointing { rt::Linear<B, C>* layer; RAGTAG_MODULE(layer); }; rt::make(Pointing{&linear}, rt::Seed{1});
#elif defined(constant_layer)  // member_hides_layers< shared_ptr<const
  struct Fixed { std::shared_ptr<const Model> layer; RAGTAG_MODULE(layer); }; rt::make(Fixed{}, rt::Seed{1});
#elif defined(unlisted_struct)  // member_hides_layers< Plain
  struct Plain { int size; std::vector<Model> layers; }; struct Outer { Plain plain; RAGTAG_MODULE(plain); }; rt::make(Outer{}, rt::Seed{1});
#elif defined(nested_shared_state)  // state_hides_tensors< shared_ptr<
  std::tuple<std::shared_ptr<decltype(a)>> state; rt::for_each_tensor(state, [](auto&) {});
#elif defined(nested_inherited_step)  // layer_cannot_stream< Doubled
  struct Doubled : rt::Linear<A, B> {}; auto state = (Doubled{} | rt::relu).initial_state(rt::frame);
#elif defined(own_layer_called)  // layer_needs_dim<A but_input_has< B>
  auto y = Ruled{}(b);
#elif defined(own_layer_in_chain)  // layer_needs_dim<A but_input_has< B>
  auto y = (rt::relu | Ruled{} | rt::relu)(b);
#elif defined(declared_layer_called)  // layer_needs_dim<A but_input_has< B>
  auto y = Declared{}(b);
#elif defined(declared_layer_in_chain)  // layer_needs_dim<A but_input_has< B>
  auto y = (rt::relu | rt::residual(Declared{}))(b);
#elif defined(bare_layer_called)  // layer_needs_dim<A but_input_has< B>
  auto y = Bare{}(b);
#elif defined(declared_layer_link)  // stage_gives_dim<A but_next_stage_needs<B>
  auto y = Declared{} | rt::Linear<B, C>{};
#elif defined(checked_layer)  // layer_needs_dim<A but_input_has< B>
  auto y = rt::check_op<float, Time, B>(Declared{});
#elif defined(checked_lambda)  // layer_needs_dim<B but_input_has< A>
  auto y = rt::check_op<float, Time, A>([&](const auto& x) { return linear(x); });
#elif defined(checked_without_size)  // dim_needs_a_size<Any>
  auto y = rt::check_op<float, Time, Any>(rt::relu);
#elif defined(applied_members)  // layer_needs_dim<B but_input_has< C>
  auto y = rt::apply(b, linear, rt::gelu, linear);
#elif defined(applied_without_over)  // layer_needs_over< Time
  auto y = rt::apply(a, lstm, rt::relu);
#elif defined(weight_norm_input)  // layer_needs_dim<B but_input_has< A>
  auto y = rt::WeightNorm{rt::Linear<B, C>{}}(a);
#elif defined(quotient_remainder)  // size_must_be_a_multiple<Wide C>
  struct Half : rt::QuotientOf<Wide, C> {};
#elif defined(derived_without_size)  // dim_needs_a_size<Any>
  auto y = rt::make(rt::Linear<A, rt::SumOf<A, rt::Times<Any, 4>>>{}, rt::Seed{1});
#elif defined(derived_by_hand)  // rt::Times
  struct Twice : rt::Dim<2 * Any::extent> {};
#elif defined(fixed_element)  // model_has_a_fixed_element<Model>
  auto y = rt::to<double>(Model{});
#elif defined(stream_transposed)  // layer_cannot_stream< ConvTranspose1d<A
  rt::StreamBuffer state; auto y = rt::ConvTranspose1d<A, B>{}(a, rt::over<Time>, state);
#elif defined(flush_input)  // layer_needs_dim<B but_input_has< A>
  rt::StreamBuffer state; auto y = rt::flush(rt::Conv1d<B, C>{}, a, rt::over<Time>, state);
#elif defined(glu_size)  // sizes_differ<B dims<A
  auto y = rt::glu<A, B>(b);
#elif defined(attend_over_one_tag)  // layer_needs_dim<Time but_input_has< Keys
  auto y = rt::attend<A>(a, keys, keys, rt::over<Time>);
#elif defined(attend_without_over)  // layer_needs_over< Time
  auto y = rt::attend<A>(a, a, a, {.heads = 3});
#elif defined(attend_without_dim)  // op_needs_its_dim_named< A>
  auto y = rt::attend(a, a, a, rt::over<Time>);
#elif defined(attend_key_features)  // layer_needs_dim<A but_input_has< B>
  auto y = rt::attend<A>(a, b, b, rt::over<Time>);
#elif defined(attend_value_features)  // expected_dims< A> but_got< B>
  auto y = rt::attend<A>(a, a, b, rt::over<Time>);
#elif defined(attend_mask_dims)  // scores_have_no_dim<Words Keys>
  auto y = rt::attend<A>(a, keys, keys, rt::over<Time, Keys>, {}, Tensor<rt::Mask<float>, Batch, Words>{});
#elif defined(attend_cache_features)  // layer_needs_dim<B but_input_has< A>
  auto y = rt::attend<B>(a, rt::KeyValueCache<float>{}, rt::over<Time>);
#elif defined(attend_cache_without_over)  // layer_needs_over< Time
  auto y = rt::attend<A>(a, rt::KeyValueCache<float>{});
#elif defined(decoder_memory)  // layer_needs_dim<B but_input_has< A>
  auto y = rt::TransformerDecoderLayer<B, C, A>{}(b, keys, rt::over<Time, Keys>);
#elif defined(search_logits)  // expected_dims< B> but_got< A>
  auto y = rt::beam_search<Words>(start, 0, [](const auto&, int) { return Tensor<float, Batch, A>{}; }, {});
#elif defined(search_step_labels)  // step_cannot_take< Index<B>
  auto y = rt::greedy_search<Words>(start, 0, [](Tensor<rt::Index<A>, Batch>, int) { return Tensor<float, Batch, A>{}; }, {});
#elif defined(search_fixed_dim)  // dim_must_be_ragged<A>
  auto y = rt::beam_search<A>(start, 0, [](const auto&, int) { return Tensor<float, Batch, B>{}; }, {});
#elif defined(search_from_numbers)  // expected_labels< float>
  rt::Rng rng{rt::Seed{1}}; auto y = rt::sample<Words>(a, 0, [](const auto&, int) { return 0; }, rng, {});
#elif defined(ctc_search_without_blank)  // ctc_needs_a_blank< WithBlank<B>
  auto y = rt::ctc_greedy_search<Words>(b);
#elif defined(scan_step_input)  // step_cannot_take< A>
  auto y = rt::scan<Time>(a, 0, [](Tensor<float, Batch, B> x, int) { return x; });
#elif defined(scan_formula_operand)  // op_needs_dim<B but_input_has< A>
  auto y = rt::scan<Time>([](auto h, auto x, auto z) { return h + x * z; }, {}, a, b);
#elif defined(borrow_temporary)  // cannot_borrow_a_temporary< vector<
  auto y = rt::borrow<A>(std::vector<float>(3));
#elif defined(borrow_without_lengths)  // dim_needs_lengths<Time>
  const float values[3]{}; auto y = rt::borrow<Batch, Time, A>(values, rt::Size<Batch>{1});
#elif defined(sequences_of_other_dims)  // expected_dims< A> but_got< B>
  auto y = rt::from_sequences<float, Batch, Time, A>(std::vector<Tensor<float, Any, B>>{});
#elif defined(edit_temporary)  // deleted edit
  auto y = (a + 1).edit();
#elif defined(forgotten_member)  // name
  struct Forgetful { rt::Linear<A, B> first, second; RAGTAG_MODULE(first); };
#endif
}
// NOLINTEND
// clang-format on

}  // namespace
