// lld's end of the conversation with graphpm's engine. graphpm/lto/lld.py describes the messages.
//
// Either may start the other. Under a build, lld comes first, and starts the engine only if it
// meets bitcode. Under `graphpm link`, the engine comes first.
#pragma once

#include "llvm/BinaryFormat/MsgPackDocument.h"

#include <memory>
#include <string>

namespace graphpm {

/// A msgpack map. One that is to be sent only borrows its strings, unless they are `copied`.
struct Message {
  explicit Message(llvm::StringRef Kind = "");
  llvm::msgpack::DocNode &operator[](llvm::StringRef Key) { return Fields.getRoot().getMap()[Key]; }
  llvm::msgpack::DocNode copied(llvm::StringRef Text) { return Fields.getNode(Text, true); }
  llvm::msgpack::ArrayDocNode list(llvm::ArrayRef<std::string> Texts);

  std::string Packed;
  llvm::msgpack::Document Fields;
};

namespace engine {

/// If the engine has started this process: the message that says what to link.
Message *request();

/// Starts the engine, unless it is running. It takes a while to load, so this does not wait.
void start();
bool isRunning();
/// The engine has said that it is ending, and needs to hear no more.
void letGo();

/// These end the process if the engine has ended.
void send(Message &Outgoing);
std::unique_ptr<Message> receive();

/// Says that the link is over. Returns false if the engine then fails, as over writing a trace.
bool finish(bool Linked);

} // namespace engine
} // namespace graphpm
