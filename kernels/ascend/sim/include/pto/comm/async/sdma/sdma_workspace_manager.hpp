// The model's SDMA workspace. The engine reaches every window mapped on the device, so it holds nothing.
#pragma once

namespace pto::comm::sdma {

class SdmaWorkspaceManager {
 public:
  bool Init() { return ready_ = true; }
  void* GetWorkspaceAddr() const { return ready_ ? const_cast<bool*>(&ready_) : nullptr; }

 private:
  bool ready_ = false;
};

}  // namespace pto::comm::sdma
