/* A build tool: `precompile NAME SOURCE OUTPUT` turns a file of the Lua library into bytecode, with its line numbers.
 * Parsing the library would otherwise be half of a short run of the command. */
#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>

static int write_bytes(lua_State *lua, const void *bytes, size_t size, void *file) {
  (void)lua;
  return size && fwrite(bytes, size, 1, file) != 1;
}

static const char *read_bytes(lua_State *lua, void *file, size_t *size) {
  static char bytes[BUFSIZ];
  (void)lua;
  *size = fread(bytes, 1, sizeof bytes, file);
  return bytes;
}

int main(int count, char **arguments) {
  lua_State *lua = count == 4 ? luaL_newstate() : NULL;
  if (!lua) return 2;
  FILE *source = fopen(arguments[2], "rb");
  bool parsed = source && lua_load(lua, read_bytes, source, lua_pushfstring(lua, "=%s", arguments[1]), "t") == LUA_OK;
  FILE *output = parsed ? fopen(arguments[3], "wb") : NULL;
  bool written = output && lua_dump(lua, write_bytes, output, false) == 0;
  if (output && fclose(output)) written = false;
  if (!written) fprintf(stderr, "%s\n", source && !parsed ? lua_tostring(lua, -1) : "precompile: cannot read or write");
  if (source) fclose(source);
  lua_close(lua);
  return !written;
}
