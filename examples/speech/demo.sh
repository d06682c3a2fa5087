#!/usr/bin/env bash
# usage: demo.sh SPEECH FOLDER
# Has espeak-ng speak strings of digits, trains on them, and recognises new strings in voices kept out of training.
set -euo pipefail
speech=$1 folder=$2
digits=(zero one two three four five six seven eight nine)
accents=(en-us en-gb en-gb-scotland en-gb-x-rp)

# A generator of our own, since $RANDOM differs between versions of bash. draw N leaves 0 to N-1 in $drawn.
state=1
draw() {
  state=$(((state * 1103515245 + 12345) % 2147483648))
  drawn=$((state / 65536 % $1))
}

# record SET COUNT VOICE...
record() {
  local set=$1 count=$2 voices=("${@:3}") i length words voice speed
  mkdir -p "$folder/$set"
  for ((i = 0; i < count; i++)); do
    words=()
    draw 5
    for ((length = drawn + 2; length > 0; length--)); do
      draw 10
      words+=("${digits[drawn]}")
    done
    draw ${#accents[@]} && voice=${accents[drawn]}+${voices[i % ${#voices[@]}]}
    draw 60 && speed=$((140 + drawn))
    draw 40
    espeak-ng -v "$voice" -s "$speed" -p $((30 + drawn)) -w "$folder/$set/$i.wav" "${words[*]}"
    printf '%s\t%s\n' "$set/$i.wav" "${words[*]}"
  done >"$folder/$set.tsv"
}

echo "Making recordings with espeak-ng in $folder"
record train 600 m1 m2 m3 m5 m6 m7 f1 f3 f4 f5
record test 50 m4 f2
"$speech" train "$folder/train.tsv" --out "$folder/model" --epochs 15

echo
echo "Recordings in voices that it has not heard:"
head -n 5 "$folder/test.tsv" | while IFS=$'\t' read -r file said; do
  printf '%s\n  said:  %s\n  heard: %s\n' "$file" "$said" "$("$speech" transcribe "$folder/model" "$folder/$file")"
done
echo
"$speech" eval "$folder/model" "$folder/test.tsv" | tail -n 3
