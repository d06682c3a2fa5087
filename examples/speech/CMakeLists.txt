ragtag_require(CLI11)
ragtag_require(nlohmann_json)

add_executable(speech commands.cpp data.cpp main.cpp make_blstm.cpp make_conformer.cpp make_pretrained.cpp
               make_transducer.cpp ranks.cpp settings.cpp)
target_link_libraries(speech PRIVATE ragtag::audio ragtag_CLI11 ragtag_nlohmann_json)
if(RAGTAG_DEVICE)
  ragtag_device_sources(speech make_on_device.cpp)
endif()

if(TARGET ragtag::mpi)
  target_link_libraries(speech PRIVATE ragtag::mpi)
  set_property(SOURCE ranks.cpp APPEND PROPERTY COMPILE_DEFINITIONS SPEECH_MPI)
endif()
if(TARGET ragtag::nccl)
  ragtag_device_sources(speech ranks.cpp)
  target_link_libraries(speech PRIVATE ragtag::nccl)
  set_property(SOURCE ranks.cpp APPEND PROPERTY COMPILE_DEFINITIONS SPEECH_NCCL)
endif()
