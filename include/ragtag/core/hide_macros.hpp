// Other libraries' macros that have the names of our functions and variables: those of <windows.h>, Qt and X11. Each
// header that users include starts with this one, and ends with restore_macros.hpp. Neither has an include guard.
#pragma push_macro("min")
#undef min
#pragma push_macro("max")
#undef max
#pragma push_macro("small")
#undef small
#pragma push_macro("emit")
#undef emit
#pragma push_macro("signals")
#undef signals
#pragma push_macro("slots")
#undef slots
#pragma push_macro("Status")
#undef Status
