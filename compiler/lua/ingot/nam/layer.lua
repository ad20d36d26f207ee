-- A .nam file as a layer.
local check = require "ingot.check"
local file = require "ingot.nam.file"
local operand = require "ingot.operand"
local settings = require "ingot.settings"

---@param path string
---@param given? NamOptions
---@return Module
---@return NamNet
return function(path, given)
  check.that(type(path) == "string", "takes the path of a .nam file, not %s", check.show(path))
  local options = check.options(given, { submodel = check.NONE, sample_rate = check.NONE })
  local net = file.open(path, options.submodel)
  local rate = check.size(options.sample_rate or net.rate, "sample_rate")
  check.that(
    (settings.sample_rate or rate) == rate,
    "%s is for %d Hz, but an earlier file for %s",
    path,
    rate,
    settings.sample_rate
  )
  settings.sample_rate = rate
  local forward = net.layer.forward
  function net.layer.forward(self, x)
    x = operand.tensor(x)
    if x:dim() == 3 and x:size(1) == net.channels then
      return forward(self, x)
    elseif x:dim() == 3 and x:size(2) == net.channels then
      return forward(self, x:transpose(1, 2)):transpose(1, 2)
    elseif x:dim() ~= 2 or net.channels ~= 1 then
      check.fail("needs [batch, %d, time], but got %s", net.channels, check.shape_text(x:sizes()))
    end
    return forward(self, x:unsqueeze(1)):squeeze(1)
  end
  return net.layer, net
end
