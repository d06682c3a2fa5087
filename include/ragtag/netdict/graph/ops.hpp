// The ops of a graph. Each is only its settings: the kernels are in ../run. Axes count as in the inputs' layouts.
#pragma once

#include "ragtag/layers/batch_norm.hpp"
#include "ragtag/layers/spec_augment.hpp"
#include "ragtag/losses/cross_entropy.hpp"
#include "ragtag/losses/ctc.hpp"
#include "ragtag/losses/expected_loss.hpp"
#include "ragtag/losses/external.hpp"
#include "ragtag/losses/forward_backward.hpp"
#include "ragtag/losses/sampled_softmax.hpp"
#include "ragtag/losses/unsupervised.hpp"
#include "ragtag/netdict/graph/host.hpp"
#include "ragtag/ops/attention/attend.hpp"
#include "ragtag/ops/convolution/convolution.hpp"
#include "ragtag/ops/convolution/pool.hpp"
#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/ops/indexing/upsample.hpp"
#include "ragtag/ops/reductions/cumsum.hpp"
#include "ragtag/search/beam.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

enum class Function : std::uint8_t {
  identity,
  abs,
  ceil,
  cos,
  elu,
  exp,
  floor,
  gelu,
  gelu_tanh,
  leaky_relu,
  log,
  log1p,
  log_sigmoid,
  relu,
  selu,
  sigmoid,
  silu,
  sin,
  softplus,
  softsign,
  sqrt,
  square,
  stop_gradient,
  tanh
};

enum class Operator : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  maximum,
  minimum,
  logical_and,
  logical_or,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal
};

enum class Reduction : std::uint8_t { sum, mean, max, min };

namespace op {

// Where values come from.

/// Missing if the input lacks the key. Only what reads it fails.
struct ReadData {
  std::string key;
};
/// A zero for each sequence of the input.
struct ReadBatch {};
struct ReadParameter {
  std::string path;
};
/// In an unrolled network: a layer's output in the step before, and at first the input.
struct ReadEarlier {
  std::string layer;
};
/// Has no gradient.
struct OnHost {
  std::function<HostArray(const HostCall&)> compute;
};

// Moving values. Inputs after the first give only lengths or positions.

struct Reshape {
  std::function<Shape(const HostCall&)> shape{};  // by default `output_shape()`
};
struct Permute {
  Axes order;
};
/// RETURNN's weights are [in, out], and the kernels' [out, in]. Row `i` is the column `picks[i]`, or zeros for -1.
/// No column is picked twice.
struct ColumnsAsRows {
  List<Int> picks;
  Int first_input;  // of those that are wanted, in a matrix that holds a cell's weights for its input and its state
  Int inputs;
};
struct Broadcast {
  Axes places;
};
struct Join {
  int axis;
};
struct Cut {
  int axis;
  Slice slice;
};
struct MapRows {
  std::function<RowMap(const HostCall&)> plan;
};
struct MapAlong {
  int axis;
  std::function<AxisMap(const HostCall&)> plan;
  double fill = 0;
};
struct Upsample {
  int axis;
  UpsampleOptions options;
};
struct Windows {
  int axis;
  SlidingWindow window;
};
/// Whichever of its inputs is there, as after guards.
struct Either {};

// Arithmetic. `places` say where each input's axes are in the result.

struct Apply {
  Function function;
};
struct Combine {
  Operator kind;
  Axes places[2];
};
/// Input 0 where input 2 is true, and else input 1.
struct Select {
  Axes places[3];
};
/// Passes values on. Their gradient is multiplied by `scale`, unless it is clipped.
struct ChangeGradient {
  double scale = 1;
  std::optional<std::pair<double, double>> range{};
};
struct FilterGradient {
  double threshold;
};
struct SyntheticGradient {
  double loss_scale;
};
/// In training, or `always`. One mask serves the axes that are not `varying`.
struct Drop {
  double rate;
  Axes varying;
  bool always = false;
};
struct Augment {
  SpecAugmentOptions options;
};
struct Reduce {
  Reduction mode;
  Axes axes;
};
/// This and the next two run along the last axis.
struct ArgExtreme {
  bool largest;
};
struct Softmax {
  bool log;
};
struct Normalize {
  double epsilon;
};
struct RunningSum {
  int axis;
  CumsumOptions options;
};
/// As in einsum. The first input's labels are the numbers of its axes.
struct Contract {
  Axes second;
  Axes result;
};

// Layers. Their weights are inputs, in the layouts of the typed layers.

struct Project {
  Function activation = Function::identity;
};
struct Embed {};
struct Convolve {
  Convolution convolution;
};
struct Pool {
  bool is_max;
  int dims;
  PoolOptions options;
};
struct NormalizeBatch {
  BatchNormOptions options;
  bool moves_in_evaluation = true;
  bool uses_moved = true;  // or else the running statistics from before this batch
  std::string mean{};      // the buffers' paths
  std::string variance{};
};
/// The buffer. In training it is moved towards input 0, unless input 1 is empty.
struct MovingMean {
  std::string path;
  double rate;
};
struct ResidualNet {
  std::string path;
};
/// The sum of the squares of a `ResidualNet`'s parameters.
struct ResidualNetPenalty {
  std::string path;
};
/// Inputs: the frames, the first state or none, and four weights for each direction. Results: the frames, and the last
/// state. A state is the hidden state, then the cell.
struct Recur {
  bool is_lstm = true;
  bool reverse = false;
};
/// Inputs: queries, keys and values side by side; scores for each distance or none; and a mask or none. If `steps`, it
/// is one step of a loop, and attends to the steps so far in which the mask was true.
struct AttendToSelf {
  AttendOptions options;
  bool steps;
};
/// Inputs: queries, and keys and values side by side.
struct AttendToMemory {
  AttendOptions options;
};
struct Print {};
struct Picture {
  Int most;
};
/// A layer class of the program's. `requests` name its inputs.
struct OwnClass {
  std::string kind;
  Json options;
  std::vector<std::string> requests;
  Int n_out = 0;
};

// Losses. Inputs are the scores, with their classes last, and then the target.

struct CrossEntropy {
  CrossEntropyOptions options;
};
struct Ctc {
  CtcOptions options;
  double focal = 0;
};
/// Training decodes greedily, since a beam would take longer than the step.
struct DecodeCtc {
  Int beam;
};
struct Transducer {};
struct DeepClustering {};
struct Unsupervised {
  UnsupervisedLossOptions options;
};
struct External {
  ExternalLossOptions options;
};
/// Inputs: the loss's value, what its gradient goes to, and that gradient.
struct Surrogate {};
/// Inputs: a linear layer's input, the labels, its weights and its bias.
struct SampledSoftmax {
  SampledSoftmaxOptions options;
  std::string counts{};  // the path of a buffer, if the sampler learns
};
/// Inputs: the hypotheses' scores, their losses and their sources.
struct Risk {
  ExpectedLossOptions options;
};
/// Results: the alignment and the loss. Without `automata`, the program's callback gives them.
struct Align {
  std::function<std::vector<Automaton>(const HostCall&)> automata;
  AutomatonOptions options;
  bool viterbi = false;
};
struct Penalty {
  bool is_darc1;  // or else spatial smoothing
};
/// Gives the errors, the cross entropy and the frames; of all frames, of silence and of speech.
struct CountFrames {
  Int silence;
};

// Loops. The nodes of a body come before their `RunLoop`, and those that read its results after it.

/// The input's frame at this step.
struct AtStep {};
/// Input 1 from the step before, and at first input 0.
struct Previous {};
/// Its input, as a value of each step.
struct InStep {};
/// Counts from 0.
struct StepNumber {};
/// One choice of a search, from log probabilities. With input 1, the last hypothesis must take that label. Results: the
/// label, and its log probability.
struct Choose {
  Int beam;
  double length_exponent = 0;
  bool excludes_gold = false;  // from the other hypotheses
  bool keeps_beams = false;    // each hypothesis gets an equal share of the beam
};
/// Inputs: the batch; a value whose axis 1 is the time, or none; the most steps, or none; the truth that ends a
/// sequence, or none; and the labels of the choices. Results, for each of its rows: their source, and their ranking.
struct RunLoop {
  enum Input : std::uint8_t { rows, timed, limit, end, first_choice };

  int loop;
};
/// Input 0 at all steps of the loop that input 1 is a result of. The step that ends a sequence may be left out.
struct OverSteps {
  bool with_end;
};

}  // namespace op
}  // namespace RAGTAG_NAMESPACE::detail::net
