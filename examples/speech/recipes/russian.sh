#!/usr/bin/env bash
# usage: russian.sh SPEECH FOLDER [--no-test] [FLAGS OF speech train]
# A recogniser of Russian from the 620 sentences of Debian's festvox-ru, which one man reads.
# With --no-test it stops before the test part, which is how to compare settings.
set -euo pipefail
speech=$1 folder=$2
shift 2
scores_test=true
if [ "${1:-}" = --no-test ]; then scores_test=false && shift; fi
voice=/usr/share/festival/voices/russian/msu_ru_nsh_clunits
[ -d "$voice" ] || { echo "This needs the package festvox-ru, in $voice" >&2 && exit 1; }
step() { printf '\n== %s (after %d s)\n' "$1" $SECONDS; }

step "Splitting: of every ten sentences, the fifth is for validation and the tenth for the test"
mkdir -p "$folder"
awk -F'"' -v voice="$voice" -v folder="$folder" '{
  split($1, key, " ")
  gsub(/\+/, "", $2)  # it marks a stressed vowel
  part = NR % 10 == 5 ? "validation" : NR % 10 == 0 ? "test" : "train"
  print voice "/wav/" key[2] ".wav\t" $2 >(folder "/" part ".tsv")
}' "$voice/etc/txt.done.data"
"$speech" check "$folder/train.tsv"

step "Training"
normalize=(--normalize lower,punctuation)
"$speech" train "$folder/train.tsv" --validation "$folder/validation.tsv" --out "$folder/model" "${normalize[@]}" "$@"

step "Validation without a language model"
"$speech" eval "$folder/model" "$folder/validation.tsv" | tail -n 2

step "Language models of words and of characters, from the training text alone"
"$speech" lm "$folder/train.tsv" --corpus "${normalize[@]}" --out "$folder/words.arpa"
"$speech" lm "$folder/train.tsv" --corpus "${normalize[@]}" --out "$folder/characters.arpa" --characters
for units in words characters; do
  step "Tuning the model of $units on the validation part"
  "$speech" tune "$folder/model" "$folder/validation.tsv" --lm "$folder/$units.arpa" 2>"$folder/$units.log" |
    tee "$folder/$units.tuned" || { tail -n 1 "$folder/$units.log" >&2 && exit 1; }
done
$scores_test || exit 0

best=$(for units in words characters; do echo "$(sed -n 's/^WER //p' "$folder/$units.tuned") $units"; done | LC_ALL=C sort -n | awk 'NR == 1 { print $2 }')
step "The test part, with the model of $best"
"$speech" eval "$folder/model" "$folder/test.tsv" --lm "$folder/$best.arpa" >"$folder/test.txt"
tail -n 5 "$folder/test.txt"
