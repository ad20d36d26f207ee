-- What a layer may ask about the trace that is calling it.
local core = require "ingot.core"

---@class Scope
---@field tracing boolean false while the script is still building its layers
---@field rows integer of the trace, or 0
---@field path string of the running layer
---@field depth integer how many layers are running
---@field key? fun(): Tensor the trace's random key; without one, a fixed key serves
---@field common_key? fun(): Tensor the same, but alike in every part of a step and on every rank
---@field first_row? fun(): Tensor outside training, how many rows have drawn random numbers before this call
---@field draws table<string, integer> how many random tensors each path has drawn
---@field comparisons table<string, integer> how many bool tensors the script has made at each place
---@field gradients integer how many times F.grad has been called
---@field differentiating? boolean set while F.grad is at work
---@field differentiated? Tensor[] the inputs, if the trace gives their gradients
---@field loop? { handle: Loop, length: integer } the open scan
---@field stream? StreamRun set while a stream probes the net, or training carries its state
---@field casts string[] the types that parameters are rounded to, outermost first
---@field updates table<Parameter, Tensor> the present value of each parameter or buffer that has been given one
---@field versions { parameter: Parameter, value: Tensor }[] every such value of a parameter, in order
---@field substitutes? Substitutes set while a copy made by nn.ema runs
---@field minimize? fun(optimizer: Optimizer, loss: Tensor) set while a step runs
---@field prints Port[] what F.print has been given
---@field initial_values? table<Parameter, Tensor> while initialising, those found so far
---@field calls? LayerCall[] filled in, if present, for the model's description
---@field absent? { layer: Module, key: string } the last name that the running layer looked for in vain
---@field asked_mode boolean whether anything has called `scope.training`
local scope = {}

local training = false

---Forgets the last trace.
---@param options { tracing: boolean, rows?: integer, training?: boolean, key?: (fun(): Tensor) }
function scope.reset(options)
  training = options.training or false
  scope.tracing, scope.rows, scope.key = options.tracing, options.rows or 0, options.key
  scope.path, scope.depth, scope.loop, scope.calls, scope.asked_mode = "", 0, nil, nil, false
  scope.draws, scope.casts, scope.updates, scope.initial_values = {}, {}, {}, nil
  scope.stream, scope.absent, scope.common_key, scope.first_row = nil, nil, options.key, nil
  scope.versions, scope.substitutes, scope.minimize, scope.prints = {}, nil, nil, {}
  core.number_aliases(options.tracing)
  scope.comparisons, scope.gradients, scope.differentiating, scope.differentiated = {}, 0, nil, nil
end

---True in a training step; false when predicting or evaluating.
---@return boolean
function scope.training()
  scope.asked_mode = true
  return training
end

---The same, for what does not change the graph.
---@return boolean
function scope.in_training()
  return training
end

local Restorer = {
  __close = function(saved)
    scope[saved.field] = saved.value
  end,
}

---Sets a field until the result is closed: `local _ <close> = scope.set("path", path)`.
---@param field string
---@param value any
---@return table
function scope.set(field, value)
  local saved = setmetatable({ field = field, value = scope[field] }, Restorer)
  scope[field] = value
  return saved
end

---@alias Snapshot { fields: table<string, any>, training: boolean }

---@param source table
---@return table
local function copied(source)
  local copy = {}
  for key, value in next, source do
    copy[key] = value
  end
  return copy
end

---@param snapshot Snapshot
local function install(snapshot)
  for field in next, scope do
    scope[field] = nil
  end
  for field, value in next, snapshot.fields do
    scope[field] = value
  end
  training = snapshot.training
end

---@param fields table<string, any>
---@return table<string, any>
local function detached(fields)
  fields = copied(fields)
  for field, value in next, fields do
    fields[field] = type(value) == "table" and not getmetatable(value) and copied(value) or value
  end
  return fields
end

---The scope as it is now, for `scope.revisit`.
---@return Snapshot
function scope.snapshot()
  return { fields = detached(scope), training = training }
end

---Goes back to a snapshot until the result is closed. A layer that is called meanwhile draws the random numbers that it
---drew then, and its updates are forgotten.
---@param snapshot Snapshot
---@return table
function scope.revisit(snapshot)
  local present = setmetatable({ fields = copied(scope), training = training }, {
    __close = function(saved)
      install(saved)
    end,
  })
  install { fields = detached(snapshot.fields), training = snapshot.training }
  return present
end

scope.reset { tracing = false }

return scope
