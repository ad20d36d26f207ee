file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ingot_runtime STATIC ${sources})
target_include_directories(ingot_runtime PUBLIC .)
target_link_libraries(ingot_runtime PUBLIC Threads::Threads m)
