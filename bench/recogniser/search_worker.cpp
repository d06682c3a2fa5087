// Our side of search.py and load.py. Both forms end with a line of seconds.
//
//   search_worker load LM
//   search_worker search LM FOLDER BEAM N_BEST WEIGHT BONUS PENALTY LABEL_MARGIN BEAM_MARGIN open|lexicon
//
// FOLDER has labels.txt (a label on each line, with "|" for the space), lengths.txt, and log_p.f32, whose frames have
// the blank last. A search prints a line for each hypothesis: its source, its score and its text.
#include <ragtag/ngram.hpp>
#include <ragtag/train.hpp>

namespace rt = ragtag;

namespace {

struct Time : rt::Ragged {};
struct Letters : rt::Ragged {};
struct Vocab : rt::Dim<> {};

void time_loading(const std::string& path) {
  const rt::Progress clock("", 0, "");
  const rt::NgramModel model(path);
  std::printf("%f\n", clock.seconds());
}

void time_search(const std::vector<std::string>& arguments) {
  const rt::NgramModel model(arguments.at(2));
  const std::filesystem::path folder = arguments.at(3);
  std::vector<std::string> labels = rt::read_lines(folder / "labels.txt");
  std::ranges::replace(labels, std::string("|"), std::string(" "));
  const rt::Vocabulary vocabulary(rt::Units::characters, labels);
  std::vector<std::int64_t> lengths;
  for (const std::string& line : rt::read_lines(folder / "lengths.txt")) lengths.push_back(std::stoll(line));
  std::vector<float> values(std::filesystem::file_size(folder / "log_p.f32") / sizeof(float));
  std::ifstream(folder / "log_p.f32", std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), std::ssize(std::as_bytes(std::span(values))));
  const rt::Tensor<float, rt::Batch, Time, rt::WithBlank<Vocab>> log_p{values, rt::Lengths<Time>{lengths},
                                                                       rt::Size<Vocab>{vocabulary.size()}};

  const auto number = [&](std::size_t i) { return std::stod(arguments.at(i)); };
  const rt::NgramScorer lm(model, vocabulary,
                           {.weight = number(6), .word_bonus = number(7), .unknown_penalty = number(8)});
  const rt::LexiconScorer lexicon(model.words(), vocabulary);
  const rt::ScorerSum knowledge(arguments.at(11) == "lexicon" ? std::vector<const rt::Scorer*>{&lexicon, &lm}
                                                              : std::vector<const rt::Scorer*>{&lm});
  const rt::CtcBeamOptions options{.beam = std::stoll(arguments.at(4)),
                                   .n_best = std::stoll(arguments.at(5)),
                                   .scorer = &knowledge,
                                   .label_margin = number(9),
                                   .beam_margin = number(10)};
  const rt::Progress clock("", 0, "");
  const auto found = rt::ctc_beam_search<Letters>(log_p, options);
  const double seconds = clock.seconds();
  for (std::size_t row = 0; row < found.sources.size(); ++row)
    std::printf("%d\t%.9f\t%s\n", static_cast<int>(found.sources[row]), found.scores.values()[row],
                vocabulary.decode(found.labels.values(row)).c_str());
  std::printf("%f\n", seconds);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  rt::set_threads(1);
  if (arguments.at(1) == "load") time_loading(arguments.at(2));
  else time_search(arguments);
}
