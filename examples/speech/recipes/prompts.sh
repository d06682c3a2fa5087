#!/usr/bin/env bash
# usage: prompts.sh SPEECH FOLDER [FLAGS OF speech train]
# A recogniser from the 25 minutes of English telephone prompts in Debian's asterisk-core-sounds-en-wav, with no flag.
set -euo pipefail
speech=$1 folder=$2
shift 2
sounds=/usr/share/asterisk/sounds/en_US_f_Allison
[ -d "$sounds" ] || { echo "This needs the package asterisk-core-sounds-en-wav, in $sounds" >&2 && exit 1; }

# Every tenth prompt is for the test. Those with brackets describe tones.
mkdir -p "$folder"
zcat /usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz | grep -v '^;\|[[<(]' | while IFS=': ' read -r name text; do
  [ ! -f "$sounds/$name.wav" ] || printf '%s\t%s\n' "$sounds/$name.wav" "$text"
done | awk -v folder="$folder" '{ print >(folder "/" (NR % 10 == 0 ? "test" : "train") ".tsv") }'

"$speech" train "$folder/train.tsv" --out "$folder/model" "$@"

normalize=(--normalize lower,punctuation)
echo "== Without a language model"
"$speech" eval "$folder/model" "$folder/test.tsv" "${normalize[@]}" | tail -n 3
echo "== With one of the training text's words, at the default weights"
"$speech" lm "$folder/train.tsv" --corpus --out "$folder/words.arpa"
"$speech" eval "$folder/model" "$folder/test.tsv" "${normalize[@]}" --lm "$folder/words.arpa" | tail -n 3
