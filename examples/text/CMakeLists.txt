# As ragtag::models, but nlohmann JSON may have been fetched.
add_library(text_libraries INTERFACE)
target_link_libraries(text_libraries INTERFACE ragtag::text PkgConfig::ragtag_regex ragtag_nlohmann_json)

add_executable(text main.cpp on_cpu.cpp)
target_link_libraries(text PRIVATE ragtag_programs text_libraries ragtag_CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # it only reads the command line
if(RAGTAG_DEVICE)
  ragtag_device_sources(text on_device.cpp)
endif()
