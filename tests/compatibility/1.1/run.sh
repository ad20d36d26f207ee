#!/bin/sh
# Uses the commands and flags that are new in this release, and prints the results that programs may rely on.
set -eu
mkdir again

# field KEY: its value in each line of JSON that has it.
field() {
  sed -n "s/.*\"$1\": *\([^,}]*\).*/$1 \1/p"
}

ingot run functions.lua --input square.csv --engine reference --weights functions.safetensors | tr , '\n' |
  paste -d ' ' - - - - - - - -
ingot build functions.lua --arch wasm --weights functions.safetensors --save again/functions.safetensors >&2

# Several networks.
ingot check pair.lua --entries estimate,learn --arch sse2 >&2
ingot run pair.lua --entry estimate --weights pair.safetensors --input homes.csv
ingot eval pair.lua --entry learn --weights pair.safetensors --input homes.csv --json | field after
ingot build pair.lua -o c --weights pair.safetensors --save again/pair.safetensors --single-file >&2
cp pair-checkpoint.safetensors again
ingot train pair.lua --input homes.csv --resume --checkpoint again/pair-checkpoint.safetensors --steps 4 >&2
cp again/pair-checkpoint.safetensors resumed
ingot train pair.lua --input homes.csv --resume --checkpoint resumed --steps 7 --lr head=0.01 --log log.jsonl >&2
field loss <log.jsonl
ingot train pair.lua --input homes.csv --checkpoint resumed --overwrite --steps 1 >&2
ingot bench pair.lua --entry estimate_jacobian --seconds 0.001 --json | field flops

# Sound.
sound="--input sound=dry.wav --input knob=0.5"
# shellcheck disable=SC2086
{
  ingot eval effect.lua --weights effect.safetensors $sound --target wet.wav --offset 1 --json | field loss
  ingot train effect.lua --weights effect.safetensors $sound --target wet.wav --hop 8 --random-windows --steps 2 >&2
  ingot run effect.lua --weights effect.safetensors $sound --output out.wav >&2
}
ingot build effect.lua -o c --weights effect.safetensors --save again/effect.safetensors --arch portable \
  --entries stream,accumulate >&2
ingot run amp.nam -D length=4 --weights amp.safetensors --input rows.csv:a,b,c,d
ingot build amp.nam --weights amp.safetensors --save again/amp.safetensors --arch portable >&2

# Quantization.
ingot run dense.lua --weights dense.int8.safetensors --input rows.csv:a,b,c,d
ingot train dense.lua --weights dense.int8.safetensors --input rows.csv --target e,f --steps 0 \
  --save again/dense.int8.safetensors >&2
ingot quantize dense.lua --weights dense.int8.safetensors --input rows.csv:a,b,c,d --save fresh >&2
ingot build dense.lua -o c --weights fresh --embed --batch 1 -D ports=int8 --input-in-workspace --arch portable >&2
ingot check dense.tflite --arch cortex-m4 -D ports=float >&2
ingot check dense.tflite --arch cortex-m55 >&2

# Model files.
ingot run summer.onnx --shape x=1,4 --state total=y --input rows.csv:a,b,c,d
ingot run summer.onnx --input x=rows.csv:a,b,c,d --input total=rows.csv:e,f -D 'frozen=fc.*' --output out.npz >&2
ingot build summer.onnx -o c --state total=y --embed --arch portable >&2
ingot run imports.lua --weights imports.safetensors --input rows.csv:a,b,c,d
ingot build imports.lua --weights imports.safetensors --save again/imports.safetensors --arch portable >&2
ingot build imports.lua --weights imports.safetensors --embed-frozen --arch portable >&2

cc -std=c99 client.c c/*.c -I c -lm -lpthread -o client
./client
library_client
