---@meta ingot.core
-- The types of what compiler/script/*.c gives the library. The builders are those of graph/graph.h: axes count from 0
-- and are never negative, and the types of operands must already agree. A Parameter is accepted wherever a Tensor is.

---@alias Dtype "float"|"int"|"bool"
---@alias Shape integer[]
---@class Loop
---@class Scan

local core = {}

---The most axes that a script's tensor may have.
core.max_rank = 6

-- Asking about a tensor.

---@type fun(value: any): boolean
core.is_tensor = nil
---@type fun(x: Tensor): Shape
core.sizes = nil
---@type fun(x: Tensor): Dtype
core.dtype = nil
---The same, but ints that are known to fit a narrow type give that. Arithmetic on them is in 32 bits.
---@type fun(x: Tensor): Dtype|NarrowType
core.storage = nil
---Whether it is made of constants alone.
---@type fun(x: Tensor): boolean
core.is_fixed = nil
---Whether it has a value for each step of an open scan.
---@type fun(x: Tensor): boolean
core.varies = nil
---Whether a builder has read it, or a script has passed it to a function of the library.
---@type fun(x: Tensor): boolean
core.is_used = nil
---Whether `result` was computed from `x`. A gradient comes from what it differentiates.
---@type fun(result: Tensor, x: Tensor): boolean
core.comes_from = nil
---Whether `x` may reach `result` through the items or the earlier steps of the open scan.
---@type fun(result: Tensor, x: Tensor): boolean
core.crosses_steps = nil

-- Leaves.

---@type fun(name: string, dtype: Dtype|NarrowType, shape: Shape): Tensor
core.input = nil
---@class VariableOptions
---@field region string as in graph.h
---@field parameter? boolean
---@field metadata? boolean files keep it in their metadata, not among their tensors
---@field storage? "float"|"bf16"|"f16"
---@field like? Tensor
---@field aliases? string[]
---@field contents? userdata from `core.onnx_contents`
---@field optional? boolean these three as in graph.h
---@field optional_state? boolean
---@field source? string
---@type fun(name: string, dtype: Dtype, shape: Shape, options: VariableOptions): Tensor
core.variable = nil
---One value in every element, baked into kernels.
---@type fun(dtype: Dtype, shape: Shape, value: number): Tensor
core.constant = nil
---Row-major elements, which kernels read through a pointer.
---@type fun(dtype: Dtype|NarrowType, shape: Shape, elements: number[]|userdata): Tensor
core.data = nil
---@type fun(count: integer): Tensor
core.iota = nil

-- Arithmetic. An `op` is a name from graph/ops.h in lower case.

---@type fun(op: string, x: Tensor): Tensor
core.unary = nil
---@type fun(op: string, a: Tensor, b: Tensor): Tensor
core.binary = nil
---@type fun(condition: Tensor, if_true: Tensor, if_false: Tensor): Tensor
core.select = nil
---@type fun(x: Tensor, dtype: Dtype): Tensor
core.cast = nil

-- Quantized tensors, as in graph/quantize.h.

---@alias NarrowType "int8"|"uint8"|"int16"
---@alias Rounding "even"|"away"|"twice"

---@type fun(x: Tensor, type: NarrowType|"int"): Tensor
core.saturate = nil
---@type fun(x: Tensor, scale: Tensor, zero: Tensor, type: NarrowType, rounding?: Rounding): Tensor
core.quantize = nil
---@type fun(q: Tensor, scale: Tensor, zero: Tensor): Tensor
core.dequantize = nil
---Ints times a number, in fixed point.
---@type fun(x: Tensor, multiplier: number, rounding?: Rounding): Tensor
core.rescale = nil
---The element of a vector of 256 for each byte, counted from the least of its type.
---@type fun(table: Tensor, bytes: Tensor): Tensor
core.look_up = nil

---As in graph/quantize_layers.h.
---@type fun(results: Tensor[], plan: Plan): Tensor[]
core.quantize_layers = nil
---@type fun(results: Tensor[], plan: Plan): { key: string, value: Tensor }[]
core.probe_layers = nil
---@type fun(x: Tensor): Tensor
core.probe_range = nil
---The plan that the weights carry, as JSON.
---@type string?
core.quantization = nil
---@type boolean
core.calibrates = nil
---Only where parameters are constants: the elements of one, for `core.data`.
---@type (fun(name: string): userdata)?
core.frozen_contents = nil
---Whether all are, and not only the frozen ones.
---@type boolean
core.freezes_all = nil

-- Reductions and contractions.

---The axes stay, with extent 1.
---@type fun(op: "sum"|"max", x: Tensor, axes: integer[]): Tensor
core.reduce = nil
---@type fun(x: Tensor, axes: integer[]): Tensor
core.max_first = nil
---@type fun(x: Tensor, axes: integer[]): Tensor
core.argmax = nil
---The first `count` of the indices that sort an axis.
---@type fun(x: Tensor, axis: integer, count: integer, descending: boolean): Tensor
core.argsort = nil
---@type fun(a: Tensor, a_axes: string, b: Tensor, b_axes: string, result_axes: string): Tensor
core.contract = nil

-- Movement.

---@type fun(x: Tensor, shape: Shape): Tensor
core.reshape = nil
---@type fun(x: Tensor, order: integer[]): Tensor
core.permute = nil
---@type fun(x: Tensor, shape: Shape): Tensor
core.broadcast = nil
---@type fun(x: Tensor, axis: integer, start: integer, count: integer, step: integer): Tensor
core.slice = nil
---@type fun(x: Tensor, axis: integer, size: integer, step: integer, dilation: integer): Tensor
core.window = nil
---@type fun(x: Tensor, axis: integer, extent: integer, step: integer, dilation: integer): Tensor
core.fold = nil
---@type fun(pieces: Tensor[], axis: integer): Tensor
core.concat = nil
---@type fun(x: Tensor, axis: integer, before: integer, after: integer, step: integer, value: number): Tensor
core.pad = nil
---@type fun(table: Tensor, indices: Tensor, axis: integer): Tensor
core.gather = nil
---@type fun(table: Tensor, indices: Tensor, values: Tensor, axis: integer): Tensor
core.scatter = nil
---@type fun(table: Tensor, indices: Tensor, values: Tensor, axis: integer): Tensor
core.put = nil

-- Identities and gradients.

---The same values with a gradient of their own, at no cost. `differentiated` is what `x` is a gradient of.
---@type fun(x: Tensor, differentiated?: Tensor): Tensor
core.alias = nil
---Starts numbering aliases afresh, so that traces share the nodes that they have in common, or stops it.
---@type fun(is_on: boolean)
core.number_aliases = nil
---@type fun(x: Tensor): Tensor
core.detach = nil
---@type fun(x: Tensor, after: Tensor): Tensor
core.barrier = nil
---@type fun(indices: Tensor, limit: integer): Tensor
core.checked = nil
---`rule(gradient, result, ...tensors)` returns a gradient or nil for each tensor, and may use no other tensors.
---@type fun(value: Tensor, tensors: Tensor[], rule: fun(gradient: Tensor, result: Tensor, ...: Tensor): ...): Tensor
core.custom = nil

---One for each tensor, or `false` where no gradient arrives.
---@alias Derivatives (Tensor|false)[]

---@type fun(result: Tensor, gradient: Tensor?, tensors: Tensor[]): Derivatives
core.gradients = nil
---The same for each element of a row of `result`: each is [rows, elements, ...] for a tensor of [rows, ...].
---@type fun(result: Tensor, tensors: Tensor[]): Derivatives
core.jacobians = nil
---For a gradient that comes from looking up whole rows: their indices, a vector with repeats, and what each is given.
---For any other tensor, nothing.
---@type fun(gradient: Tensor): Tensor?, Tensor
core.sparse_rows = nil

---The terms of a loss, as in graph/formula.h, and how many elements each adds up.
---@type fun(loss: Tensor): Tensor[], integer[]
core.formula_terms = nil

-- Scans.

---@type fun(length: integer, reverse: boolean): Loop
core.loop = nil
---@type fun(loop: Loop, sequence: Tensor): Tensor
core.item = nil
---@type fun(loop: Loop, initial: Tensor): Tensor
core.carry = nil
---With `steps`, an int scalar, it stops after that many; its stacks are zeros from there on, and it has no gradient.
---@type fun(loop: Loop, carries: Tensor[], next: Tensor[], steps?: Tensor): Scan
core.scan = nil
---@type fun(scan: Scan, value: Tensor): Tensor
core.stack = nil
---@type fun(scan: Scan, value: Tensor): Tensor
core.final = nil

-- Time, as in graph/time.h.

---@class ProbedNode
---@field id integer
---@field op string
---@field tensor Tensor
---@field inputs integer[] their ids
---@field loop? userdata that it is a part or a result of
---@field varies boolean whether it is a part
---@field reverse? boolean of a scan
---@field axis? integer whose innermost part is time
---@field extent integer along time; of a scan, its length
---@field twin_extent? integer the same in the twin
---@field steady_shape? Shape if it only repeats itself as time goes on: its shape without the repeats
---@field shift? "slice"|"pad"|"window"|"fold" if it is one along time; then it has the next four, as in graph/ops.h
---@field start integer
---@field step integer
---@field dilation integer
---@field number number

---@class Origin: Place
---@field path string
---@field kind string

---The nodes in order, or else the first that cannot be streamed, and why.
---@type fun(probe: Probe, twin: Probe): ProbedNode[], Tensor?, string?
core.follow_time = nil
---The first node of a probe whose twin has another number in it.
---@type fun(probe: Probe, twin: Probe): Tensor?
core.find_length = nil
---The same operation on other inputs, which are not checked.
---@type fun(x: Tensor, inputs: Tensor[], shape: Shape): Tensor
core.remake = nil
---@type fun(x: Tensor): integer
core.id = nil
---@type fun(x: Tensor): Origin
core.origin = nil
---@type fun(least: integer): integer
core.unused_extent = nil
---Whether it is a constant zero, or a view of one.
---@type fun(x: Tensor): boolean
core.is_zero = nil

-- Places: what errors and the origins of nodes name.

---@class Place
---@field file string
---@field line integer

---Wraps a function that scripts call. The wrapper notes the caller's line, even in a tail call, and refuses surplus
---arguments. A method's wrapper also requires a tensor first.
---@type fun(name: string?, body: function, method?: boolean): function
core.entry = nil
---Calls `body`, and gives an alias to each new float among its results, as a wrapper does that a script calls.
---@type fun(body: function, ...: any): ...
core.call_for_script = nil
---The name that a function was wrapped under, if it is such a wrapper.
---@type fun(body: function): string?
core.entry_name = nil
---Calls `body` as the layer at `path`. Its line is that of `place`, unless the script itself made this call.
---@type fun(path: string, kind: string, place: Place?, body: function, ...: any): ...
core.within = nil
---The script line that is running, or the one where a function of the script is defined.
---@type fun(body?: function): Place
core.place = nil
---Whether the script itself made the innermost call of a wrapped function.
---@type fun(): boolean
core.direct = nil
---The text of the script, or of a file that it has required.
---@type fun(file: string): string
core.source = nil
---@type fun(message: string)
core.warn = nil
---How many arguments a function names; nil if it takes any number.
---@type fun(body: function): integer?
core.arity = nil

-- The host.

---The metatable of tensors.
---@type table
core.tensor_metatable = nil
---The metatable of booleans.
---@type table
core.boolean_metatable = nil
---Sets the function that rewords the cause of an error.
---@type fun(explain: fun(cause: string): string)
core.set_explainer = nil
---Why generated code cannot use an identifier, as in "a macro of C"; nil if it can.
---@type fun(name: string): string?
core.reserved_as = nil
---Sets the function that turns what is not a tensor into one, or fails.
---@type fun(convert: fun(value: any): Tensor)
core.set_converter = nil
---The names, for `require`, of the library's files under a prefix such as "ingot.layers.".
---@type fun(prefix: string): string[]
core.library = nil
---@type fun(path: string): any
core.read_json = nil
---The same for a text, which messages call `name`.
---@type fun(text: string, name: string): any
core.parse_json = nil
---A ModelProto as tables. A TensorProto has `stored` in place of its elements, for the next two functions.
---@type fun(path: string): table
core.read_onnx = nil
---@type fun(stored: userdata): number[]
core.onnx_numbers = nil
---@type fun(stored: userdata): userdata
core.onnx_contents = nil
---@type fun(path: string): string
core.read_model_bytes = nil
---What a TensorProto with this type, shape and raw data has as `stored`.
---@type fun(type: integer|string, shape: Shape, bytes: string): userdata
core.onnx_raw = nil
---What a TensorProto of these floats has as `stored`.
---@type fun(items: number[]): userdata
core.onnx_floats = nil
---@class OnnxSummary
---@field hash integer of the elements, in any order
---@field is_uniform boolean
---@field is_finite boolean
---@type fun(floats: userdata): OnnxSummary
core.onnx_summary = nil
---Whether the floats of `a`, as a matrix of some rows, are those of `b` transposed. One row tests for equality.
---@type fun(a: userdata, b: userdata, rows: integer): boolean
core.onnx_same = nil
---The operator, if any, by which the rows of the inputs depend on each other; see graph/sequence.h.
---@type fun(inputs: Tensor[], outputs: Tensor[], rows: integer, is_unique: boolean): string?
core.onnx_sequence = nil
---The elements of a tensor that is made of constants, as in graph/constants.h.
---@type fun(x: Tensor): number[]?
core.work_out = nil
---The axis of `result` that is an axis of `x`, if each index on it depends on that index alone; see graph/rows.h.
---@type fun(x: Tensor, axis: integer, result: Tensor): integer?
core.axis_within = nil
---The shape of the array that the command is given for an input, if any, and its elements if they are few enough.
---@type fun(name: string, key: string, is_only: boolean, most_values: integer): Shape?, number[]?
core.given_array = nil
---The --batch, or 0.
---@type integer
core.batch = nil
---The "NAME=VALUE" of each -D.
---@type string[]
core.defines = nil
---The whole path of the configuration that came with the weights.
---@type string?
core.config = nil
---What the weights were trained under: the configuration as JSON, and settings as -D gives them.
---@type string?
core.carried_config = nil
---@type string[]
core.carried_defines = nil
---Whether traces give what F.print is given.
---@type boolean
core.prints = nil
---@type integer
core.seed = nil

return core
