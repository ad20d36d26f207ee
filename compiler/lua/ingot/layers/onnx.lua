-- The way in to the importer of model files, which is loaded only if a script uses it.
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
  return require("ingot.onnx.layer").open(path, options, "onnx")
end

---The same for a TFLite model. Given floats for a quantized input, it quantizes them, and dequantizes its results.
---@param path string
---@param options? OnnxOptions
---@return Module
function nn.tflite(path, options)
  return require("ingot.onnx.layer").open(path, options, "tflite")
end

---@class NamOptions
---@field submodel? integer of a container, from 0; by default the largest
---@field sample_rate? integer of the model's sound, if that is not the file's

---A layer that computes a Neural Amp Modeler file, on [batch, time], or with channels before or after time.
---@param path string
---@param options? NamOptions
---@return Module
function nn.nam(path, options)
  return (require "ingot.nam.layer"(path, options))
end
