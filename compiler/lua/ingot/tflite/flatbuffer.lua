-- Reads the tables of a FlatBuffer. Every read goes through one check, so no offset can lead outside the file.
local check = require "ingot.check"

---A table in the file. Its fields are numbered from 0, and a format is one of string.unpack's, without the byte order.
---@class FlatTable
---@field private bytes string
---@field private start integer
local FlatTable = {}
FlatTable.__index = FlatTable

---@param bytes string
---@param offset integer
---@param size integer
local function check_span(bytes, offset, size)
  local fits = offset >= 0 and size >= 0 and offset <= #bytes and size <= #bytes - offset
  check.that(fits, "truncated or malformed: it refers to %d bytes at offset %d, of %d in all", size, offset, #bytes)
end

---@param bytes string
---@param format string
---@param offset integer
---@return number
local function read(bytes, format, offset)
  check_span(bytes, offset, string.packsize(format))
  return (string.unpack("<" .. format, bytes, offset + 1))
end

---@param bytes string
---@param place integer of the offset that leads to it
---@return FlatTable
local function table_at(bytes, place)
  return setmetatable({ bytes = bytes, start = place + read(bytes, "I4", place) }, FlatTable)
end

---@private
---@param field integer
---@return integer? offset nil if the field is absent
function FlatTable:place(field)
  local index, entry = self.start - read(self.bytes, "i4", self.start), 4 + 2 * field
  local offset = entry < read(self.bytes, "I2", index) and read(self.bytes, "I2", index + entry) or 0
  return offset > 0 and self.start + offset or nil
end

---@param field integer
---@param format string
---@param default? number 0 unless given
---@return any number
function FlatTable:number(field, format, default)
  local place = self:place(field)
  return place and read(self.bytes, format, place) or default or 0
end

---@param field integer
---@return FlatTable?
function FlatTable:table(field)
  local place = self:place(field)
  return place and table_at(self.bytes, place)
end

---A vector that is absent is empty.
---@param field integer
---@param size integer of an element
---@return integer offset
---@return integer count
function FlatTable:vector(field, size)
  local place = self:place(field)
  if not place then
    return 0, 0
  end
  local start = place + read(self.bytes, "I4", place)
  local count = read(self.bytes, "I4", start) --[[@as integer]]
  check_span(self.bytes, start + 4, count * size)
  return start + 4, count
end

---@param field integer
---@return string
function FlatTable:text(field)
  local offset, count = self:vector(field, 1)
  return self.bytes:sub(offset + 1, offset + count)
end

---@param field integer
---@param format string
---@return any[] numbers
function FlatTable:numbers(field, format)
  local size, list = string.packsize(format), {}
  local offset, count = self:vector(field, size)
  for index = 1, count do
    list[index] = read(self.bytes, format, offset + (index - 1) * size)
  end
  return list
end

---@param field integer
---@return FlatTable[]
function FlatTable:tables(field)
  local list, offset, count = {}, self:vector(field, 4)
  for index = 1, count do
    list[index] = table_at(self.bytes, offset + (index - 1) * 4)
  end
  return list
end

---@param offset integer from the start of the file
---@param size integer
---@return string
function FlatTable:span(offset, size)
  check_span(self.bytes, offset, size)
  return self.bytes:sub(offset + 1, offset + size)
end

---@param bytes string
---@return FlatTable root
return function(bytes)
  return table_at(bytes, 0)
end
