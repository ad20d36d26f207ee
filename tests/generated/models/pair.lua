-- y = gain * x + shift, from 2 and 1, with an optimizer for each. On rows of ones, a step of `learn` has the losses 9
-- and 2.25, and leaves a gain of 0.5, a shift of 0.25 and an average gain of 1.25.
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { average = true }

local gain = nn.module {
  weight = nn.parameter({ 1 }, 2),
  forward = function(self, x)
    return self.weight * x
  end,
}
local shift = nn.parameter({ 1 }, 1)
local average = args.average and nn.ema(gain, 0.5) or nil
local row, sequence = nn.float { 1 }, nn.float { 4, 1 }

local function line(x)
  return gain(x) + shift
end

local function learn(x, optimizers)
  local before = line(x):square():mean()
  optimizers.gain:minimize(before)
  local after = F.print("line", line(x)):square():mean()
  optimizers.shift:minimize(after)
  if average then
    average:update()
  end
  return { before = before, after = after }
end

-- Only its second loss can fail.
local function root(x, optimizers)
  optimizers.gain:minimize(gain(x):mean())
  optimizers.shift:minimize((shift * x):sqrt():mean())
end

local function noise(x)
  return x + F.rand_like(x)
end

-- One number is drawn for a whole sequence.
local function level(x)
  return gain(x) + F.rand(x:size(0), 1, 1)
end

return nn.model {
  batch = 2,
  net = nn.module { gain = gain, shift = shift, average = average },
  optimizers = { gain = nn.sgd { params = gain, lr = 0.25 }, shift = nn.sgd { params = "^shift$", lr = 0.25 } },
  functions = {
    line = { input = row, run = line, jacobian = true },
    smooth = { input = row, run = average or gain },
    noise = { input = row, run = noise },
    level = { input = sequence, run = level, stream = { axis = 1 } },
  },
  steps = { learn = { input = row, run = learn }, root = { input = row, run = root } },
}
