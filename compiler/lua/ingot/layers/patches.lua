-- An image from the columns of its patches.
local check = require "ingot.check"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"
local spatial = require "ingot.spatial"

---@class F
local F = library.F

---Adds columns of patches up into an image.
---@param x Tensor [batch, channels * kernel height * kernel width, patches]
---@param output_size integer|integer[]
---@param kernel_size integer|integer[]
---@param ... any dilation, padding, stride
---@return Tensor
function F.fold(x, output_size, kernel_size, ...)
  local options = keywords({ "dilation", "padding", "stride" }, { dilation = 1, padding = 0, stride = 1 }, ...)
  check.that(type(options.padding) ~= "string", "padding must be a number or a list")
  local slides = spatial.slides(2, kernel_size, options)
  return spatial.fold_columns(operand.tensor(x), slides, spatial.each(output_size, "output_size", 2, 1))
end
