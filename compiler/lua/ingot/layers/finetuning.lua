-- Training a large model in little memory: low-rank adapters, and activations that are computed again.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"
local tree = require "ingot.tree"

---@class nn
local nn = library.nn

---The parameters under the key `weight`, each with the name of the layer that holds it.
---@param value any
---@param name string
---@param found { weight: Parameter, owner: string }[]
---@param seen table<any, boolean>
---@return { weight: Parameter, owner: string }[] found
local function find_weights(value, name, found, seen)
  if seen[value] or not (module.is(value) or check.is_plain(value)) then
    return found
  end
  seen[value] = true
  if module.is(value) and module.about(value).inner then
    find_weights(module.about(value).inner, name, found, seen)
  end
  for key, child in pairs(value) do
    if key == "weight" and parameter.is(child) and not child.is_buffer then
      found[#found + 1] = { weight = child, owner = name }
    elseif type(child) == "table" then
      find_weights(child, name .. "." .. tostring(math.type(key) == "integer" and key - 1 or key), found, seen)
    end
  end
  return found
end

---@param weights { weight: Parameter, owner: string }[]
---@param targets any
---@return { weight: Parameter, owner: string }[]
local function targeted(weights, targets)
  local chosen = {}
  for _, target in ipairs(check.list(targets, "target_modules")) do
    check.that(type(target) == "string", "target_modules must hold names, not %s", check.show(target))
    local before = #chosen
    for _, found in ipairs(weights) do
      if found.owner:sub(-#target - 1) == "." .. target then
        chosen[#chosen + 1] = found
      end
    end
    check.that(#chosen > before, "target_modules: no layer with a weight is named '%s'", target)
  end
  return chosen
end

---Freezes a layer, and trains a product of rank `r` beside each of its weight matrices, or beside those of the layers
---whose names end as `target_modules` says.
---@param layer Module
---@param options? { r?: integer, lora_alpha?: number, target_modules?: string[] }
---@return Module
function nn.lora(layer, options)
  local inner = module.from(layer, "the layer")
  options = check.options(options, { r = 8, lora_alpha = 8, target_modules = check.NONE })
  local rank, weights = check.size(options.r, "r"), find_weights(inner, "", {}, {})
  local scale = check.number(options.lora_alpha, "lora_alpha", 0) / rank
  weights = options.target_modules and targeted(weights, options.target_modules) or weights
  for _, found in ipairs(weights) do
    check.that(not found.weight.adapter, "this layer already has an adapter")
  end
  for _, found in ipairs(weights) do
    found.weight.adapter = { down = parameter.new(), up = parameter.new(), rank = rank, scale = scale }
  end

  local function checked(...)
    for _, found in ipairs(weights) do
      if found.weight:adapted() then
        return ...
      end
    end
    check.fail "the layer has no weight matrix to adapt"
  end
  local adapted = module.wrap("lora", inner, function(_, ...)
    return checked(module.call(inner, scope.path, ...))
  end)
  module.about(adapted).freezes = true
  return adapted
end

---@param value any
---@return boolean
local function is_float(value)
  return core.is_tensor(value) and value:dtype() == "float"
end

---The gradients of one result of a layer, found by running the layer again once that result's gradient is known.
---@param run fun(arguments: table): table
---@param arguments table
---@param index integer of the result among the leaves
---@param gradient Tensor
---@param weights Tensor[]
---@return (Tensor|false)[] gradients for each float among the arguments, then for each weight
local function recomputed_gradients(run, arguments, index, gradient, weights)
  local sweeping, tensors = true, {}
  local function copy(x)
    if not is_float(x) then
      return core.is_tensor(x) and core.barrier(x, gradient) or x
    end
    -- This sweep ends here, and the caller's goes on. A gradient of the gradient must still pass.
    tensors[#tensors + 1] = core.custom(core.barrier(x, gradient), { x }, function(arriving)
      return not sweeping and arriving or nil
    end)
    return tensors[#tensors]
  end
  local result = tree.leaves(run(tree.map(arguments, copy)))[index]
  local gradients = core.gradients(result, gradient, table.move(weights, 1, #weights, #tensors + 1, tensors))
  sweeping = false
  return gradients
end

---A layer that keeps only its arguments for the backward pass, and computes the rest again there.
---@param layer Module|function
---@return Module
function nn.checkpoint(layer)
  local inner = module.from(layer, "the layer")
  return module.wrap("checkpoint", inner, function(_, ...)
    if scope.loop or scope.stream or not scope.training() then
      return module.call(inner, scope.path, ...)
    end
    local arguments, before = table.pack(...), scope.snapshot()
    local function run(given)
      return table.pack(module.call(inner, scope.path, table.unpack(given, 1, given.n)))
    end
    local function run_again(given)
      local _ <close> = scope.revisit(before)
      return run(given)
    end

    local gradients_before = scope.gradients
    local results, tensors, given, index = run(arguments), {}, {}, 0
    if scope.gradients > gradients_before then
      -- Its gradients follow the very tensors that it was given, and would differ on copies of them.
      return table.unpack(results, 1, results.n)
    end
    for _, x in ipairs(tree.leaves(arguments)) do
      if is_float(x) then
        tensors[#tensors + 1], given[x] = x, true
      end
    end
    -- Not only the layer's own: it may use a tensor that was computed outside it and is no argument.
    local weights = parameter.values()
    for _, input in ipairs(scope.differentiated or {}) do
      weights[#weights + 1] = is_float(input) and input or nil
    end
    table.move(weights, 1, #weights, #tensors + 1, tensors)
    results = tree.map(results, function(result)
      index = index + 1
      local position = index
      local function rule(gradient)
        if scope.differentiating then -- F.grad may ask about any tensor, so it goes through the first run
          return gradient
        end
        return nil, table.unpack(recomputed_gradients(run_again, arguments, position, gradient, weights), 1, #tensors)
      end
      local is_new = is_float(result) and not given[result]
      return is_new and core.custom(result, { result, table.unpack(tensors) }, rule) or result
    end)
    return table.unpack(results, 1, results.n)
  end)
end
