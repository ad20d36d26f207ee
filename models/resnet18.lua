-- ResNet-18, under timm's and torchvision's names. It takes pixels from 0 to 255.
--   ingot run models/resnet18.lua --weights resnet18.a1_in1k --input cat.jpg
-- With -D num_classes=N a last layer of another size in the weights gives way to a fresh one, and with -D frozen=true
-- only that layer trains.
local nn = require "ingot.nn"
local F = require "ingot.functional"
local published = nn.config { num_classes = 1000 }

-- What timm makes of each key. Its older files have the keys of pretrained_cfg at the top.
local config = { num_classes = published.num_classes, pretrained_cfg = published }
if published.pretrained_cfg then
  config = nn.config_keys(published, {
    library = "transformers", -- which can wrap timm's models
    optional = { "num_classes", "pretrained_cfg", "model_args" },
    only = { architecture = { "resnet18" }, model_type = { "timm_wrapper" }, global_pool = { "avg" } },
    unused = "num_features label_* do_pooling",
  })
end
local data = nn.config_keys(config.pretrained_cfg, {
  defaults = {
    num_classes = 1000,
    input_size = { 3, 224, 224 },
    interpolation = "bicubic",
    crop_pct = (published.architecture or published.pretrained_cfg) and 0.875 or 0.95,
    mean = { 0.485, 0.456, 0.406 },
    std = { 0.229, 0.224, 0.225 },
  },
  only = {
    architecture = { "resnet18" },
    model_type = {},
    model_args = {},
    global_pool = { "avg" },
    crop_mode = { "center" },
    custom_load = {},
    label_offset = { 0 },
  },
  unused = [[tag url file source hf_hub* origin_url paper_* license description notes labels label_*
    num_features first_conv classifier pool_size test_* min_input_size fixed_input_size]],
})
local layout = nn.config_keys(config.model_args or {}, {
  defaults = { num_classes = config.num_classes or data.num_classes },
  only = {
    act_layer = { "relu" },
    global_pool = { "avg" },
    in_chans = { 3 },
    output_stride = { 32 },
    drop_rate = { 0 },
    drop_path_rate = { 0 },
    drop_block_rate = { 0 },
  },
  unused = "zero_init_last",
  strict = true,
})

local shape = data.input_size
local args =
  nn.args { side = shape[2], interpolation = data.interpolation, width = 64, num_classes = 0, frozen = false }
assert(shape[1] == 3 and shape[2] == shape[3], "the configuration's input_size must be a square of three channels")
if args.interpolation ~= "bicubic" then
  error(("images are not resized by %s interpolation; accept -D interpolation=bicubic"):format(args.interpolation))
end

local function body(layer)
  return args.frozen and nn.frozen(layer) or layer
end

local function conv(channels, size, stride)
  return nn.conv2d(channels, size, { stride = stride, padding = size // 2, bias = false })
end

local function block(channels, stride)
  return nn.module {
    conv1 = conv(channels, 3, stride),
    bn1 = nn.batch_norm2d(),
    conv2 = conv(channels, 3, 1),
    bn2 = nn.batch_norm2d(),
    downsample = stride > 1 and nn.sequential { conv(channels, 1, stride), nn.batch_norm2d() } or nil,
    forward = function(self, x)
      local shortcut = self.downsample and self.downsample(x) or x
      return (self.bn2(self.conv2(self.bn1(self.conv1(x)):relu())) + shortcut):relu()
    end,
  }
end

local function stage(channels, stride)
  return body(nn.sequential { block(channels, stride), block(channels, 1) })
end

local function per_channel(values)
  return F.tensor(values):reshape(-1, 1, 1)
end

local net = nn.module {
  conv1 = body(conv(args.width, 7, 2)),
  bn1 = body(nn.batch_norm2d()),
  maxpool = nn.max_pool2d(3, { stride = 2, padding = 1 }),
  layer1 = stage(args.width, 1),
  layer2 = stage(2 * args.width, 2),
  layer3 = stage(4 * args.width, 2),
  layer4 = stage(8 * args.width, 2),
  fc = nn.linear(args.num_classes > 0 and args.num_classes or layout.num_classes),
  forward = function(self, x)
    x = (x / 255 - per_channel(data.mean)) / per_channel(data.std)
    x = self.maxpool(self.bn1(self.conv1(x)):relu())
    return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))):mean { 2, 3 })
  end,
}

return nn.model {
  batch = 8,
  input = nn.float({ 3, args.side, args.side }, { resize = math.floor(args.side / data.crop_pct) }),
  net = net,
  loss = nn.cross_entropy(),
  optimizer = nn.adamw { lr = args.frozen and 3e-3 or 1e-4 },
  load = { optional = args.num_classes > 0 and { "fc.*" } or {} },
}
