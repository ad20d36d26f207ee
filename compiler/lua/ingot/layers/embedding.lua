-- Looking up a learned vector for each index.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@param padding_idx? integer negative from the end
---@param count integer
---@return integer?
local function padding_row(padding_idx, count)
  return padding_idx and check.integer(padding_idx, "padding_idx", -count, count - 1) % count
end

---@param indices Tensor ints of any shape
---@param weight Tensor [count, width]
---@param options? { padding_idx?: integer } a row that gets no gradient
---@return Tensor vectors [..., width]
function F.embedding(indices, weight, options)
  local adapter
  indices, weight, adapter = operand.tensor(indices), parameter.split(weight)
  check.that(indices:dtype() == "int", "takes ints, not %ss: declare the input with nn.int", indices:dtype())
  check.that(weight:dim() == 2, "the weight must have two axes, but is %s", check.shape_text(weight:sizes()))
  local padding = padding_row(check.options(options, { padding_idx = check.NONE }).padding_idx, weight:size(0))
  local column, shape = indices:reshape(-1, 1), indices:sizes()
  local rows = core.gather(weight, column, 0)
  rows = adapter and rows + (core.gather(adapter.up, column, 0) * adapter.scale):matmul(adapter.down) or rows
  if padding then
    rows = F.where(column:eq(padding), rows:detach(), rows)
  end
  table.insert(shape, weight:size(1))
  return rows:reshape(shape)
end

---@param num_embeddings integer
---@param embedding_dim integer
---@param options? { padding_idx?: integer, weight?: Parameter }
---@return Module
function nn.embedding(num_embeddings, embedding_dim, options)
  options = check.options(options, { padding_idx = check.NONE, weight = check.NONE })
  local count, width = check.size(num_embeddings, "num_embeddings"), check.size(embedding_dim, "embedding_dim")
  local padding = padding_row(options.padding_idx, count)
  return module.new("embedding", {
    weight = parameter.tied_or_new(options.weight, "weight"):materialize({ count, width }, function(shape)
      return padding and F.where(F.arange(count):eq(padding):unsqueeze(1), 0, F.randn(shape)) or F.randn(shape)
    end),
    forward = function(self, indices)
      return F.embedding(indices, self.weight, { padding_idx = padding })
    end,
  })
end
