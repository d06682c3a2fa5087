#include "embed.hpp"
#include "generate.hpp"

void text::run_on_cpu(const EmbedArguments& arguments) { run<float>(arguments); }
void text::run_on_cpu(const GenerateArguments& arguments) { run<float>(arguments); }
