-- ONNX asks that a node come after those that it reads, but some tools do not keep to that.

---Adds the names that a node reads, with those that its inner graphs take from outside.
---@param node table a NodeProto
---@param names string[]
---@return string[] names
local function add_reads(node, names)
  table.move(node.input, 1, #node.input, #names + 1, names)
  for _, attribute in ipairs(node.attribute) do
    local graph, inner, is_own = attribute.g, {}, {}
    for _, list in ipairs(graph and { graph.input, graph.initializer } or {}) do
      for _, value in ipairs(list) do
        is_own[value.name or ""] = true
      end
    end
    for _, member in ipairs(graph and graph.node or {}) do
      add_reads(member, inner)
      for _, name in ipairs(member.output) do
        is_own[name] = true
      end
    end
    for _, output in ipairs(graph and graph.output or {}) do
      inner[#inner + 1] = output.name
    end
    for _, name in ipairs(inner) do
      names[#names + 1] = not is_own[name] and name or nil
    end
  end
  return names
end

---Nodes that are in order stay so. In a cycle, one is left to read what is not yet defined.
---@param nodes table[]
---@return table[]
return function(nodes)
  local makers, is_seen, sorted = {}, {}, {}
  for _, node in ipairs(nodes) do
    for _, name in ipairs(node.output) do
      makers[name] = name ~= "" and (makers[name] or node) or nil
    end
  end
  local open = {}
  local function visit(node)
    if node and not is_seen[node] then
      is_seen[node], open[#open + 1] = true, { node = node, reads = add_reads(node, {}), done = 0 }
    end
  end
  for _, node in ipairs(nodes) do
    visit(node)
    while #open > 0 do
      local top = open[#open]
      top.done = top.done + 1
      if top.done <= #top.reads then
        visit(makers[top.reads[top.done]])
      else
        sorted[#sorted + 1] = table.remove(open).node
      end
    end
  end
  return sorted
end
