#include "device_net.hpp"
#include "forward.hpp"
#include "train.hpp"

netdict::Commands netdict::commands_on_device() {
  return {train_on<DeviceFloat>, forward_on<DeviceFloat>, search_on<DeviceFloat>};
}
