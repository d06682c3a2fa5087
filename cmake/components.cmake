# A target for each opt-in header, where what it needs is installed.

ragtag_require(xtl OPTIONAL)
ragtag_require(xtensor OPTIONAL)
if(PROJECT_IS_TOP_LEVEL AND (BUILD_TESTING OR NOT DEFINED BUILD_TESTING))
  ragtag_require(xtl)
  ragtag_require(xtensor)
endif()
if(TARGET ragtag_xtl AND TARGET ragtag_xtensor)
  add_library(ragtag_with_xtensor INTERFACE)
  add_library(ragtag::xtensor ALIAS ragtag_with_xtensor)
  target_link_libraries(ragtag_with_xtensor INTERFACE ragtag ragtag_xtensor ragtag_xtl)
endif()
