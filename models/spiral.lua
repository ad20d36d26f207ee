-- Tells the arms of a spiral apart. It makes its own data: `ingot train models/spiral.lua` needs no file.
local nn = require "ingot.nn"
local args = nn.args { arms = 3, hidden = 32, points = 20000 }

---Points along each arm, from near the centre outwards, with a little noise in their angle.
---@return number[][] points
---@return integer[] labels
local function spiral()
  local points, labels = {}, {}
  for index = 1, args.points do
    local arm, radius = index % args.arms, 0.1 + 0.9 * math.random()
    local angle = 2 * math.pi * (radius + (arm + 0.5 * math.random()) / args.arms)
    points[index] = { radius * math.cos(angle), radius * math.sin(angle) }
    labels[index] = arm
  end
  return points, labels
end

return nn.model {
  batch = 50,
  input = nn.float { 2 },
  net = nn.sequential { nn.linear(args.hidden), nn.relu(), nn.linear(args.hidden), nn.relu(), nn.linear(args.arms) },
  loss = nn.cross_entropy(),
  optimizer = nn.adam { lr = 0.01 },
  data = spiral,
}
