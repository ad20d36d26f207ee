-- Layers, losses, optimizers and the model itself, for scripts.
local library = require "ingot.library"

library.load()

return library.publish(library.nn, "nn", "nn.") --[[@as nn]]
