-- Matrix products and Einstein summation, as contractions on the operands' own axes.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"

---@class Tensor
local Tensor = library.Tensor
---@class F
local F = library.F

---@param x Tensor
---@return Tensor
local function factor(x)
  x = operand.tensor(x)
  check.that(x:dtype() == "float", "takes floats, not %ss: convert with x:float()", x:dtype())
  return x
end

---The last `count` of some letters, so that batch axes line up from the right.
---@param letters string
---@param count integer
---@return string
local function last_letters(letters, count)
  return count > 0 and letters:sub(-count) or ""
end

---As torch.matmul: a vector's missing axis is left out of the result, and batch axes broadcast.
---@param other Tensor
---@return Tensor
function Tensor:matmul(other)
  local base, adapter = parameter.split(other)
  if adapter then
    return self:matmul(base) + (self:matmul(adapter.up) * adapter.scale):matmul(adapter.down)
  end
  local a, b = factor(self), factor(base)
  local a_rank, b_rank = a:dim(), b:dim()
  if a_rank == 0 or b_rank == 0 or a:size(-1) ~= b:size(b_rank > 1 and -2 or -1) then
    check.fail("cannot multiply %s with %s", check.shape_text(a:sizes()), check.shape_text(b:sizes()))
  end
  local batch, m, n = "ABCDEFGHIJKL", a_rank > 1 and "m" or "", b_rank > 1 and "n" or ""
  local a_axes, b_axes = last_letters(batch, a_rank - 2) .. m .. "k", last_letters(batch, b_rank - 2) .. "k" .. n
  return core.contract(a, a_axes, b, b_axes, last_letters(batch, math.max(a_rank, b_rank) - 2) .. m .. n)
end

---@param rank integer
---@return fun(a: Tensor, b: Tensor): Tensor
local function matmul_of_rank(rank)
  return function(a, b)
    check.that(a:dim() == rank and factor(b):dim() == rank, "takes tensors of rank %d: use matmul for others", rank)
    return a:matmul(b)
  end
end

Tensor.dot = matmul_of_rank(1)
Tensor.mm = matmul_of_rank(2)
Tensor.bmm = matmul_of_rank(3)

---@param other Tensor
---@return Tensor
function Tensor:outer(other)
  check.that(self:dim() == 1 and operand.tensor(other):dim() == 1, "takes two vectors")
  return self:unsqueeze(1) * other
end

---A tensor with a letter for each axis. The axes under an ellipsis get digits.
---@class Term
---@field tensor Tensor
---@field axes string

local DIGITS = "0123456789"

---@param text string
---@param letter string
---@return integer?
local function position_of(text, letter)
  return (text:find(letter, 1, true))
end

---@param text string
---@param rank integer of what the ellipsis stands for
---@return string
local function expanded(text, rank)
  check.that(text:find "^%a*$" or text:find "^%a*%.%.%.%a*$", "'%s' must be letters, with at most one '...'", text)
  return (text:gsub("%.%.%.", last_letters(DIGITS, rank)))
end

---Takes the diagonal wherever a term has a letter twice.
---@param x Tensor
---@param axes string
---@return Term
local function diagonalized(x, axes)
  local first, letter, second = axes:match "()(.).-()%2"
  if not first then
    return { tensor = x, axes = axes }
  end
  local extent = x:size(first - 1)
  check.that(extent == x:size(second - 1), "the axes named '%s' differ in %s", letter, check.shape_text(x:sizes()))
  local flat = x:movedim(second - 1, -1):movedim(first - 1, -2):flatten(-2)
  local rest = axes:sub(1, first - 1) .. axes:sub(first + 1, second - 1) .. axes:sub(second + 1)
  return diagonalized(core.slice(flat, flat:dim() - 1, 0, extent, extent + 1), rest .. letter)
end

---The letters of `text` that are among `wanted`, each once.
---@param text string
---@param wanted string
---@return string
local function among(text, wanted)
  local kept = ""
  for letter in text:gmatch "." do
    kept = position_of(wanted, letter) and not position_of(kept, letter) and kept .. letter or kept
  end
  return kept
end

---The letters that appear once, in alphabetical order, after any ellipsis.
---@param left string
---@return string
local function implied_result(left)
  local letters = {}
  for letter in left:gmatch "%a" do
    letters[#letters + 1] = select(2, left:gsub(letter, "")) == 1 and letter or nil
  end
  table.sort(letters)
  return "..." .. table.concat(letters)
end

---@param term Term
---@param result string
---@return Tensor
local function rearranged(term, result)
  local summed, order, kept = {}, {}, among(term.axes, result)
  for position, letter in term.axes:gmatch "()(.)" do
    summed[#summed + 1] = not position_of(result, letter) and position - 1 or nil
  end
  for letter in result:gmatch "." do
    order[#order + 1] = position_of(kept, letter) - 1
  end
  return (#summed > 0 and term.tensor:sum(summed) or term.tensor):permute(order)
end

---As torch.einsum. Several operands are contracted from left to right.
---@param equation string such as "bij,bjk->bik"
---@param ... Tensor|Tensor[]
---@return Tensor
function F.einsum(equation, ...)
  check.that(type(equation) == "string", "the equation must be a string, not %s", check.show(equation))
  local tensors = check.list(check.is_plain((...)) and ... or { ... }, "the operands")
  equation = equation:gsub("%s", "")
  local left, right = equation:match "^(.-)%->(.*)$"
  left = left or equation
  local count = select(2, left:gsub(",", "")) + 1
  check.that(count == #tensors, "'%s' names %d tensors, but got %d", equation, count, #tensors)

  local terms, all_axes, ellipsis_rank = {}, {}, 0
  for text in (left .. ","):gmatch "([^,]*)," do
    local x = operand.tensor(tensors[#terms + 1])
    local spare = x:dim() - #expanded(text, 0)
    local axes = expanded(text, spare)
    check.that(#axes == x:dim(), "'%s' does not name the axes of %s", text, check.shape_text(x:sizes()))
    ellipsis_rank = math.max(ellipsis_rank, spare)
    terms[#terms + 1], all_axes[#terms + 1] = diagonalized(x, axes), axes
  end
  local result = expanded(right or implied_result(left), ellipsis_rank)
  check.that(
    among(result, table.concat(all_axes)) == result,
    "each axis of the result must be in an operand, and named once"
  )

  local term = terms[1]
  for index = 2, count do
    local other = terms[index]
    local axes = index == count and result
      or among(term.axes .. other.axes, result .. table.concat(all_axes, "", index + 1))
    term =
      { tensor = core.contract(factor(term.tensor), term.axes, factor(other.tensor), other.axes, axes), axes = axes }
  end
  return rearranged(term, result)
end

---@param other Tensor
---@param ... integer|{ dim?: integer } by default the last axis of extent 3
---@return Tensor
function Tensor:cross(other, ...)
  local axis, a, b =
    keywords({ "dim" }, { dim = check.NONE }, ...).dim, operand.promote(self, operand.tensor(other), "int")
  local rank = math.max(a:dim(), b:dim())
  -- Counted from the end, an axis is the same one in tensors of different ranks.
  local function holds_vectors(back)
    return a:sizes()[a:dim() + back + 1] == 3 and b:sizes()[b:dim() + back + 1] == 3
  end
  local back = axis == nil and -1 or check.axis(axis, rank) - rank
  while axis == nil and back > -rank and not holds_vectors(back) do
    back = back - 1
  end
  if not holds_vectors(back) then
    local where = axis == nil and "some axis" or ("axis %d"):format(axis)
    check.fail(
      "needs an extent of 3 along %s of both %s and %s",
      where,
      check.shape_text(a:sizes()),
      check.shape_text(b:sizes())
    )
  end
  local a0, a1, a2 = a:split(1, back)
  local b0, b1, b2 = b:split(1, back)
  return F.cat({ a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0 }, back)
end
