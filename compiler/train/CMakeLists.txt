file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ingot_train STATIC ${sources})
target_link_libraries(ingot_train PUBLIC ingot_data)
