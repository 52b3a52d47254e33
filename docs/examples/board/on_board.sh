#!/bin/sh
# Runs one case on the board. keval calls it with a folder that holds job.json and input0.bin, and
# judges the output.bin that it leaves there. Give it only what the firmware takes: contiguous rows
# of up to 4,096 elements.
set -eu
folder=$1

read -r op dtype row_length <<END
$(jq -r '"\(.op) \(.dtype) \(.tensors.output.shape[-1] // 1)"' "$folder/job.json")
END

case "$op $dtype" in
"softmax float32" | "silu float32") ;;
*) exit 77 ;; # the board doesn't offer this case, so it is skipped
esac

# For a real board, run its firmware by ssh, or in your simulator.
"$(dirname "$0")/firmware" "$op" "$row_length" <"$folder/input0.bin" >"$folder/output.bin"
