# The readers of users' files. They are a library of their own, so that the compiler's users need not link their
# dependencies. libsndfile brings several codecs with it, so it is loaded only when there is a sound to read.
pkg_check_modules(READERS REQUIRED IMPORTED_TARGET zlib minizip libpng libjpeg libutf8proc oniguruma)
pkg_check_modules(SNDFILE REQUIRED sndfile)
find_library(CSV_LIBRARY csv REQUIRED)
find_package(Iconv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ingot_data STATIC ${sources})
target_include_directories(ingot_data PRIVATE ${SNDFILE_INCLUDE_DIRS})
target_link_libraries(ingot_data PUBLIC ingot_compiler PkgConfig::READERS ${CSV_LIBRARY} Iconv::Iconv)
