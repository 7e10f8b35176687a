// Failures are exceptions inside a library, and an rp_status with a message at its C interface.
#pragma once

#include <new>
#include <sstream>
#include <stdexcept>
#include <string>

#include "rankproof/types.h"

namespace rankproof {

struct Error : std::runtime_error {
  Error(rp_status status, const std::string& message) : std::runtime_error(message), status(status) {}
  rp_status status;
};

// Throws an Error whose message is the parts, streamed one after another.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(rp_status status, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(status, message.str());
}

// What rp_last_error() returns.
inline std::string& last_error() {
  thread_local std::string message;
  return message;
}

// Runs the body of an exported function.
template <class Body>
int32_t guarded(Body&& body) noexcept {
  try {
    body();
    return RP_OK;
  } catch (const Error& error) {
    last_error() = error.what();
    return error.status;
  } catch (const std::bad_alloc&) {
    last_error() = "out of memory";
    return RP_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    last_error() = error.what();
    return RP_SYSTEM_ERROR;
  }
}

}  // namespace rankproof
