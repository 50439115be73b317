// Splicing must neither rename a struct type nor double a compile unit or subprogram.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

struct Node {
  std::string name;
  std::vector<Node> children;

  int depth() const {
    int deepest = 0;
    for (const Node &child : children)
      deepest = std::max(deepest, child.depth());
    return deepest + 1;
  }
};

[[gnu::noinline]] static Node grow(int levels) {
  Node node{"n" + std::to_string(levels), {}};
  for (int i = 0; i < levels; ++i)
    node.children.push_back(grow(i));
  return node;
}

[[gnu::noinline]] static void count(Node node, std::map<std::string, int> &seen) {
  ++seen[node.name];
  for (Node &child : node.children)
    count(child, seen);
}

int main(int argc, char **) {
  std::map<std::string, int> seen;
  Node root = grow(argc + 4);
  count(root, seen);
  for (auto &[name, times] : seen)
    std::printf("%s %d %d\n", name.c_str(), times, root.depth());
}
