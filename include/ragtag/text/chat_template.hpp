// `rt::ChatTemplate`: a conversation as the prompt that an instruction-tuned model was trained on.
#pragma once

#include "ragtag/text/jinja/render.hpp"
#include "ragtag/text/tokenizer/special_token.hpp"
#include "ragtag/text/tokenizer/tokenizer.hpp"

namespace RAGTAG_NAMESPACE {

/// One turn of a conversation.
struct ChatMessage {
  std::string role;     ///< such as "system", "user" or "assistant"
  std::string content;  ///< its text
};

/// Options of `rt::ChatTemplate`'s `render` and `encode`.
struct ChatOptions {
  bool add_generation_prompt = true;  ///< ends with the start of the assistant's turn; turn it off for training
  bool parse_special = false;         ///< lets text in a message, such as "<|im_end|>", become that special token
};

/// A model's chat template. It has the part of Jinja that templates need for conversations without tools, and refuses
/// the rest by name.
class ChatTemplate {
 public:
  /// From a folder's chat_template.jinja, or else its tokenizer_config.json.
  explicit ChatTemplate(const ModelFolder& folder) {
    const bool has_own_file = folder.has("chat_template.jinja");
    const ModelConfig config = folder.optional_config("tokenizer_config.json");
    const std::string source = has_own_file ? folder.text("chat_template.jinja") : source_in(config);
    origin_ = folder.file(has_own_file ? "chat_template.jinja" : "tokenizer_config.json").string();
    try {
      if (source.size() > 1U << 20U) detail::fail("it is longer than 1 MiB");
      detail::tokenizer::check_utf8("reading it", source);
      root_ = detail::jinja::Parser::parse(source.starts_with("\xEF\xBB\xBF") ? source.substr(3) : source);
    } catch (const Error& error) {
      detail::fail<FileError>(origin_, " has a chat template that cannot be read: ", error.what());
    }
    for (const char* key : {"bos_token", "eos_token", "pad_token", "unk_token", "cls_token", "sep_token"}) {
      if (const auto token = detail::tokenizer::special_token(folder, key)) variables_[key] = *token;
    }
    variables_["tools"] = variables_["documents"] = nullptr;
  }

  /// The prompt as text.
  std::string render(const std::vector<ChatMessage>& messages, const ChatOptions& options = {}) const {
    return render_with(messages, options, nullptr);
  }

  /// The prompt's ids. The template's own special tokens become such, and text in the messages does not.
  std::vector<int> encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                          const ChatOptions& options = {}) const {
    if (options.parse_special)
      return tokenizer.encode(render(messages, options), {.add_special = false, .parse_special = true});
    return tokenizer.encoder_->encode_guarded(render_with(messages, options, tokenizer.encoder_.get()));
  }

 private:
  /// A model with several templates lists them by name.
  static std::string source_in(const ModelConfig& config) {
    if (!config.has("chat_template")) config.reject("has no 'chat_template', and there is no chat_template.jinja");
    if (!config.json()["chat_template"].is_array()) return config.get<std::string>("chat_template");
    for (const ModelConfig& named : config.sections("chat_template")) {
      if (named.get<std::string>("name") == "default") return named.get<std::string>("template");
    }
    config.reject("has no chat template that is called 'default'");
  }

  std::string render_with(const std::vector<ChatMessage>& messages, const ChatOptions& options,
                          const detail::tokenizer::Encoder* guarding) const {
    const auto passed = [&](const std::string& text) {
      detail::tokenizer::check_utf8("chat", text);
      return guarding != nullptr ? guarding->guarded(text) : text;
    };
    nlohmann::json variables = variables_;
    variables["add_generation_prompt"] = options.add_generation_prompt;
    variables["messages"] = nlohmann::json::array();
    for (const ChatMessage& message : messages) {
      nlohmann::json& entry = variables["messages"].emplace_back();
      entry["role"] = passed(message.role);
      entry["content"] = passed(message.content);
    }
    try {
      return detail::jinja::Renderer::render(root_, variables);
    } catch (const Error& error) {
      detail::fail("the chat template in ", origin_, " failed: ", error.what());
    }
  }

  std::string origin_;
  detail::jinja::Node root_;
  nlohmann::json variables_ = nlohmann::json::object();
};

}  // namespace RAGTAG_NAMESPACE
