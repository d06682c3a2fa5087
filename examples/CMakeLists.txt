add_subdirectory(speech)
if(RAGTAG_DEVICE)
  return()  # the others run on the CPU
endif()

foreach(name IN ITEMS first_program own_layer)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ragtag::ragtag)
endforeach()

find_package(ZLIB REQUIRED)
foreach(name IN ITEMS resnet autoencoder)
  add_executable(${name} fashion/${name}.cpp)
  target_link_libraries(${name} PRIVATE ragtag::ragtag ZLIB::ZLIB)
endforeach()
