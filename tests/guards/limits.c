/* Past each limit of docs/limits.md there is a refusal, and within it a result. `timeout` only keeps a failure from
 * hanging the suite: its status is not the one that is expected. */
#include "guards/model.h"
#include "ingot.h"
#include "script/script.h"

#include <math.h>
#include <signal.h>
#include <sys/time.h>

#define TOO_LONG "the script has run for too long: is there an endless loop?"
#define BRIEFLY "timeout 60 ingot check m.lua --script-timeout 0.1"
#define BACKTRACKS "local _ = ('a'):rep(200):find(('.-'):rep(20) .. 'b')"
#define LOOPS "while true do end"

/* Loops that Lua's hook can stop. */
static const char *const loops[] = {
    LOOPS,
    "local function f() return f() end f()",
    "while true do pcall(function() " LOOPS " end) end",
    "while true do xpcall(error, function() " LOOPS " end) end",
    "local function f() local _ <close> = setmetatable({}, { __close = f }) " LOOPS " end f()",
    "table.sort({ 3, 2, 1 }, function() " LOOPS " end)",
    "while true do local _ = ('x'):rep(1 << 23) end",
    "print(setmetatable({}, { __tostring = function() " LOOPS " end }))",
};

static void the_library_stops_loops_with_no_timer_and_no_handler(void **state) {
  (void)state;
  for (int i = 0; i < COUNT_OF(loops); i++) {
    ingot_error error;
    write_text("m.lua", loops[i]);
    assert_null(ingot_model_open("m.lua", &(ingot_model_options){.script_timeout = 0.1}, &error));
    assert_contains(error.message, "m.lua:1: ");
    assert_contains(error.message, TOO_LONG " If it needs more than 0.1 s, raise the option script_timeout");
  }
  struct sigaction action;
  struct itimerval timer;
  assert_int_equal(sigaction(SIGALRM, NULL, &action) || getitimer(ITIMER_REAL, &timer), 0);
  assert_true(action.sa_handler == SIG_DFL && !timer.it_value.tv_sec && !timer.it_value.tv_usec);
}

static void the_command_stops_calls_into_c_that_no_hook_sees(void **state) {
  (void)state;
  const char *const calls[] = {
      BACKTRACKS,
      "table.move({}, 1, math.maxinteger - 1, 2)",
      "table.insert(setmetatable({}, { __len = function() return 1 << 60 end }), 1, 0)",
      "table.concat(setmetatable({}, { __index = table.concat }), '', 1, 1 << 60)",
  };
  for (int i = 0; i < COUNT_OF(calls); i++) {
    write_text("m.lua", calls[i]);
    refuse(1, "m.lua: " TOO_LONG " If it needs more than 0.1 s, raise --script-timeout", BRIEFLY);
  }
}

static void a_loop_is_stopped_wherever_the_script_runs(void **state) {
  (void)state;
  write_text("m.lua", LOOPS);
  refuse(1, "m.lua:1: " TOO_LONG, "timeout 60 ingot check m.lua --script-timeout 2");
  write_forward("while x:size(0) == 1 do end return x");
  refuse(1, TOO_LONG, BRIEFLY);
  write_script("return nn.model { input = nn.float { 1 }, net = nn.linear(1), loss = nn.mse(), optimizer = nn.sgd {},\n"
               "  data = function() " BACKTRACKS " end }");
  refuse(1, TOO_LONG, "timeout 60 ingot train m.lua --script-timeout 0.2 --save w --log l --plot p --checkpoint c");
  refuse(2, "--script-timeout takes a number above 0", "ingot check m.lua --script-timeout 0");
}

static void work_outside_lua_is_not_timed(void **state) {
  (void)state;
  write_statements("");
  WRITE_FLOATS("x.npy", "(1, 1)", 1);
  write_text("slow-cc", "#!/bin/sh\nsleep 3\nexec cc \"$@\"\n");
  succeed("chmod +x slow-cc && XDG_CACHE_HOME=$PWD/cache CC=./slow-cc ingot run m.lua --seed 0 --input x.npy --engine "
          "native"
          " --script-timeout 2");
}

/* A clock that jumps by a minute whenever there is no deadline, as if a file had taken that long to read. */
static double fake_time;
static int pauses;

static double fake_seconds(void) {
  return fake_time;
}

static void fake_arm(double deadline) {
  if (!isinf(deadline)) return;
  fake_time += 60;
  pauses++;
}

static void fake_disarm(void) {}

static void the_first_reading_of_an_onnx_file_is_not_timed(void **state) {
  (void)state;
  write_text("big.onnx", "\x08\x07");
  write_statements("for _ = 1, 3 do pcall(nn.onnx, 'big.onnx') end for _ = 1, 100000 do end");
  ingot_error error;
  Script *script = ingot_script_open(
      "m.lua", &(ScriptOptions){.watchdog = &(Watchdog){fake_seconds, fake_arm, fake_disarm}}, &error);
  if (!script) fail_msg("%s", error.message);
  ingot_script_close(script);
  assert_int_equal(pauses, 1);
}

static void endless_nesting_is_refused(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"local function f() return 1 + f() end f()", "m.lua:2: stack overflow: is there an endless recursion?"},
      {"local function f(s) return (s:gsub('.', f)) end f 'a'", "stack overflow: is there an endless recursion?"},
      {"local _ = setmetatable({}, { __index = function(t, k) return t[k] end }).x", "stack overflow"},
      {"nn.read_json 'deep.json'", "the JSON is nested more than 100 deep"},
      {"nn.read_json 'deeper.json'", "deeper.json:1: maximum parsing depth reached"},
      {"require 'parentheses'", "parentheses.lua"},
      {"require 'm'", "the module 'm' requires itself"},
      {"local l = nn.relu() for _ = 1, 100 do l = nn.sequential { l } end\n"
       "do return nn.model { input = nn.float { 1 }, net = l } end",
       "layers are nested more than 64 deep"},
      {"local t = {} for _ = 1, 100000 do t = { t } end\n"
       "do return nn.model { input = nn.float { 1 }, net = nn.module { t = t, forward = print } } end",
       "layers and their tables are nested more than 256 deep"},
  };
  succeed("many() { head -c $1 /dev/zero | tr '\\0' \"$2\"; }; { many 102 [; many 102 ]; } >deep.json;"
          " many 100000 [ >deeper.json; { printf 'return '; many 100000 '('; } >parentheses.lua");
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_statements(cases[i][0]);
    refuse(1, cases[i][1], "ingot check m.lua");
  }
}

static void a_deep_chain_compiles_or_is_refused(void **state) {
  (void)state;
  write_forward("for _ = 1, 100000 do x = x:sin() end return x");
  refuse(1, "m.lua:2: net (sin): the model has a chain of more than 40000 operations", "ingot check m.lua");
  write_forward("local y = x for _ = 1, 39990 do y = F.linear(y, F.ones(4, 4)) end return x:gather(1, y:int())");
  succeed("ingot check m.lua --arch native");
  write_forward(
      "for _ = 1, 9990 do x = x:reshape(2, 2, 2):transpose(1, 2):reshape(2, 4):flip(1) end return self.fc(x)");
  succeed("ingot check m.lua --arch native --batch 2");
}

static void too_many_operations_are_refused(void **state) {
  (void)state;
  write_forward("local all = {} for i = 1, 11 do local y = x + i for _ = 1, 19000 do y = y:sin() end all[i] = y end\n"
                "return F.cat(all, 1)");
  refuse(1, "operations, but the limit is 200000", "ingot check m.lua --script-timeout 300");
}

static void sizes_are_refused_before_they_overflow(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"return x:reshape(2, 1, 1, 1, 1, 1, 4)", "at most 6 axes"},
      {"return x + F.ones(1 << 30, 1, 1)", "is too large"},
      {"return F.ones(1 << 30, 1 << 30, 1 << 30)", "too large"},
      {"return x:reshape(1 << 62, 4, 2)", "too large"},
      {"return x:narrow(1, math.maxinteger, 2)", "m.lua:2: "},
      {"return F.pad(x, { math.maxinteger, math.maxinteger })", "m.lua:2: "},
      {"return x:reshape(2, 4, 1):expand(2, 4, 1 << 30)", "the output of shape [2, 4, 1073741824] is too large"},
      {"local all = {} for i = 1, 600 do all[i] = (x:sum() + i + F.arange(2000000000)):sin() end\n"
       "local t = x:sum() for i = 1, 600 do t = (all[i] * t):sum() end\n"
       "for i = 1, 600 do t = (all[i] * t):sum() end return x + t",
       "the model's activations are too large: the limit is 4 TiB"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_forward(cases[i][0]);
    refuse(1, cases[i][1], "ingot check m.lua");
  }
  write_script(
      "local all = {} for i = 1, 600 do all[i] = nn.parameter({ 2000000000 }, 0) end\n"
      "return nn.model { input = nn.float { 1 }, net = nn.module { all = all, forward = function(_, x) return x "
      "end } }");
  refuse(1, "the model's parameters are too large: the limit is 4 TiB", "ingot check m.lua");
}

static void numbers_on_the_command_line_do_not_wrap(void **state) {
  (void)state;
  write_script("local a = nn.args { n = 1, x = 0.5 } return nn.model { input = nn.float { 4 }, net = nn.linear(a.n) }");
  refuse(1, "is too large", "ingot check m.lua --batch 2147483647");
  refuse(1, "too large", "ingot check m.lua -D n=4294967297");
  refuse(1, "n must be a whole number", "ingot check m.lua -D n=18446744073709551617");
  refuse(1, "n must be a whole number", "ingot check m.lua -D n=0x10000000000000001");
  refuse(1, "x must be a number", "ingot check m.lua -D x=1e999");
  const char *const integers[] = {"train --batch", "train --threads", "train --seed",      "train --epochs",
                                  "train --steps", "run --top",       "generate --tokens", "generate --top-k"};
  for (int i = 0; i < COUNT_OF(integers); i++) {
    refuse(2, "takes a whole number from", "ingot %s 4294967297 m.lua", integers[i]);
    refuse(2, "takes a whole number from", "ingot %s 18446744073709551617 m.lua", integers[i]);
  }
  refuse(2, "takes a number", "ingot train m.lua --lr 1e39");
  refuse(2, "takes a number", "ingot check m.lua --script-timeout nan");
}

static void memory_past_a_limit_is_refused(void **state) {
  (void)state;
  write_statements("pcall(string.rep, 'x', 1 << 30)");
  refuse(1, "the script needs more than its limit of 1024 MiB of memory", "ingot check m.lua");
  succeed("truncate -s 65M large.json");
  write_statements("nn.read_json 'large.json'");
  refuse(1, "larger than the limit of 64 MiB", "ingot check m.lua");
#ifndef SANITIZED /* which reserves terabytes of addresses */
  const char *const growths[] = {"local t = {} for i = 1, math.huge do t[i] = ('x'):rep(9999) .. i end",
                                 "for i = 1, math.huge do local _ = F.ones(2) * i end"};
  for (int i = 0; i < COUNT_OF(growths); i++) {
    write_statements(growths[i]);
    refuse(1, "out of memory", "ulimit -v 150000 && timeout 60 ingot check m.lua");
  }
  write_script("return nn.model { input = nn.float { 20000 }, net = nn.linear(20000) }");
  refuse(1, "out of memory: the model needs", "ulimit -v 500000 && timeout 60 ingot bench m.lua --mode predict");
#endif
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(the_library_stops_loops_with_no_timer_and_no_handler),
      FOLDER_TEST(the_command_stops_calls_into_c_that_no_hook_sees),
      FOLDER_TEST(a_loop_is_stopped_wherever_the_script_runs),
      FOLDER_TEST(work_outside_lua_is_not_timed),
      FOLDER_TEST(the_first_reading_of_an_onnx_file_is_not_timed),
      FOLDER_TEST(endless_nesting_is_refused),
      FOLDER_TEST(a_deep_chain_compiles_or_is_refused),
      FOLDER_TEST(too_many_operations_are_refused),
      FOLDER_TEST(sizes_are_refused_before_they_overflow),
      FOLDER_TEST(numbers_on_the_command_line_do_not_wrap),
      FOLDER_TEST(memory_past_a_limit_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
