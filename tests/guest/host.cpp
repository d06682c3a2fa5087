// usage: plug_in_host TIMES PLUG_IN [RESIDENT...]
// Loads, uses and unloads a plug-in again and again, while others stay loaded and are used in between. It fails if a
// result is wrong, or if memory or threads grow. It knows nothing of ragtag.
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

#ifdef _WIN32
#include <windows.h>
// It needs the first.
#include <psapi.h>
#else
#include <dlfcn.h>
#include <malloc.h>
#endif

namespace {

using Process = double (*)(int);

#ifdef _WIN32
HMODULE load(const char* path) { return LoadLibraryA(path); }
void unload(HMODULE library) { FreeLibrary(library); }
bool is_loaded(const char* path) {
  return GetModuleHandleA(std::filesystem::path(path).filename().string().c_str()) != nullptr;
}
void* entry_of(HMODULE library) { return reinterpret_cast<void*>(GetProcAddress(library, "process")); }

std::size_t memory_in_use() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.WorkingSetSize;
}
constexpr std::size_t noise = 1 << 20;
#else
void* load(const char* path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
void unload(void* library) { dlclose(library); }
bool is_loaded(const char* path) { return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != nullptr; }
void* entry_of(void* library) { return dlsym(library, "process"); }

/// A thread counts as a megabyte.
std::size_t memory_in_use() {
  const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  return mallinfo2().uordblks + mallinfo2().hblkhd + (static_cast<std::size_t>(threads) << 20U);
}
constexpr std::size_t noise = 8 << 10;  // less than the smallest block for each of a thousand loads
#endif

void use(auto library) {
  constexpr int rows = 600;  // enough for two threads
  if (library != nullptr && reinterpret_cast<Process>(entry_of(library))(rows) == rows) return;
  std::puts(library == nullptr ? "a plug-in does not load" : "a plug-in's result is wrong");
  std::exit(1);
}

using Library = decltype(load(""));

bool memory_grows(int times, const char* path, const std::vector<Library>& residents) {
  std::size_t settled = SIZE_MAX;
  std::size_t lowest_at_end = SIZE_MAX;
  for (int time = 0; time < times; ++time) {
    const Library library = load(path);
    use(library);
    unload(library);
    for (const Library resident : residents) use(resident);
    // A thread that has just been joined may still be listed.
    const std::size_t now = memory_in_use();
    if (time >= 10 && time < 20 && now < settled) settled = now;
    if (time >= times - 10 && now < lowest_at_end) lowest_at_end = now;
  }
  std::printf("%zu bytes after 20 loads, and %zu after %d\n", settled, lowest_at_end, times);
  return lowest_at_end > settled + noise;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  std::vector<Library> residents;
  for (int i = 3; i < argc; ++i) residents.push_back(load(argv[i]));
  // A pool gains a buffer when two threads first need their scratch at once, which on a busy machine may be late. A
  // leak shows in every round.
  bool grows = true;
  for (int round = 0; round < 3 && grows; ++round) grows = memory_grows(std::atoi(argv[1]), argv[2], residents);
  std::printf("the plug-in %s\n", is_loaded(argv[2]) ? "stayed loaded" : "was unloaded");
  return grows ? 1 : 0;
}
