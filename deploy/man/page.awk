# Copies a man page's source, putting a program's own help in place of each "@help COMMAND" line.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

function print_option(line,    gap) {
    gap = match(line, /[^ ]  +[^ ]/)
    print ".TP\n.B " escaped(substr(line, 3, gap ? gap - 2 : length(line)))
    if (gap)
        print escaped(substr(line, gap + RLENGTH - 1))
}

function print_help(command,    line, in_example, in_options) {
    while ((command | getline line) > 0) {
        if (in_example && line !~ /^  /)
            print ".EE\n.RE"
        if (line ~ /^  / && !in_options && !in_example)
            print ".RS\n.EX"
        in_example = line ~ /^  / && !in_options
        if (sub(/^Usage: /, "", line))
            print ".B " escaped(line) "\n.br"
        else if (line == "")
            print ".PP"
        else if (in_options && line ~ /^  --/)
            print_option(line)
        else if (sub(in_example ? "^  " : "^ *", "", line))
            print escaped(line)
        in_options = line ~ /^Options/ || (in_options && line != "")
    }
    if (close(command) != 0)
        exit 1
}

sub(/^@help /, "") { print_help($0 " --help"); next }
{ gsub(/@VERSION@/, version); print }
