#!/bin/sh
# Usage: embed.sh TABLE FILE...
# Prints C source that defines TABLE, the files under their base names (see embedded.h).
set -eu
table=$1
shift

echo '#include "daemon/base/embedded.h"'
number=0
for file; do
    echo "static const unsigned char file${number}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    number=$((number + 1))
done

printf 'const kv_embedded_file %s[] = {\n' "$table"
number=0
for file; do
    echo "{\"${file##*/}\", (const char *)file$number, sizeof file$number - 1},"
    number=$((number + 1))
done
echo '{0}};'
