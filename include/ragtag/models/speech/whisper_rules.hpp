// How a Whisper model is to be prompted and searched, by its generation_config.json.
#pragma once

#include <algorithm>
#include <cctype>
#include <map>
#include <span>

#include "ragtag/models/parts/generation_config.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The token of a language that is given as "de", "German" or "<|de|>".
inline std::string language_token(std::string language) {
  constexpr std::string_view names =
      ",afrikaans=af,albanian=sq,amharic=am,arabic=ar,armenian=hy,assamese=as,azerbaijani=az,bashkir=ba,basque=eu"
      ",belarusian=be,bengali=bn,bosnian=bs,breton=br,bulgarian=bg,burmese=my,cantonese=yue,castilian=es,catalan=ca"
      ",chinese=zh,croatian=hr,czech=cs,danish=da,dutch=nl,english=en,estonian=et,faroese=fo,finnish=fi,flemish=nl"
      ",french=fr,galician=gl,georgian=ka,german=de,greek=el,gujarati=gu,haitian=ht,haitian creole=ht,hausa=ha"
      ",hawaiian=haw,hebrew=he,hindi=hi,hungarian=hu,icelandic=is,indonesian=id,italian=it,japanese=ja,javanese=jw"
      ",kannada=kn,kazakh=kk,khmer=km,korean=ko,lao=lo,latin=la,latvian=lv,letzeburgesch=lb,lingala=ln,lithuanian=lt"
      ",luxembourgish=lb,macedonian=mk,malagasy=mg,malay=ms,malayalam=ml,maltese=mt,mandarin=zh,maori=mi,marathi=mr"
      ",moldavian=ro,moldovan=ro,mongolian=mn,myanmar=my,nepali=ne,norwegian=no,nynorsk=nn,occitan=oc,panjabi=pa"
      ",pashto=ps,persian=fa,polish=pl,portuguese=pt,punjabi=pa,pushto=ps,romanian=ro,russian=ru,sanskrit=sa"
      ",serbian=sr,shona=sn,sindhi=sd,sinhala=si,sinhalese=si,slovak=sk,slovenian=sl,somali=so,spanish=es"
      ",sundanese=su,swahili=sw,swedish=sv,tagalog=tl,tajik=tg,tamil=ta,tatar=tt,telugu=te,thai=th,tibetan=bo"
      ",turkish=tr,turkmen=tk,ukrainian=uk,urdu=ur,uzbek=uz,valencian=ca,vietnamese=vi,welsh=cy,yiddish=yi,yoruba=yo,";
  for (char& letter : language) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (const std::size_t entry = names.find("," + language + "="); entry != std::string_view::npos) {
    const std::string_view rest = names.substr(entry + language.size() + 2);
    language = rest.substr(0, rest.find(','));
  }
  return language.starts_with("<|") ? language : "<|" + language + "|>";
}

struct WhisperRules {
  GenerateOptions search;
  int start, end, no_timestamps, no_speech;
  std::vector<int> languages{};  // to choose from; a model for English alone takes no language and no task
  int task = 0;
  double no_speech_threshold, log_probability_threshold, compression_threshold;
  std::map<int, std::string> codes{};  // of the languages' tokens
  std::vector<int> earlier_text{};     // with the token that marks it

  /// A `language` that is not empty wins over the file's, and so does `translate`.
  WhisperRules(const ModelConfig& config, std::int64_t vocabulary, const std::string& language, bool translate)
      : search(models::generate_options(
            config, {"language", "task", "forced_decoder_ids", "is_multilingual", "lang_to_id", "task_to_id",
                     "no_timestamps_token_id", "no_speech_threshold", "logprob_threshold",
                     "compression_ratio_threshold", "alignment_heads", "prev_sot_token_id",
                     "max_initial_timestamp_index"})),  // which matters only with timestamp tokens
        start(config.get<int>("decoder_start_token_id")),
        end(search.stop.empty() ? config.get<int>("eos_token_id") : search.stop[0]),
        no_timestamps(config.get<int>("no_timestamps_token_id")),
        no_speech(std::max(no_timestamps, 0) - 1),
        no_speech_threshold(config.get("no_speech_threshold", 0.6)),
        log_probability_threshold(config.get("logprob_threshold", -1.0)),
        compression_threshold(config.get("compression_ratio_threshold", 2.4)) {
    config.expect("num_return_sequences", 1);
    const std::string wanted = language.empty() ? config.get<std::string>("language", "") : language;
    if (config.get("is_multilingual", config.has("lang_to_id"))) take_prompt(config, wanted);
    else if (!wanted.empty() && language_token(wanted) != "<|en|>") reject_language(config, wanted);
    if (translate) {
      const auto tasks = config.get<Numbers>("task_to_id", {});
      if (languages.empty() || !tasks.contains("translate")) config.reject("has no task 'translate'");
      task = tasks.at("translate");
    }

    const auto is_unknown = [&](int token) { return token < 0 || token >= vocabulary; };
    for (const auto& tokens :
         {{start, end, no_timestamps, no_speech, task}, languages, search.suppress, search.suppress_first}) {
      if (std::ranges::any_of(tokens, is_unknown)) config.reject("names a token that the model lacks");
    }
    std::erase_if(codes, [&](const auto& entry) { return is_unknown(entry.first); });
  }

  /// The code of the language that is likeliest after the start token, unless one is `known`.
  std::string language_of(std::span<const float> after_start, const std::string& known) const {
    if (languages.empty()) return "en";
    if (!known.empty()) return known;
    const int token = std::ranges::max(languages, {}, [&](int each) { return after_start.data()[each]; });
    return codes.contains(token) ? codes.at(token) : "";
  }

  /// None has half of the probability after the start token. A model for English alone does not tell, and nor does one
  /// that hardly expects a language there, as after fine-tuning without them.
  bool hears_no_language(std::span<const float> after_start) const {
    float best = 0;
    float total = after_start.data()[no_speech];
    for (const auto& [token, code] : codes) {
      best = std::max(best, after_start.data()[token]);
      total += after_start.data()[token];
    }
    return !codes.empty() && best < 0.5F && total > 0.5F;
  }

  /// What comes before a text.
  std::vector<int> prompt(const std::string& language) const {
    std::vector<int> tokens = earlier_text;
    tokens.push_back(start);
    if (!languages.empty()) {
      const auto own = std::ranges::find_if(
          languages, [&](int token) { return codes.contains(token) && codes.at(token) == language; });
      tokens.insert(tokens.end(), {own != languages.end() ? *own : languages[0], task});
    }
    tokens.push_back(no_timestamps);
    return tokens;
  }

 private:
  using Numbers = std::map<std::string, int>;

  [[noreturn]] static void reject_language(const ModelConfig& config, const std::string& language) {
    config.reject("has no language '" + language + "'; give a code such as en");
  }

  void take_prompt(const ModelConfig& config, const std::string& language) {
    const auto all_languages = config.get<Numbers>("lang_to_id");
    const auto tasks = config.get<Numbers>("task_to_id");
    const auto task_name = config.get<std::string>("task", "transcribe");
    if (!tasks.contains(task_name)) config.reject("has no task '" + task_name + "'");
    task = tasks.at(task_name);
    for (const auto& [name, token] : all_languages) {
      languages.push_back(token);
      codes[token] = name.starts_with("<|") && name.size() > 4 ? name.substr(2, name.size() - 4) : name;
    }
    if (languages.empty()) config.reject("lacks a usable 'lang_to_id'");

    // Older files give the prompt's tokens by their positions. A `language` or a `task` there replaces them all.
    if (!config.has("language") && !config.has("task")) {
      using Forced = std::vector<std::pair<std::int64_t, nlohmann::json>>;
      for (const auto& [position, token] : config.get<Forced>("forced_decoder_ids", {})) {
        if (position == 1 && token.is_number_integer()) languages = {token.get<int>()};
        if (position == 2 && token.is_number_integer()) task = token.get<int>();
      }
    }
    if (language.empty()) return;
    if (!all_languages.contains(language_token(language))) reject_language(config, language);
    languages = {all_languages.at(language_token(language))};
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
