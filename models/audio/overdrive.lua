-- Data for the audio examples: tones, and what a filter and a soft clipper make of them.
return function(rows, samples)
  local inputs, targets = {}, {}
  for row = 1, rows do
    local frequency, level, filtered = 0.02 + 0.5 * math.random(), math.random(), 0
    inputs[row], targets[row] = {}, {}
    for sample = 1, samples do
      local x = level * math.sin(frequency * sample) + 0.1 * (math.random() - 0.5)
      filtered = 0.7 * filtered + 0.3 * x
      inputs[row][sample], targets[row][sample] = x, 3 * filtered / (1 + 3 * math.abs(filtered))
    end
  end
  return inputs, targets
end
