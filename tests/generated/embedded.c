/* Weights that are built in or stored small, and models on a microcontroller. */
#include "generated/case.h"
#include "ingot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EMBED " --weights first.safetensors --embed -o out"
#define CORTEX_M4                                                                                                      \
  "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -O2 -DINGOT_NO_THREADS "               \
  "-DINGOT_NO_FILES -ffunction-sections -fdata-sections -Wl,--gc-sections -I out " STRICT

static ingot_model *save_first_weights(const char *path) {
  ingot_error error;
  ingot_model *model = ingot_model_open(path, &(ingot_model_options){.inference = 1}, &error);
  if (!model || ingot_model_save(model, "first.safetensors", &error)) fail_msg("%s", error.message);
  return model;
}

/* The program predicts from the embedded weights, and again from the same file loaded at run time. */
static void small_weights_agree_with_the_reference_engine(void **state) {
  (void)state;
  const char *const types[] = {"bf16", "f16", "int8"}, *const names[] = {"dense", "sequence", "image"};
  for (int i = 0; i < COUNT_OF(names) * COUNT_OF(types); i++) {
    const char *name = names[i / COUNT_OF(types)], *type = types[i % COUNT_OF(types)];
    write_case(name, true);
    succeed("ingot run " MODELS "/%s.lua --weights first.safetensors --weight-type %s --engine reference"
            " --input input.npy | tr , '\\n' >once && mv expected.txt float32.txt && cat once once >expected.txt",
            name, type);
    assert_int_equal(shell("cmp expected.txt float32.txt").status, 1);
    succeed("ingot build " MODELS "/%s.lua --weight-type %s" EMBED, name, type);
    if (!i) succeed("cc -c out/ingot_*.c");
    assert_as_expected(name, succeed("cc " STRICT " -DEMBEDDED -I . -I out " PROGRAMS "/drive.c out/%s*.c ingot_*.o"
                                     " -lm -lpthread && ./a.out",
                                     name));
  }
}

static void fifty_megabytes_are_read_only_and_compile_in_a_gigabyte(void **state) {
  (void)state;
  enum { SIZE = 3600 };
  write_text("large.lua", "local nn = require 'ingot.nn'\n"
                          "return nn.model { input = nn.float { 3600 }, net = nn.linear(3600) }\n");
  write_text("main.c", "#include \"large.h\"\n#include <stdio.h>\n"
                       "static large_workspace work;\nstatic float x[3600] = {[3599] = 1}, y[3600];\n"
                       "int main(void) {\n"
                       "  large_predict(large_embedded_params(), &work, x, y, 1);\n"
                       "  printf(\"%.9g\", y[3599]);\n"
                       "}\n");
  static float x[SIZE] = {[SIZE - 1] = 1}, y[SIZE];
  ingot_model *model = save_first_weights("large.lua");
  assert_int_equal(ingot_model_predict(model, (const void *[]){x}, (void *[]){y}, 1, NULL), INGOT_OK);
  ingot_model_close(model);
  succeed("ingot build large.lua --inference" EMBED
          " && ulimit -v 1048576 && cc -pipe main.c out/*.c -I out -lm -lpthread");
  assert_close(strtod(succeed("./a.out"), NULL), y[SIZE - 1]);
  assert_true(strtol(succeed("size -A a.out | awk '$1 == \".rodata\" { print $2 }'"), NULL, 10) > 4L * SIZE * SIZE);
}

/* A figure of `ingot check`, whose output is in the file "check". */
static long stated_bytes(const char *label) {
  long bytes = strtol(succeed("tr -d , <check | awk '$1 ~ /_%s$/ { print $2 }'", label), NULL, 10);
  assert_true(bytes > 0);
  return bytes;
}

static void an_embedded_mlp_predicts_and_trains_on_a_cortex_m4(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc qemu-system-arm");
  write_case("perceptron", false);
  succeed("ingot build " MODELS "/perceptron.lua --arch portable" EMBED);
  succeed(CORTEX_M4 " -DEMBEDDED -I . --specs=rdimon.specs -Wl,--section-start=.vectors=0,-u,vectors " PROGRAMS
                    "/cortex_m.c " PROGRAMS "/drive.c out/*.c -lm");
  assert_as_expected("perceptron", succeed("timeout 60 qemu-system-arm -M mps2-an386 -display none -serial none"
                                           " -monitor none -semihosting -kernel a.out"));

  succeed("ingot check " MODELS "/perceptron.lua --arch portable >check && arm-none-eabi-nm -S -t d a.out >symbols");
  const char *const structs[][2] = {
      {"params", "params"}, {"workspace", "work"}, {"trainer", "trainer"}, {"gradients", "gradients"}};
  for (int i = 0; i < COUNT_OF(structs); i++)
    assert_int_equal(strtol(succeed("awk '$4 ~ /^%s(\\.[0-9]+)?$/ { print $2 }' symbols", structs[i][1]), NULL, 10),
                     stated_bytes(structs[i][0]));
}

typedef struct {
  long flash, ram;
} Footprint;

static Footprint measure(const char *flags) {
  succeed(CORTEX_M4 " %s --specs=nosys.specs " PROGRAMS "/smallest.c out/*.c -lm", flags);
  char *rest = NULL;
  long flash = strtol(succeed("arm-none-eabi-size a.out | awk 'NR == 2 { print $1 + $2, $2 + $3 }'"), &rest, 10);
  return (Footprint){flash, strtol(rest, NULL, 10)};
}

static void inference_adds_at_most_16_kb_of_code_and_only_its_workspace(void **state) {
  (void)state;
  need_programs("arm-none-eabi-gcc");
  ingot_model_close(save_first_weights(SOURCE_DIR "/tests/workloads/mlp.lua"));
  const char *model = "\"$SOURCE/tests/workloads/mlp.lua\" --arch portable --inference";
  succeed("ingot build %s" EMBED " && ingot check %s >check", model, model);
  Footprint with = measure(""), without = measure("-DWITHOUT_MODEL");
  long code = with.flash - without.flash - stated_bytes("params");
  print_message("code: %ld bytes\n", code);
  assert_in_range(code, 1, 16000);
  /* The linker pads up to the workspace's alignment. */
  assert_in_range(with.ram - without.ram, stated_bytes("workspace"), stated_bytes("workspace") + 2L * INGOT_ALIGNMENT);
}

int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(small_weights_agree_with_the_reference_engine),
      FOLDER_TEST(fifty_megabytes_are_read_only_and_compile_in_a_gigabyte),
      FOLDER_TEST(an_embedded_mlp_predicts_and_trains_on_a_cortex_m4),
      FOLDER_TEST(inference_adds_at_most_16_kb_of_code_and_only_its_workspace),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
