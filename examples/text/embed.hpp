// `embed`: a line of numbers for each line of text.
#pragma once

#include <ragtag/models/sentence_embedder.hpp>
#include <ragtag/text.hpp>

#include "arguments.hpp"

namespace text {

template <class E>
void run(const EmbedArguments& arguments) {
  const std::vector<std::string> lines = rt::read_lines(arguments.file);
  rt::models::SentenceEmbedder<E> embedder(arguments.model.folder, arguments.model.options);
  embedder.prompt = arguments.prompt.value_or(embedder.prompt);
  const auto vectors = embedder.embed(lines);
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const char* separator = "";
    for (const float value : vectors.values(line)) std::printf("%s%.7g", std::exchange(separator, " "), double{value});
    std::putchar('\n');
  }
}

}  // namespace text
