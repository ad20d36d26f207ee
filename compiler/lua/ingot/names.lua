-- The lists of names that a model's files carry: of each field's columns, and of its classes.
local names = {}

---@class NameList
---@field key string in a file's metadata
---@field names? string[] those that the script gives
---@field count integer
---@field is_target boolean
---@field symbol string of its array in generated code, after the model's name
---@field macro? string of its count

---@class Field
---@field column_list? integer its index among the model's lists
---@field class_list? integer

---A key is in upper case in a macro, unless another differs from it only by that.
---@param field Field
---@param siblings Field[]
---@return string
local function macro_stem(field, siblings)
  local stem, key = field.name:upper():gsub("%.", "_"), field.key
  for _, other in ipairs(siblings) do
    if key and other.key ~= key and other.key:upper() == key:upper() then
      return stem:sub(1, -#key - 1) .. key
    end
  end
  return stem
end

---Fields of one declaration have the same classes, except in the short form. A function's also has the columns of a
---step's, if only one of those has its declaration.
---@param model Model
---@param routines Routine[] with the functions last
---@return NameList[]
function names.lists(model, routines)
  local lists, first, is_ambiguous = {}, {}, {}
  local function add(kind, field, given, count, macro)
    local key, symbol = kind .. "." .. field.name, field.name:gsub("%.", "_") .. "_" .. kind
    local is_target = field.role == "target"
    table.insert(
      lists,
      { key = key, names = given, count = count, is_target = is_target, symbol = symbol, macro = macro }
    )
    return #lists
  end
  for index, routine in ipairs(routines) do
    local is_function = index > #model.steps + (model.predictor and 1 or 0)
    for _, list in ipairs { routine.inputs, routine.targets or {} } do
      local uses = {}
      for _, field in ipairs(list) do
        uses[field.declaration or field] = (uses[field.declaration or field] or 0) + 1
      end
      for _, field in ipairs(list) do
        local declaration, size = field.declaration or field, 1
        local twin = routine ~= model.predictor and first[declaration] or nil
        for _, extent in ipairs(field.shape) do
          size = size * extent
        end
        is_ambiguous[declaration] = is_ambiguous[declaration] or uses[declaration] > 1
        field.column_list = twin and is_function and not is_ambiguous[declaration] and twin.column_list
          or add("columns", field, field.columns, size)
        field.classes = field.classes or twin and twin.classes
        field.class_list = twin and twin.class_list
          or field.classes
            and add("classes", field, field.class_names, field.classes, macro_stem(field, list) .. "_CLASS_COUNT")
        first[declaration] = first[declaration] or field
      end
    end
  end
  return lists
end

return names
