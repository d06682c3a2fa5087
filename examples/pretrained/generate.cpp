// generate MODEL_DIR QUESTION
#include <iostream>
#include <ragtag/models/text_generator.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const ragtag::models::TextGenerator generator(argv[1]);
  generator.chat({{"user", argv[2]}}, [](std::string_view piece) { std::cout << piece << std::flush; });
}
