// For train.py: templates, containers and exceptions.
#include <nlohmann/json.hpp>

std::string patched(const std::string &text, const std::string &patch) {
  auto document = nlohmann::json::parse(text);
  document.merge_patch(nlohmann::json::parse(patch));
  return document.flatten().dump(2);
}
