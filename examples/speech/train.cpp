// speech train
#include <zlib.h>

#include <ragtag/subwords.hpp>

#include "choices.hpp"
#include "corpus.hpp"
#include "memory.hpp"
#include "published.hpp"
#include "trained.hpp"

namespace speech {
namespace {

/// An option that cannot act is refused.
void check_options(const TrainArguments& a, const Choices& choices) {
  const auto refuse_if = [](bool is_wrong, const std::string& message) {
    if (is_wrong) throw std::runtime_error(message);
  };
  const Settings& settings = a.settings;
  const bool is_conformer = settings.model == "conformer";
  refuse_if(settings.chunk > 0 && !is_conformer, "--chunk is only for --model conformer");
  refuse_if(settings.chunk % conformer_step != 0,
            "--chunk must be a multiple of 40, the Conformer's step in milliseconds");
  refuse_if(settings.decoder_layers > 0 && !is_conformer, "--decoder-layers is only for --model conformer");
  refuse_if(settings.prune > 0 && settings.model != "transducer", "--prune is only for --model transducer");
  refuse_if(settings.prune == 1, "--prune must be at least 2, or 0 for the whole lattice");
  refuse_if(settings.regularization.intermediate_ctc > 0 && (settings.model == "transducer" || settings.layers < 2),
            "--intermediate-ctc needs --model blstm or conformer, with at least two layers");
  refuse_if(choices.is_given("--subwords") && a.units != "subwords", "--subwords is only for --units subwords");
  refuse_if(choices.is_given("--alphabet") && settings.model != "wav2vec2",
            "--alphabet is only for --from with a wav2vec2");
  refuse_if(!a.language.empty() && !settings.is_whisper(), "--language is only for --from with a Whisper");
  refuse_if(a.min_snr > a.max_snr, "--min-snr is above --max-snr");
}

/// Of rank 0's checkpoint, if this run resumes one; else an empty string.
std::string resumed_entry(const TrainArguments& a, const std::string& key, rt::Ranks& ranks) {
  std::string value = a.resume && ranks.rank() == 0 ? checkpoint_metadata(a.folder)[key] : "";
  ranks.broadcast(value);
  return value;
}

/// The settings, with a vocabulary from the checkpoint in place of theirs.
Settings with_resumed(const Settings& settings, const std::map<std::string, std::string>& entries,
                      const std::string& file) {
  rt::Metadata metadata = settings.to_metadata();
  metadata.erase("speech.classes");
  for (const auto& [key, value] : entries) metadata[key] = value;
  Settings resumed = Settings::from_metadata(metadata, file);
  resumed.regularization = settings.regularization;
  resumed.pretraining = settings.pretraining;
  return resumed;
}

/// A resumed run keeps its subwords, since another version of SentencePiece might learn others.
void learn_units(TrainArguments& a, const std::vector<std::string>& transcripts, rt::Ranks& ranks) {
  Settings& settings = a.settings;
  if (a.units != "subwords") {
    settings.vocabulary = rt::Vocabulary::from_transcripts(units_named(a.units), transcripts);
  } else if (const std::string kept = resumed_entry(a, "speech.subwords", ranks); !kept.empty()) {
    const std::string entries = resumed_entry(a, "speech.vocabulary", ranks);
    settings =
        with_resumed(settings, {{"speech.units", a.units}, {"speech.subwords", kept}, {"speech.vocabulary", entries}},
                     checkpoint_in(a.folder));
  } else {
    const rt::Subwords subwords = rt::Subwords::train(transcripts, {.size = a.subwords});
    settings.vocabulary = subwords.vocabulary();
    settings.subword_model = subwords.bytes();
  }
}

/// A fine-tuning that the first release began goes on with the vocabulary and the classes that it chose.
void keep_first_vocabulary(TrainArguments& a, rt::Ranks& ranks) {
  const std::string entries = resumed_entry(a, "speech.vocabulary", ranks);
  if (resumed_entry(a, "speech.classes", ranks).empty() && !entries.empty())
    a.settings = with_resumed(a.settings, {{"speech.vocabulary", entries}}, checkpoint_in(a.folder));
}

void choose_normalization(TrainArguments& a, std::vector<rt::Utterance>& utterances, const std::string& normalize,
                          Choices& choices, bool verbose) {
  const bool is_given = choices.is_given("--normalize");
  choices.choose("--normalize", a.normalize, normalize);
  normalize_transcripts(utterances, a.normalize);
  const std::string hint = is_given || !verbose ? "" : normalization_hint(utterances);
  if (!hint.empty()) std::fprintf(stderr, "note: %s\n", hint.c_str());
}

/// Transcripts are put in one case, unless they have both and so has the model. It gets a new alphabet if it lacks one
/// of their characters.
Settings adapt_wav2vec2(TrainArguments& a, std::vector<rt::Utterance>& utterances, Choices& choices, bool verbose) {
  const auto characters = [&] {
    return rt::Vocabulary::from_transcripts(rt::Units::characters, transcripts_of(utterances));
  };
  const rt::Vocabulary as_written = characters();
  const auto changes = [&](rt::LetterCase letters) {
    return std::ranges::any_of(as_written.entries(), [&](const std::string& one) {
      return rt::normalize_text(one, {.letters = letters}) != rt::normalize_text(one);
    });
  };
  const bool has_lower = changes(rt::LetterCase::upper);
  const bool has_upper = changes(rt::LetterCase::lower);
  const bool keeps_case = has_lower == has_upper && (!has_lower || can_spell(a.from, as_written));
  choose_normalization(a, utterances, keeps_case ? "none" : has_lower ? "lower" : "upper", choices, verbose);
  choices.choose("--alphabet", a.alphabet, can_spell(a.from, characters()) ? "keep" : "new");
  return wav2vec2_to_tune(a.from, characters(), a.alphabet == "new");
}

void adapt_pretrained(TrainArguments& a, std::vector<rt::Utterance>& utterances, Choices& choices, rt::Ranks& ranks) {
  const int given_layers = a.settings.layers;
  if (holds_whisper(a.from)) {
    choose_normalization(a, utterances, "none", choices, /*verbose=*/false);
    a.settings = whisper_to_tune(a.from, a.language);
  } else {
    a.settings = adapt_wav2vec2(a, utterances, choices, ranks.rank() == 0);
    keep_first_vocabulary(a, ranks);
  }
  a.settings.layers = given_layers;
  choices.choose("--layers", a.settings.layers, a.alphabet == "new" ? 6 : 2);
}

void check_spelling(const Recordings& recordings, const rt::Vocabulary& vocabulary) {
  for (const rt::Utterance& utterance : recordings.utterances) {
    const std::string unknown = vocabulary.unknown_in(utterance.transcript);
    if (!unknown.empty())
      throw std::runtime_error(
          utterance.origin + "'" + unknown +
          "' is not in the vocabulary; --alphabet new would add it, or --normalize may take it out");
  }
}

/// Reads the corpus, and fills in all options that were not given.
Recordings read_and_choose(TrainArguments& a, Machine& machine, rt::Ranks& ranks) {
  Choices choices(a.notes);
  std::vector<rt::Utterance> utterances = rt::read_utterances(a.corpus);
  if (a.from.empty()) choose_normalization(a, utterances, "none", choices, ranks.rank() == 0);
  else adapt_pretrained(a, utterances, choices, ranks);
  a.settings.normalize = a.normalize;
  choose_reading(a, utterances, choices);
  Recordings recordings = scan_recordings(std::move(utterances), a.settings.sample_rate, a.scan == "sample");
  if (a.from.empty()) choose_model(a, recordings, choices);
  std::string memory = std::to_string(default_memory_megabytes());
  ranks.broadcast(memory);
  choices.choose("--memory", machine.memory_megabytes, std::stoll(memory));
  choose_training(a, recordings, machine, choices);
  check_options(a, choices);
  if (ranks.rank() == 0 && !choices.flags().empty()) std::fprintf(stderr, "chosen:%s\n", choices.flags().c_str());

  if (a.from.empty()) learn_units(a, transcripts_of(recordings.utterances), ranks);
  if (a.alphabet == "keep") check_spelling(recordings, a.settings.vocabulary);
  return recordings;
}

/// Stands for a corpus whose audio has not all been read. The trainer compares the lengths itself.
std::string identity_of(const Recordings& recordings) {
  uLong sum = 0;
  for (const rt::Utterance& utterance : recordings.utterances) {
    const std::string entry = utterance.name + "\t" + utterance.transcript + "\n";
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(entry.data()), entry.size());
  }
  return std::to_string(sum);
}

Surroundings surroundings_for(const TrainArguments& a) {
  Surroundings surroundings{.share = a.augment_share, .min_snr = a.min_snr, .max_snr = a.max_snr};
  if (!a.reverb.empty()) surroundings.impulse_responses.emplace(a.reverb, a.settings.sample_rate);
  if (!a.noise.empty()) surroundings.noises.emplace(a.noise, a.settings.sample_rate);
  return surroundings;
}

/// A validation set may have words that the training set lacks, and those have no loss.
std::optional<Data> validation_for(const TrainArguments& a, const Machine& machine, bool verbose) {
  if (a.validation.empty()) return {};
  auto usable = within_vocabulary(read_held_out(a.validation, a.normalize), a.settings, verbose);
  Data data = make_data(scan_recordings(std::move(usable), a.settings.sample_rate, /*estimate=*/false), a.settings,
                        {.memory_megabytes = machine.memory_megabytes, .verbose = verbose});
  if (data.size() == 0) throw std::runtime_error(a.validation + " has no recording to validate on");
  return data;
}

void print_epoch(rt::EpochReport report) {
  report.training.resize(1);
  report.validation.resize(std::min(report.validation.size(), std::size_t{1}));
  rt::print_epoch(report);
}

}  // namespace

bool train_command(TrainArguments a, Machine machine, rt::Ranks& ranks) {
  const bool leads = ranks.rank() == 0;
  check_device(machine);
  if (std::error_code ignored; std::filesystem::equivalent(a.from, a.folder, ignored))
    throw std::runtime_error("--out must be another folder than --from");
  Recordings recordings = read_and_choose(a, machine, ranks);
  const Settings& settings = a.settings;
  rt::TrainOptions options{.epochs = a.epochs,
                           .batch = {.sequences = a.batch, .frames = a.batch_frames},
                           .seed = rt::Seed{a.seed},
                           .accumulate = a.accumulate,
                           .clip_norm = 1,
                           .mixed_precision = machine.bf16,
                           .patience = a.patience,
                           .average = a.average,
                           .folder = a.folder,
                           .resume = a.resume,
                           .checkpoint_seconds = a.checkpoint_seconds,
                           .metadata = settings.to_metadata(),
                           .notes = a.notes,
                           .data_identity = recordings.is_estimate ? identity_of(recordings) : "",
                           .model_files = settings.pretraining.files,
                           .ranks = &ranks,
                           .on_epoch = print_epoch};

  const Data data = make_data(std::move(recordings), settings,
                              {.memory_megabytes = machine.memory_megabytes,
                               .cache_megabytes = a.cache_megabytes,
                               .surroundings = surroundings_for(a),
                               .verbose = leads});
  if (data.size() == 0 || settings.label_count() == 0)
    throw std::runtime_error(a.corpus + " has no recording with a transcript to learn from");
  const std::optional<Data> validation = validation_for(a, machine, leads);
  const auto recognizer = recognizer_for(settings, rt::Seed{a.seed}, machine);
  if (settings.pretrained()) recognizer->check_weights(settings.pretraining.weights);
  const bool ended =
      recognizer->train(perturbed(data, settings), validation, a.updates, options) != rt::TrainEnd::interrupted;
  if (leads)
    std::fprintf(stderr,
                 ended ? "saved %s/model.safetensors\n" : "saved %s/checkpoint.safetensors; go on with --resume\n",
                 a.folder.c_str());
  return ended;
}

}  // namespace speech
