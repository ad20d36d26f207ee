-- The way in to the ONNX importer, which is loaded only if a script uses it.
local library = require "ingot.library"

---@class nn
local nn = library.nn

---@class OnnxOptions
---@field outputs? string[] names of values to return
---@field frozen? string[] patterns for the names of tensors, as are the next two
---@field trained? string[]
---@field tied? string[]

---A layer that computes an ONNX model, whose path is relative to the script's folder.
---@param path string
---@param options? OnnxOptions
---@return Module
function nn.onnx(path, options)
  return require("ingot.onnx.layer").open(path, options)
end
