// Messages between the stand-in's ranks: a stream socket for each pair, over TCP or within one process.
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

class Link {
 public:
  int socket = -1;  // none to the rank itself

  void post(const std::string& message) {
    const size_t length = message.size();
    (socket < 0 ? incoming_ : outgoing_).append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
  }

  // Moves what it can without waiting. True once all that was posted has left.
  bool pump() {
    if (socket < 0) return true;
    const ssize_t sent = send(socket, outgoing_.data(), outgoing_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) outgoing_.erase(0, sent);
    char part[1 << 16];
    for (ssize_t got; (got = recv(socket, part, sizeof part, MSG_DONTWAIT)) > 0;) incoming_.append(part, got);
    return outgoing_.empty();
  }

  std::optional<std::string> take() {
    size_t length = 0;
    if (incoming_.copy(reinterpret_cast<char*>(&length), sizeof length) < sizeof length) return {};
    if (incoming_.size() < sizeof length + length) return {};
    std::string message = incoming_.substr(sizeof length, length);
    incoming_.erase(0, sizeof length + length);
    return message;
  }

 private:
  std::string outgoing_, incoming_;
};

struct Listener {
  char host[64];
  sockaddr_in address;
  int socket;
};

// On the address of the host's own name, or else on loopback.
inline Listener listen_here() {
  Listener own{{}, {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}}, socket(AF_INET, SOCK_STREAM, 0)};
  gethostname(own.host, sizeof own.host - 1);
  if (const hostent* found = gethostbyname(own.host)) std::memcpy(&own.address.sin_addr, found->h_addr, 4);
  socklen_t length = sizeof own.address;
  const auto address = reinterpret_cast<sockaddr*>(&own.address);
  if (bind(own.socket, address, length) || listen(own.socket, 64) || getsockname(own.socket, address, &length)) abort();
  return own;
}

// Connects every pair of ranks, and returns where each rank is.
inline std::vector<Listener> connect_all(const Listener& first, int rank, std::vector<Link>& links) {
  const int size = links.size(), yes = 1;
  struct Greeting {
    int rank;
    Listener listener;
  } own{rank, rank ? listen_here() : first}, other;
  std::vector<Listener> all(size, first);
  const size_t all_bytes = size * sizeof(Listener);
  for (int peer = 0; peer < rank; ++peer) {
    const int made = links[peer].socket = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(made, reinterpret_cast<sockaddr*>(&all[peer].address), sizeof(sockaddr_in))) abort();
    send(made, &own, sizeof own, 0);
    if (peer == 0) recv(made, all.data(), all_bytes, MSG_WAITALL);
  }
  for (int later = rank + 1; later < size; ++later) {
    const int accepted = accept(own.listener.socket, nullptr, nullptr);
    recv(accepted, &other, sizeof other, MSG_WAITALL);
    links[other.rank].socket = accepted;
    all[other.rank] = other.listener;
  }
  for (int peer = 1; rank == 0 && peer < size; ++peer) send(links[peer].socket, all.data(), all_bytes, 0);
  for (const Link& link : links) setsockopt(link.socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  close(own.listener.socket);
  return all;
}
