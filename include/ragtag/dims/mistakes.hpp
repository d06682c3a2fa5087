// The compile errors. Each is a template that is never defined, so that using it prints its name and dims.
#pragma once

// They stand outside the release's namespace, which would only lengthen the messages.
namespace ragtag {

template <class...> struct but_input_has;
template <class...> struct but_got;
template <class...> struct dims;
struct one_more_dim;

template <class...> struct not_a_dim;
template <class...> struct dim_occurs_twice;
template <class...> struct ragged_dim_needs_batch_first;
template <class...> struct dim_must_not_be_ragged;
template <class...> struct dim_must_be_ragged;
template <class...> struct dim_needs_a_size;
template <class...> struct dim_needs_lengths;
template <class...> struct size_fits_no_dim;
template <class...> struct sizes_differ;
template <class...> struct op_needs_dim;
template <class...> struct layer_needs_dim;
template <class...> struct layer_needs_over;
template <class...> struct layer_cannot_stream;
template <class...> struct member_hides_layers;
template <class...> struct state_hides_tensors;
template <class...> struct frame_needs_a_fixed_size;
template <class...> struct cannot_run_over;
template <class...> struct expected_dims;
template <class...> struct expected_element;
template <class...> struct expected_numbers;
template <class...> struct expected_labels;
template <class...> struct no_operand_has_every_dim;
template <class...> struct ctc_needs_a_blank;
template <class...> struct concat_needs_a_dim_for_each_operand;
template <class...> struct size_must_be_even;
template <class...> struct size_must_be_a_multiple;
template <class...> struct expected_mask;
template <class...> struct stage_gives_dim;
template <class...> struct but_next_stage_needs;
template <class...> struct stage_cannot_take;
template <class...> struct stage_must_be_moved_or_cloned;
template <class...> struct model_has_a_fixed_element;
template <class...> struct scores_have_no_dim;
template <class...> struct attend_takes_one_mask_and_one_bias;
template <class...> struct op_needs_its_dim_named;
template <class...> struct step_cannot_take;

}  // namespace ragtag
