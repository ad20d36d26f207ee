-- Layers: how they are made, called and named. A layer is a table of its own fields; the rest is kept beside it, so
-- that `forward` is the only reserved key.
local check = require "ingot.check"
local core = require "ingot.core"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"

---@class Module
---@field forward fun(self: Module, ...: any): ...
---@field [any] any
---@overload fun(...: any): ...

---@class About
---@field kind string
---@field place Place where the script made it
---@field path? string its first place in the model
---@field inner? Module the one layer that it wraps, adding no level to names
---@field arity? integer the most arguments that it takes, if `forward` does not say
---@field freezes? boolean

---@class LayerCall
---@field layer Module
---@field path string
---@field kind string
---@field depth integer
---@field output Shape
---@field parameters? integer

local MAX_DEPTH, MAX_TABLE_DEPTH = 64, 256

-- Files have room for 255 bytes, which must hold what a checkpoint puts around a name too.
local MAX_NAME_BYTES = 200

---@type table<Module, About>
local abouts = setmetatable({}, { __mode = "k" })
local metatable = { __name = "layer" }

local module = {}

---@param value any
---@return boolean
function module.is(value)
  return abouts[value] ~= nil
end

---@param layer Module
---@return About
function module.about(layer)
  return abouts[layer]
end

---Makes a layer of a table of parameters, children, plain fields and `forward`.
---@param kind string
---@param fields table
---@return Module
function module.new(kind, fields)
  abouts[fields] = { kind = kind, place = core.place() }
  return setmetatable(fields, metatable)
end

---A layer with no state, from a function of one tensor.
---@param kind string
---@param body fun(x: Tensor): Tensor
---@return Module
function module.stateless(kind, body)
  return module.new(kind, {
    forward = function(_, x)
      return body(operand.tensor(x))
    end,
  })
end

---A layer as it is, or a function as a layer.
---@param value any
---@param name string what an error calls it
---@return Module
function module.from(value, name)
  if abouts[value] then
    return value
  elseif type(value) ~= "function" then
    check.fail("%s must be a layer or a function, not %s", name, check.show(value))
  end
  local constructor = core.entry_name(value)
  if constructor and constructor:find "^nn%." then
    check.fail("%s is %s itself: call it to make a layer, as in %s()", name, constructor, constructor)
  end
  local layer = module.new("function", {
    forward = function(_, ...)
      return value(...)
    end,
  })
  abouts[layer].place, abouts[layer].arity = core.place(value), core.arity(value)
  return layer
end

---A layer around one other, whose names and fields it keeps.
---@param kind string
---@param inner Module
---@param forward fun(self: Module, ...: any): ...
---@return Module
function module.wrap(kind, inner, forward)
  local layer = module.new(kind, { forward = forward })
  abouts[layer].inner = inner
  return layer
end

metatable.__index = function(layer, key)
  if key == "training" then
    return scope.training()
  elseif abouts[layer].inner then
    return abouts[layer].inner[key]
  elseif type(key) == "string" then
    scope.absent = { layer = layer, key = key }
  end
end

---@param layer Module
---@param ... any
local function check_arguments(layer, ...)
  if abouts[(...) or false] then
    check.fail "got a layer as its first argument: call a child with a dot, as in self.fc(x), not self:fc(x)"
  end
  check.that(type(layer.forward) == "function", "this module has no forward function")
  local arity = abouts[layer].arity or (core.arity(layer.forward) or math.maxinteger) - 1
  local count = select("#", ...)
  if count > math.max(arity, 0) and select(count, ...) ~= nil then
    check.that(arity > 0 or abouts[layer].arity, "forward takes the module first, as in function(self, x)")
    check.fail(
      "takes %d argument%s but got %d: to pass only a call's first result, put it in parentheses, as in f((g(x)))",
      arity,
      arity == 1 and "" or "s",
      count
    )
  end
end

---@param call LayerCall
---@param ... any
---@return any ...
local function record(call, ...)
  local first = ...
  while check.is_plain(first) do
    first = select(2, pairs(first)(first))
  end
  call.output = operand.is_tensor(first) and first:sizes() or {}
  return ...
end

---@param layer Module
---@param path string
---@param ... any
---@return any ...
local function run(layer, path, ...)
  check_arguments(layer, ...)
  check.that(scope.depth < MAX_DEPTH, "layers are nested more than %d deep", MAX_DEPTH)
  local _ <close> = scope.set("path", path)
  local _ <close> = scope.set("depth", scope.depth + 1)
  local _ <close> = scope.set("absent", nil)
  if not scope.calls then
    return layer:forward(...)
  end
  local call = { layer = layer, path = path, kind = abouts[layer].kind, depth = scope.depth - 1, output = {} }
  table.insert(scope.calls, call)
  return record(call, layer:forward(...))
end

---Calls a layer under a given path.
---@param layer Module
---@param path string
---@param ... any
---@return any ...
function module.call(layer, path, ...)
  local about = abouts[layer]
  return core.within(path, about.kind, about.place, run, layer, path, ...)
end

metatable.__call = core.entry(nil, function(layer, ...)
  return module.call(layer, abouts[layer].path or scope.path, ...)
end)

---@param prefix string
---@param key string|integer
---@return string
local function join(prefix, key)
  key = math.type(key) == "integer" and tostring(key - 1) or key
  return prefix == "" and key --[[@as string]] or prefix .. "." .. key
end

---@param name string of a layer or a parameter
local function check_name(name)
  check.that(utf8.len(name), "the name of a layer or parameter is not UTF-8")
  check.that(not name:find "%c", "the name of a layer or parameter has a control character")
end

---A name from a file is not the script's to choose, so a long one keeps its start and gets a hash of the whole.
---@param name string
---@return string
local function abbreviated(name)
  if #name <= MAX_NAME_BYTES or not utf8.len(name) then
    return name
  end
  local hash = 0xcbf29ce484222325 -- FNV-1a
  for index = 1, #name do
    hash = (hash ~ name:byte(index)) * 0x100000001b3
  end
  local suffix = ("~%016x"):format(hash)
  return name:sub(1, utf8.offset(name, 0, MAX_NAME_BYTES - #suffix + 1) - 1) .. suffix
end

---@param name string
local function check_parameter_name(name)
  check_name(name)
  check.that(#name <= MAX_NAME_BYTES, "the name %s... is longer than %d bytes", check.show(name), MAX_NAME_BYTES)
  check.that(name ~= "" and name ~= "__metadata__", "a weights file cannot hold a parameter named '%s'", name)
end

---Gives every layer under `net` its path and every parameter its names, as PyTorch's state_dict would.
---@param net Module
---@return Parameter[] parameters each once
---@return table<Parameter, Module> owners the layer in which each was first found
function module.assign_names(net)
  local parameters, owners, open, taken, depth = {}, {}, {}, {}, 0

  ---@return boolean found whether there is a layer or parameter in the value
  local function visit(value, name, owner, frozen)
    if parameter.is(value) then
      name = value.contents and abbreviated(name) or name
      check.that(not taken[name], "two parameters are named '%s'", name)
      check_parameter_name(name)
      taken[name] = true
      table.insert(value.names, name)
      value.frozen = value.frozen or frozen
      if not owners[value] then
        owners[value], parameters[#parameters + 1] = owner, value
        if value.adapter then
          local layer = name:find "%f[^.\0]weight$" and name:sub(1, -#"weight" - 1) or name .. "."
          visit(value.adapter.down, layer .. "lora_A.weight", owner, false)
          visit(value.adapter.up, layer .. "lora_B.weight", owner, false)
        end
      end
      return true
    elseif open[value] or not (abouts[value] or check.is_plain(value)) then
      return false
    end
    local about, found = abouts[value], false
    open[value], depth = true, depth + 1
    check.that(depth <= MAX_TABLE_DEPTH, "layers and their tables are nested more than %d deep", MAX_TABLE_DEPTH)
    if about then
      check_name(name)
      about.path = about.path or (name == "" and "net" or "net." .. name)
      owner, frozen, found = value, frozen or about.freezes or false, true
      if about.inner then
        visit(about.inner, name, owner, frozen)
      end
    end
    for key, child in pairs(value) do
      local is_index = math.type(key) == "integer"
      if type(child) == "table" and (is_index or type(key) == "string") then
        found = visit(child, join(name, key), owner, frozen) or found
      end
    end
    if found then
      for key in pairs(value) do
        if math.type(key) == "integer" and key ~= 1 and (key < 1 or rawget(value, key - 1) == nil) then
          local problem = key < 1 and "must start at index 1" or ("has a hole: item %d is nil"):format(key - 1)
          core.within("", "", abouts[owner].place, check.fail, "the list '%s' %s", name, problem)
        end
      end
    end
    open[value], depth = nil, depth - 1
    return found
  end

  visit(net, "", net, false)
  return parameters, owners
end

return module
