# The readers of users' files. They are a library of their own, so that the compiler's users need not link their
# dependencies. libsndfile and libtiff bring several codecs each, so they are loaded only when there is a file for them.
pkg_check_modules(READERS REQUIRED IMPORTED_TARGET zlib minizip libpng libjpeg libexif stb libutf8proc oniguruma)
pkg_check_modules(LOADED REQUIRED sndfile libtiff-4)
find_library(CSV_LIBRARY csv REQUIRED)
find_package(Iconv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ingot_data STATIC ${sources})
target_include_directories(ingot_data PRIVATE ${LOADED_INCLUDE_DIRS})
target_link_libraries(ingot_data PUBLIC ingot_compiler PkgConfig::READERS ${CSV_LIBRARY} Iconv::Iconv)
