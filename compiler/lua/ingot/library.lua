-- The tables that the library's files add to, and the views of them that scripts get.
local check = require "ingot.check"
local core = require "ingot.core"

local library = {}

---The methods of tensors.
---@class Tensor
---@operator add(Tensor|number): Tensor
---@operator sub(Tensor|number): Tensor
---@operator mul(Tensor|number): Tensor
---@operator div(Tensor|number): Tensor
---@operator idiv(Tensor|number): Tensor
---@operator mod(Tensor|number): Tensor
---@operator pow(Tensor|number): Tensor
---@operator unm: Tensor
---@operator band(Tensor|integer): Tensor
---@operator bor(Tensor|integer): Tensor
---@operator bxor(Tensor|integer): Tensor
---@operator shl(Tensor|integer): Tensor
---@operator shr(Tensor|integer): Tensor
---@operator bnot: Tensor
library.Tensor = {}

---What `require "ingot.functional"` offers: these, and every method of tensors.
---@class F: Tensor
library.F = {}

---What `require "ingot.nn"` offers.
---@class nn
library.nn = {}

---@class nn.init
library.nn.init = {}

---Runs every file that adds to the tables.
function library.load()
  for _, prefix in ipairs { "ingot.tensor.", "ingot.layers." } do
    for _, name in ipairs(core.library(prefix)) do
      require(name)
    end
  end
  require "ingot.model"
  require "ingot.settings"
end

---A table as scripts see it: its functions know the line that calls them, and a misspelt name is an error.
---@param source table
---@param name string how scripts spell the table
---@param prefix string what errors put before a function's name
---@return table
function library.publish(source, name, prefix)
  local view = {}
  for key, value in next, source do
    if type(value) == "function" then
      view[key] = core.entry(prefix .. key, value)
    else
      view[key] = library.publish(value, name .. "." .. key, prefix .. key .. ".")
    end
  end
  setmetatable(view, {
    __index = core.entry(nil, function(_, key)
      check.fail("%s has no '%s'%s", name, tostring(key), check.suggestion(key, view))
    end),
  })
  return view
end

return library
