-- A model that has every awkward name in every place where any text is allowed.
local nn = require "ingot.nn"

local TEXTS = {
  'say "hi"',
  "*/ int injected = ; /*",
  "what??/",
  "back\\",
  "%s%n",
  "$_params #_BATCH",
  "<b>&'",
  "größe",
  "grüße",
  "a-b",
  "a_b",
  "a b",
  "a_b2",
  "int",
  "class",
  "errno",
  "NULL",
  "main",
  "linux",
  "int32_t",
  "learning_rate",
  "unused",
  "INIT_ARENA",
  "0",
  ("long"):rep(25) .. "1",
  ("long"):rep(25) .. "2",
}

local net = { ["*/ fc ??/"] = nn.linear(3) }
for _, text in ipairs(TEXTS) do
  net[text] = nn.parameter({}, 0.01)
end
function net.forward(self, input)
  local x = input.main
  for _, text in ipairs(TEXTS) do
    x = x + self[text]
  end
  return self["*/ fc ??/"](x * input.Main)
end

return nn.model {
  batch = 2,
  input = {
    main = nn.float({ #TEXTS }, { columns = TEXTS, standardize = true }),
    Main = nn.float({ 1 }, { columns = { "line\nbreak" } }),
  },
  target = nn.int({}, { columns = { "=cmd()" }, classes = { 'a,"b"', "two\nlines\t*/", "=1+1\\" } }),
  net = nn.module(net),
  loss = function(output, target)
    return nn.cross_entropy()(output, target), { main = output:mean(), printf = output:sum() }
  end,
  optimizer = nn.adam {},
  load = { ignore = { '"*/\n??/' }, optional_prefix = '\\"' },
  data = function()
    local row = {}
    for index = 1, #TEXTS do
      row[index] = index
    end
    return { main = { row, row }, Main = { 1, 2 } }, { 0, 1 }
  end,
}
