-- The widths of ONNX's integers. Narrow ones wrap around.
--
-- An int64 is kept in 32 bits. A value that does not fit makes the call fail, as an index out of range does.
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local values = require "ingot.onnx.values"

local integers = {}

local INT32 = 6
local BOUND = 2.0 ^ 31

-- The operators that can make a larger integer than they are given.
local GROWING = {}
for name in
  ("Add Sub Mul Div Neg Abs Pow Sum CumSum CumProd ReduceSum ReduceProd ReduceL1 ReduceSumSquare"):gmatch "%S+"
do
  GROWING[name] = true
end

local ALWAYS_WIDE = { Shape = true, Size = true, ArgMax = true, ArgMin = true, NonZero = true }

-- Their results after the first are indices.
local MIXED = { TopK = true, MaxPool = true }

---@param x Tensor
---@param overflows Tensor
---@return Tensor x
local function guarded(x, overflows)
  return x + core.checked(guard.indices(overflows:int()), 1)
end

---@param x Tensor of floats
---@return Tensor int64
---@return Tensor same as floats, which hold it whatever its size
function integers.from_floats(x)
  local overflows = x:ge(BOUND) | x:lt(-BOUND)
  return guarded(x:int(), overflows), x:where(overflows, x:int():float()):detach()
end

---@param link Link|false|nil
---@return boolean
local function is_narrow(link)
  if not link then
    return false
  end
  local declared = link.type and link.type.tensor_type
  return link.is_narrow or (link.tensor and link.tensor.data_type or declared and declared.elem_type) == INT32
end

---Notes whether the results of a step are int32, if they are integers. Those wrap around.
---@param step OnnxStep
function integers.note_width(step)
  local like = step.inputs[(step.type == "Where" or step.type == "CastLike") and 2 or 1]
  local narrow = step.attributes.to == INT32
    or step.type:find "Integer$" ~= nil
    or step.type ~= "Cast" and not ALWAYS_WIDE[step.type] and is_narrow(like)
  for position, link in ipairs(step.outputs) do
    if link then
      link.is_narrow = narrow and (position == 1 or not MIXED[step.type]) and not next(step.bodies)
    end
  end
end

---Gives a step's results the narrow type of its input, unless the operator decides their type.
---@param step OnnxStep
---@param arguments any[]
---@param results Value[] changed
function integers.keep_narrow(step, arguments, results)
  local like = arguments[(step.type == "Where" or step.type == "CastLike") and 2 or step.type == "OneHot" and 3 or 1]
  local storage = values.narrow_type(step.attributes.to) or step.type ~= "Cast" and like and values.storage(like)
  if
    not storage
    or next(step.bodies)
    or ALWAYS_WIDE[step.type]
    or step.type:find "[Q.]"
    or step.type:find "Integer$"
  then
    return
  end
  for position, result in ipairs(results) do
    local is_like = not check.is_plain(result) and result:dtype() == "int" and (position == 1 or not MIXED[step.type])
    results[position] = is_like and values.wrap(result, storage) or result
  end
end

---A step's result, checked against the same arithmetic in floats, from which wrapping sets it 2^32 apart.
---@param step OnnxStep
---@param run fun(attributes: Attributes, ...: any): ...
---@param arguments any[]
---@param result Value
---@return Value
function integers.checked(step, run, arguments, result)
  if
    not GROWING[step.type]
    or values.is_known(result)
    or result:dtype() ~= "int"
    or is_narrow(step.outputs[1])
    or values.storage(result)
  then
    return result
  end
  local floats = {}
  for position = 1, #step.inputs do
    local x = arguments[position]
    local is_operand = core.is_tensor(x) or values.is_known(x) and not (step.type == "Pow" and position == 2)
    floats[position] = is_operand and values.tensor(x):float() or x
  end
  local estimate, exact = run(step.attributes, table.unpack(floats, 1, #step.inputs)), values.tensor(result)
  return guarded(exact, (estimate - exact:float()):abs():ge(BOUND))
end

return integers
