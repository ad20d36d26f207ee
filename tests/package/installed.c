/* An installation, moved from where it was put, and the packages that hold one. */
#include "package/project.h"

#define FIND "-DCMAKE_PREFIX_PATH=\"$HERE/moved\""
#define PKG_CONFIG                                                                                                     \
  "$(PKG_CONFIG_PATH=$(dirname $(find \"$HERE/moved\" -name ingot.pc)) pkg-config --cflags --libs ingot)"

static int install(void **state) {
  if (enter_outside(state)) return -1;
  succeed("cmake --install \"$BUILD\" --prefix \"$HERE/prefix\" --strip && mv prefix moved");
  return 0;
}

static void a_project_finds_the_package_and_trains_with_make_and_fast_math(void **state) {
  (void)state;
  need_programs("make");
  build_and_run("with-make", FIND " -G 'Unix Makefiles' -DCMAKE_C_FLAGS=-ffast-math");
  assert_regenerates("with-make");
}

static void a_cross_build_finds_the_package(void **state) {
  (void)state;
  need_programs("ninja");
  cross_build_and_run("cross", FIND " -G Ninja");
}

static void a_bare_metal_build_embeds_weights_and_follows_them(void **state) {
  (void)state;
  need_programs("ninja arm-none-eabi-gcc");
  succeed("mkdir device && cp moved/share/doc/ingot/models/spiral.lua device");
  write_text("device/CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\n"
                                      "project(Device C)\n"
                                      "find_package(Ingot REQUIRED)\n"
                                      "add_executable(device main.c)\n"
                                      "ingot_add_model(device spiral.lua EMBED weights WEIGHT_TYPE bf16)\n");
  write_text("device/main.c", "#include \"spiral.h\"\n"
                              "static spiral_workspace work;\n"
                              "static float x[2], y[3];\n"
                              "int main(void) { return spiral_predict(spiral_embedded_params(), &work, x, y, 1); }\n");
  const char *save = "ingot train device/spiral.lua -D points=9 --steps 0 --save device/weights";
  succeed("%s && cmake -S device -B metal -G Ninja " FIND " -DCMAKE_SYSTEM_NAME=Generic"
          " -DCMAKE_C_COMPILER=arm-none-eabi-gcc -DCMAKE_EXE_LINKER_FLAGS=--specs=nosys.specs && cmake --build metal",
          save);
  assert_string_equal(shell("arm-none-eabi-nm metal/device | grep -e ingot_pool -e ingot_load_file").output, "");
  succeed("cp metal/device first && %s --seed 1 && cmake --build metal && ! cmp first metal/device", save);
}

static void no_installed_file_points_into_the_checkout(void **state) {
  (void)state;
  assert_string_equal(shell("grep -r -l -F -e \"$SOURCE/\" -e \"$BUILD/\" moved --exclude='*.a'").output, "");
}

static void the_command_trains_on_a_cpu_without_avx2(void **state) {
  (void)state;
#ifndef __x86_64__
  skip();
#endif
  need_programs("qemu-x86_64");
  const char *ingot = "qemu-x86_64 -cpu Nehalem moved/bin/ingot", *script = "moved/share/doc/ingot/models/spiral.lua";
  assert_contains(succeed("%s build %s --arch native", ingot, script), "spiral for sse2");
  succeed("%s train %s -D points=100 --steps 3 --log old.jsonl", ingot, script);
  succeed("moved/bin/ingot train %s -D points=100 --steps 3 --log reference.jsonl --engine reference", script);
  assert_close(json_field(read_text("old.jsonl"), 2, "loss"), json_field(read_text("reference.jsonl"), 2, "loss"));
}

static void the_library_exports_only_prefixed_symbols(void **state) {
  (void)state;
  succeed("nm -g --defined-only $(find moved -name '*.a') | awk 'NF == 3 { print $3 }' >symbols");
  assert_contains(read_text("symbols"), "ingot_model_open\n");
  assert_string_equal(shell("grep -v -e ^ingot_ -e ^tcc_ symbols").output, "");
}

static void the_reload_example_builds_with_pkg_config_and_follows_edits(void **state) {
  (void)state;
  succeed("cp moved/share/doc/ingot/models/reload.* . && cc -Wall -Wextra -Werror reload.c " PKG_CONFIG " -o reload");
  const char *printed = succeed("mkfifo keys lines && { ./reload reload.lua <keys >lines & } && exec 3>keys 4<lines;"
                                " show() { read -r line <&4 && echo \"$line\"; }; show;"
                                " sed -i 's/nn.mse/nn.msd/' reload.lua; echo >&3; show; show;"
                                " sed -i 's/nn.msd/nn.mse/; s/3e-3/1e-4/' reload.lua; echo >&3; show; show;"
                                " exec 3>&-; wait $!");
  assert_int_equal(count_lines(printed), 5);
  assert_contains(printed, "\nreload.lua:8: ");
  assert_contains(printed, "\nreloaded\nloss 0.00");
}

static void the_library_links_into_a_shared_one(void **state) {
  (void)state;
  succeed("cp moved/share/doc/ingot/models/reload.* . && cc -shared -fPIC -Dmain=plugin -Wl,--no-undefined,-z,text "
          "reload.c " PKG_CONFIG " -o libplugin.so");
  write_text("host.c", "int plugin(int, char **);\nint main(int n, char **words) { return plugin(n, words); }\n");
  assert_contains(succeed("cc host.c ./libplugin.so -o host && ./host reload.lua </dev/null"), "loss ");
}

static void the_man_page_has_every_option_of_every_command(void **state) {
  (void)state;
  need_programs("groff");
  Outcome page = shell("groff -man -ww -Tascii -P-cbou -rLL=200n moved/share/man/man1/ingot.1 | tee page");
  assert_string_equal(page.errors, "");
  assert_contains(page.output, "ingot build mlp.lua -o src/mlp");
  succeed("for command in $(ingot --help | awk '/^  [a-z]+ +[A-Z]/ { print $1 }'); do ingot $command --help; done |"
          " tr -s ' ' '\\n' | sort -u >words && grep -x -e --epochs words");
  assert_string_equal(succeed("tr -s ' ' '\\n' <page | sort -u | comm -13 - words | grep ."), "Usage:\n");
}

static void the_tarball_and_the_debian_package_hold_a_working_command(void **state) {
  (void)state;
  need_programs("dpkg-shlibdeps dpkg-deb file");
  succeed("cpack --config \"$BUILD/CPackConfig.cmake\" -B \"$HERE/packages\"");
  succeed("mkdir tarball && tar xf packages/ingot-*.tar.gz -C tarball && dpkg-deb -x packages/ingot_*.deb deb");
  assert_string_equal(succeed("tarball/*/bin/ingot --version"), "ingot " INGOT_VERSION "\n");
  assert_string_equal(succeed("deb/usr/bin/ingot --version"), "ingot " INGOT_VERSION "\n");
  assert_contains(succeed("dpkg-deb -f packages/ingot_*.deb Depends"), "liblua5.4");
  succeed("test -s deb/usr/share/cmake/Ingot/IngotConfig.cmake -a -s deb/usr/share/man/man1/ingot.1");
}

int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_project_finds_the_package_and_trains_with_make_and_fast_math),
      cmocka_unit_test(a_cross_build_finds_the_package),
      cmocka_unit_test(a_bare_metal_build_embeds_weights_and_follows_them),
      cmocka_unit_test(no_installed_file_points_into_the_checkout),
      cmocka_unit_test(the_command_trains_on_a_cpu_without_avx2),
      cmocka_unit_test(the_library_exports_only_prefixed_symbols),
      cmocka_unit_test(the_reload_example_builds_with_pkg_config_and_follows_edits),
      cmocka_unit_test(the_library_links_into_a_shared_one),
      cmocka_unit_test(the_man_page_has_every_option_of_every_command),
      cmocka_unit_test(the_tarball_and_the_debian_package_hold_a_working_command),
  };
  return cmocka_run_group_tests(tests, install, leave_outside);
}
