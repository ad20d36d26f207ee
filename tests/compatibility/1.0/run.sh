#!/bin/sh
# Uses every command and flag, and prints the results that programs may rely on.
set -eu
mkdir again

# field KEY: its value in each line of JSON that has it.
field() {
  sed -n "s/.*\"$1\": *\([^,}]*\).*/$1 \1/p"
}

houses() {
  ingot train houses.lua --input houses.csv --seed 7 --validation-split 0.2 --validate-every 2 --patience 50 "$@" >&2
}

letters() {
  ingot train letters.lua --input letters.txt --config letters.json "$@" >&2
}

ingot --version >&2
ingot check houses.lua --arch neon --inference --name other --batch 2 -D dropout=0 --script-timeout 60 >&2
ingot run functions.lua --input square.csv --engine reference | tr , '\n' | paste -d ' ' - - - - - - - -
ingot run layers.lua --input square.csv --engine reference --weights layers.safetensors | tr , '\n' |
  paste -d ' ' - - - - - - - -
for optimizer in 1 2 3 4; do
  ingot train layers.lua --input square.csv --engine reference -D optimizer=$optimizer --steps 0 >&2
done
ingot build layers.lua --weights layers.safetensors --save again/layers.safetensors --inference >&2

ingot run houses.lua --input houses.csv --weights houses.safetensors --threads 2 --engine auto --top 0 \
  --header 1 --delimiter , --decimal point --encoding UTF-8 --columns size=area,rooms --output price=price.csv \
  -o kind=kind.npy >&2
head -n 4 price.csv
ingot eval houses.lua --input houses.csv --target price=price --weights houses.safetensors --drop-missing --json \
  >scores.json
field loss <scores.json
field price_error <scores.json
ingot build houses.lua -o c --arch portable --weights houses.safetensors --save again/houses.safetensors \
  --depfile houses.d >&2

cp ./*-checkpoint.safetensors again
houses --resume --checkpoint again/houses-checkpoint.safetensors --steps 7
cp again/houses-checkpoint.safetensors resumed
houses --resume --checkpoint resumed --checkpoint-every 2 --epochs 3 --log log.jsonl --plot loss.svg --save best
field loss <log.jsonl
field validation_loss <log.jsonl
ingot train houses.lua --input houses.csv --validation-input size=houses.csv \
  --validation-input ward=houses.csv --validation-target price=houses.csv:price \
  --weights best -D dropout=0 --no-shuffle --lr 0.001 --steps 1 --log log.jsonl >&2
field loss <log.jsonl

letters --resume --checkpoint again/letters-checkpoint.safetensors --steps 23
cp again/letters-checkpoint.safetensors resumed
letters --resume --checkpoint resumed --steps 25 --log letters.jsonl
field loss <letters.jsonl
ingot generate letters.lua --weights resumed --prompt 'a c' --tokens 5 --temperature 0.5 --top-k 1 --top-p 0.9 \
  --ignore-eos --json | field text
ingot generate --help | grep -c -e '--tokenizer FILE'
ingot bench letters.lua --mode stream --steps 4 --silence --seconds 0.001 --json | field mode
ingot bench curve.lua --mode train --seconds 0.001 --profile >&2
ingot bench curve.lua --mode predict --seconds 0.001 --json | field flops

ingot build letters.lua -o c --arch portable >&2
ingot build curve.lua -o c --arch portable --weights curve.safetensors --save again/curve.safetensors >&2
ingot build curve.lua -o c --arch portable --name tiny --weights curve.safetensors --embed --weight-type int8 >&2
cc -std=c11 client.c c/*.c -I c -lm -lpthread -o client
./client
library_client
