// All that the library asks of the operating system, in `detail::os`. The two files in os/ offer the same:
//
//   has_threads, usable_cpus(), process_id(), errors_go_to_terminal(), steady_seconds(), local_time(time)
//   prefer_huge_pages(data, bytes), discard_pages(data, bytes)       advice on memory, which may be ignored
//   status_of(path or file), open_file(path, mode), close_file(file)
//   read_some, read_at, write_some, sync_file, map_file, unmap_file
//   resolve_links, replace_file, remove_file, sync_folder, lock_folder
//   SignalHandler, ModulePin
//
// Paths are UTF-8, with any of the `separators`. A call that fails returns false, null or a negative number, and leaves
// the cause in errno.
#pragma once

#ifdef _WIN32
#include "ragtag/core/os/windows.hpp"
#else
#include "ragtag/core/os/posix.hpp"
#endif
