-- The script that a .nam file stands for when a command is given one.
local check = require "ingot.check"
local library = require "ingot.library"

require "ingot.sandbox" -- as loading a script does: it makes `pairs` go in order
library.load()

local open = require "ingot.nam.layer"

local nn = library.nn

-- The samples that the loss sees of each window, and those before them in which a recurrence settles.
local SCORED, SETTLING = 8192, 1024

---@param file string
---@return Model
return function(file)
  local args = nn.args { submodel = -1, loss = "", optimizer = "adam", length = SCORED }
  local layer, net = open(file, { submodel = args.submodel ~= -1 and args.submodel or nil })
  local loss = args.loss ~= "" and nn[check.choice(args.loss, "-D loss", { "esr", "mse", "l1", "stft_loss" })]() or nil
  local optimizer = check.choice(args.optimizer, "-D optimizer", { "adam", "adamw", "sgd", "rmsprop" })
  local skipped = loss and (net.reach or SETTLING) or 0
  local length = skipped + check.size(args.length, "-D length")
  return nn.model {
    batch = loss and 8 or 1,
    input = nn.float(net.channels == 1 and { length } or { net.channels, length }),
    stream = { axis = -1, warm_up = net.reach and net.reach + 1 or math.max(net.rate // 2, 1) },
    net = layer,
    loss = loss and nn.skip(skipped, loss),
    optimizer = loss and nn[optimizer] {},
  }
end
