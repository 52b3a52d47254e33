#!/bin/sh
# Usage: bundle.sh FOLDER
# Prints FOLDER/openapi.json with the schemas that it lists put in place, so that it stands alone.
# Each is listed on a line of its own, as "NAME": {"$ref": "NAME.json"}.
set -eu
awk -v folder="$1" -F '"' '
    $4 == "$ref" && $6 == $2 ".json" {
        print $1 "\"" $2 "\":"
        while ((getline line <(folder "/" $6)) > 0)
            if (line !~ /^  "[$]schema"/)
                print line
        print substr($7, 2)
        next
    }
    { print }
' "$1/openapi.json" | sed 's|"\([$]ref\)": "\([a-z-]*\)\.json#\{0,1\}|"\1": "#/components/schemas/\2|g'
