std = "lua54"
max_line_length = 120
self = false
exclude_files = { "build*/" }
files["compiler/lua/meta"] = { unused_args = false }
