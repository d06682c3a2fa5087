// What some tests need, and Windows and WebAssembly lack.
#pragma once

#include <ragtag/core/os.hpp>

// Child processes, limits on resources, protected pages and symbolic links.
#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
#define TEST_ON_POSIX
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#define NEEDS_THREADS doctest::skip(!ragtag::detail::os::has_threads)
