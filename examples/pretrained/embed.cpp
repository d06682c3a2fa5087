// embed MODEL_DIR SENTENCE
#include <iostream>
#include <ragtag/models/sentence_embedder.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const ragtag::models::SentenceEmbedder embedder(argv[1]);
  for (const float value : embedder.embed({argv[2]}).values()) std::cout << value << '\n';
}
