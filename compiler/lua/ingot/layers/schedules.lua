-- Learning-rate schedules, as in torch.optim.lr_scheduler. They advance at each update, not at each epoch.
local check = require "ingot.check"
local keywords = require "ingot.keywords"
local library = require "ingot.library"

---@class nn
local nn = library.nn

local F = library.F

---From the base rate and the number of updates already made, to this update's rate.
---@alias Schedule fun(lr: Tensor, step: Tensor): Tensor|number

---Multiplies the rate by `gamma` after every `step_size` updates.
---@param step_size integer
---@param ... any gamma
---@return Schedule
function nn.step_lr(step_size, ...)
  step_size = check.size(step_size, "step_size")
  local gamma = check.number(keywords({ "gamma" }, { gamma = 0.1 }, ...).gamma, "gamma", 0)
  return function(lr, step)
    return lr * gamma ^ ((step + 0.5) / step_size):floor()
  end
end

---@param gamma number
---@return Schedule
function nn.exponential_lr(gamma)
  check.number(gamma, "gamma", 0)
  return function(lr, step)
    return lr * gamma ^ step
  end
end

---A ramp between two shares of the base rate: a warm-up.
---@param options? { start_factor?: number, end_factor?: number, total_iters?: integer }
---@return Schedule
function nn.linear_lr(options)
  options = check.options(options, { start_factor = 1 / 3, end_factor = 1, total_iters = 5 })
  local first, last =
    check.number(options.start_factor, "start_factor", 0), check.number(options.end_factor, "end_factor", 0)
  local length = check.size(options.total_iters, "total_iters")
  return function(lr, step)
    return lr * (first + (last - first) * step:clamp(nil, length) / length)
  end
end

---Half a cosine, from the base rate down to `eta_min` in `T_max` updates.
---@param T_max integer
---@param ... any eta_min
---@return Schedule
function nn.cosine_annealing_lr(T_max, ...)
  local length = check.size(T_max, "T_max")
  local least = check.number(keywords({ "eta_min" }, { eta_min = 0 }, ...).eta_min, "eta_min", 0)
  return function(lr, step)
    return least + (lr - least) * (step * (math.pi / 2 / length)):cos():square()
  end
end

---One schedule after another, each counting from its own start.
---@param schedules Schedule[]
---@param milestones integer[] the number of updates after which each but the first begins
---@return Schedule
function nn.sequential_lr(schedules, milestones)
  check.list(schedules, "the schedules")
  check.that(
    #check.list(milestones, "milestones") == #schedules - 1,
    "needs a milestone for each schedule but the first"
  )
  for index, schedule in ipairs(schedules) do
    check.that(type(schedule) == "function", "item %d must be a schedule, not %s", index, check.show(schedule))
  end
  for index, milestone in ipairs(milestones) do
    check.integer(milestone, "each milestone", milestones[index - 1] or 0)
  end
  return function(lr, step)
    local rate = schedules[1](lr, step)
    for index, milestone in ipairs(milestones) do
      rate = F.where(step:ge(milestone), schedules[index + 1](lr, step - milestone), rate)
    end
    return rate
  end
end
