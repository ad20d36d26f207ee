-- Several random quantized networks side by side, drawn from -D case. Their ints are joined into one output.
local F = require "ingot.functional"
local nn = require "ingot.nn"
local args = nn.args { case = 0, nets = 6 }

local function pick(...)
  return (select(math.random(select("#", ...)), ...))
end

local function numbers(count, draw)
  local list = {}
  for index = 1, count do
    list[index] = draw()
  end
  return list
end

local function weights(shape, terms)
  local size = 1
  for _, extent in ipairs(shape) do
    size = size * extent
  end
  local is_unsigned = math.random(6) == 1
  local values = numbers(size, function()
    return math.random(-128, 127) + (is_unsigned and 128 or 0)
  end)
  local scales = numbers(shape[1], function()
    return (0.5 + math.random()) / 70 / math.sqrt(terms)
  end)
  local q = F.tensor(values, { dtype = "int" }):reshape(shape):to(is_unsigned and "uint8" or "int8")
  return F.dequantize(q, F.tensor(scales), is_unsigned and math.random(110, 140) or 0, { axis = 0 })
end

local function bias(count)
  return F.tensor(numbers(count, function()
    return math.random() - 0.5
  end))
end

local function requantized(x)
  local dtype, scale = pick("int8", "int8", "int8", "uint8"), (1 + math.random()) / 64
  local zero_point = math.random(-100, 40) + (dtype == "uint8" and 128 or 0)
  local q = F.quantize(x, scale, zero_point, { dtype = dtype, rounding = pick("even", "twice") })
  return F.dequantize(q, scale, zero_point), q
end

local function convolution(x, out, groups, stride)
  local size = pick(1, 2, 3, 3, 5)
  local weight = weights({ out, x:size(1) / groups, size, size }, x:size(1) / groups * size * size)
  return F.conv2d(
    x,
    weight,
    { bias = bias(out), groups = groups, stride = stride, padding = stride and math.floor(size / 2) or "same" }
  )
end

local STEPS = {
  function(x)
    return convolution(x, pick(1, 3, 8, 16, 21, 40), 1, pick(1, 2)):relu()
  end,
  function(x)
    return convolution(x, pick(2, 5, 16, 33), 1, 1)
  end,
  function(x)
    return convolution(x, x:size(1) * pick(1, 1, 2), x:size(1), pick(1, 2)):clamp(0, 1.5)
  end,
  function(x)
    return (x + requantized(convolution(x, x:size(1), 1))):relu()
  end,
  function(x)
    return F.max_pool2d(x, 3, { stride = 2, padding = 1 })
  end,
  function(x)
    return F.cat({ x, convolution(x, pick(3, 8), 1) }, pick(1))
  end,
  function(x)
    return x * requantized(x:mean({ 2, 3 }, { keepdim = true }))
  end,
  function(x)
    return pick(x.tanh, x.sigmoid)(x)
  end,
  function(x)
    local out = pick(2, 7, 17)
    return F.linear(x:permute(0, 2, 3, 1), weights({ out, x:size(1) }, x:size(1)), bias(out)):permute(0, 3, 1, 2)
  end,
}

return nn.model {
  input = nn.int8 { 900 },
  net = function(input)
    math.randomseed(args.case)
    local results = {}
    for index = 1, args.nets do
      local channels, height, width = pick(1, 3, 4), math.random(3, 15), math.random(3, 15)
      local q = input:narrow(1, 0, channels * height * width):reshape(-1, height, width, channels):permute(0, 3, 1, 2)
      local x = F.dequantize(q, 1 / 64, math.random(-20, 20))
      for _ = 1, math.random(2, 5) do
        x, q = requantized(STEPS[math.random(#STEPS)](x))
      end
      results[index] = q:flatten(1):to "int16"
    end
    return F.cat(results, 1)
  end,
}
